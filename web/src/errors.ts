import { fromJsonString } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { type Failure, FailureSchema, Reason, type Refusal, RefusalSchema } from "./api.js";

/** Returns the server's typed reason for an error, from any transport. */
export function refusalOf(error: unknown): Refusal | undefined {
  if (!(error instanceof ConnectError)) {
    return undefined;
  }
  return error.findDetails(RefusalSchema)[0];
}

/** Returns the error that a Connect call would give for the same refusal. */
export function refusalError(code: Code, message: string, refusal: Refusal | undefined): ConnectError {
  return new ConnectError(message, code, undefined, refusal && [{ desc: RefusalSchema, value: refusal }]);
}

export function failureError(failure: Failure): ConnectError {
  const name = failure.code.replace(/(?:^|_)(.)/g, (_, letter: string) => letter.toUpperCase());
  return refusalError(Code[name as keyof typeof Code] ?? Code.Unknown, failure.message, failure.refusal);
}

/** Returns the error for a plain HTTP request that has failed. */
export function statusError(status: number, body: string): ConnectError {
  try {
    const failure = fromJsonString(FailureSchema, body, { ignoreUnknownFields: true });
    if (failure.refusal) {
      return failureError(failure);
    }
  } catch {
    // The body is not a Failure, so the response came from a proxy.
  }
  return new ConnectError(`HTTP status ${status}`, status === 401 ? Code.Unauthenticated : Code.Unavailable);
}

export function codeName(code: Code): string {
  return Code[code].replace(/(?<=.)[A-Z]/g, "_$&").toLowerCase();
}

export function closedError(refusal: Refusal): ConnectError {
  switch (refusal.reason) {
    case Reason.BOARD_NOT_FOUND:
      return refusalError(Code.NotFound, "the board does not exist, or you have no access to it", refusal);
    case Reason.QUARANTINED:
      return refusalError(Code.DataLoss, "the board is quarantined, since its history has a break", refusal);
    case Reason.UPGRADE_NEEDED:
      return refusalError(Code.Unavailable, "the board needs a newer build of the server", refusal);
    default:
      return refusalError(Code.FailedPrecondition, `the board was closed: ${Reason[refusal.reason]}`, refusal);
  }
}

export function needsReset(error: unknown): boolean {
  const reason = refusalOf(error)?.reason;
  return reason === Reason.CURSOR_AHEAD || reason === Reason.CURSOR_DIVERGED;
}

const passing = [
  Code.Unavailable,
  Code.ResourceExhausted,
  Code.Internal,
  Code.Unknown,
  Code.DeadlineExceeded,
  Code.Canceled,
];

/**
 * Whether the request was refused and a retry would be refused too. A 404 with no refusal details is not final,
 * because it comes from a proxy.
 */
export function isFinal(error: ConnectError): boolean {
  return error.code === Code.Unauthenticated || (!passing.includes(error.code) && refusalOf(error) !== undefined);
}

/** Whether the request got no response at all. This is the only case in which fetch throws a TypeError. */
export function isUnanswered(error: ConnectError): boolean {
  return error.cause instanceof TypeError;
}

/** Whether the host refused the connection, because nothing listens on the port. Only Node reports this. */
export function isConnectionRefused(error: ConnectError): boolean {
  const { cause } = (error.cause ?? {}) as { cause?: { code?: string } };
  return cause?.code === "ECONNREFUSED";
}

export function stalledError(): ConnectError {
  return new ConnectError("the server has been silent for too long", Code.DeadlineExceeded);
}
