import { create } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { Reason, RefusalSchema } from "./api.js";
import { refusalError, refusalOf } from "./errors.js";

/** For each HTTP status, the part of the request that was too large. */
const tooLargeParts: Readonly<Record<number, string>> = { 413: "body", 414: "URL", 431: "headers" };

/** Like fetch, but throws if a proxy rejects the request as too large or malformed, which a retry will not fix. */
export const fetchChecked: typeof fetch = async (input, init) => {
  const response = await fetch(input, init);
  const error = proxyError(response);
  if (error) {
    response.body?.cancel().catch(() => {});
    throw error;
  }
  return response;
};

/** Returns an error if a response is a proxy's rejection. */
export function proxyError({ status, headers }: Response): ConnectError | undefined {
  const part = tooLargeParts[status];
  if (part) {
    const cause = `a proxy refused the request for the size of its ${part} (HTTP status ${status})`;
    const refusal = create(RefusalSchema, { reason: Reason.TOO_LARGE });
    return refusalError(Code.InvalidArgument, `${cause}; send less, or have the proxy's limit raised`, refusal);
  }
  // A 400 that is not JSON comes from a proxy, because the server's own 400 is always JSON. HAProxy and nginx
  // answer 400 when the headers are too large.
  const malformed = status === 400 && !headers.get("Content-Type")?.startsWith("application/json");
  if (malformed || status === 411 || status === 415) {
    const advice = "check its rules, and its limit on headers and cookies";
    return new ConnectError(`a proxy rejected the request (HTTP status ${status}); ${advice}`, Code.InvalidArgument);
  }
  return undefined;
}

/** Whether a proxy, and not the server, rejected the request as malformed. */
export function isRejection(error: ConnectError): boolean {
  return error.code === Code.InvalidArgument && refusalOf(error) === undefined;
}
