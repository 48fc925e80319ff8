import { create, fromJsonString, type MessageInitShape } from "@bufbuild/protobuf";
import { durationMs } from "@bufbuild/protobuf/wkt";
import { type ReplayResponse, ReplayResponseSchema, Role, WatchResponseSchema } from "./api.js";
import { type Context, credentialsOf } from "./context.js";
import { needsReset, statusError } from "./errors.js";
import { fetchChecked } from "./proxy-errors.js";
import type { Attempt } from "./retry.js";
import type { Transport, Visit } from "./transport.js";

type Emit = (frame: MessageInitShape<typeof WatchResponseSchema>) => void;

const presenceIntervalMs = 2_000;
/**
 * How many timeouts a page of records may take. A page is about 1 MiB before compression, so a slow connection
 * needs extra time.
 */
const pageTimeouts = 4;
const lenient = { ignoreUnknownFields: true };

/** Polls with plain HTTP requests, and converts the responses into the frames that a WebSocket would send. */
export const receiveByPolling: Transport = async (context, { boardId, after, visit }, attempt, take) => {
  const emit: Emit = (frame) => {
    attempt.signal.throwIfAborted();
    take(create(WatchResponseSchema, frame));
  };
  if (!boardId) {
    return pollHome(context, attempt, emit);
  }
  // The first request does not wait for new events, so it shows at once whether polling works.
  let caughtUp = false;
  let visiting = false;
  // A poll ends at once if the user's role is not this one.
  let role = Role.UNSPECIFIED;
  for (let cursor = after; ; ) {
    cursor ||= await readRecords(context, boardId, attempt, emit);
    try {
      const page = await readEvents(context, boardId, { after: cursor, role: `ROLE_${Role[role]}` }, caughtUp, attempt);
      if (page) {
        [cursor, caughtUp, role] = [page.cursor, !page.more, page.role || role];
        emit({ events: page.events, cursor, caughtUp, role: page.role });
      }
    } catch (error) {
      if (!needsReset(error)) {
        throw error;
      }
      [cursor, caughtUp] = ["", false];
      emit({ reset: {} });
    }
    if (visit && !visiting) {
      visiting = true;
      void pollPresence(context, visit, attempt.signal, emit);
    }
  }
};

async function readRecords(context: Context, boardId: string, attempt: Attempt, emit: Emit): Promise<string> {
  for (let pageToken = ""; ; ) {
    attempt.allowSilence(pageTimeouts * context.timeoutMs);
    const page = await context.services.replay
      .getBoard({ boardId, pageToken }, { signal: attempt.signal })
      .catch((error: unknown) => {
        throw needsReset(error) ? new Error("the board's history was replaced while it was being read") : error;
      });
    emit({ firstRecords: !pageToken, records: page.records, cursor: page.nextPageToken ? "" : page.cursor });
    pageToken = page.nextPageToken;
    if (!pageToken) {
      return page.cursor;
    }
  }
}

/**
 * Returns undefined if the wait ended with no events. `idle=204` makes the server answer 204 in that case, so a
 * 504 always comes from a gateway.
 */
async function readEvents(
  context: Context,
  boardId: string,
  known: { after: string; role: string },
  wait: boolean,
  attempt: Attempt,
): Promise<ReplayResponse | undefined> {
  const query = new URLSearchParams({ ...known, ...(wait && { wait: `${context.timeoutMs}ms`, idle: "204" }) });
  const credentials = await credentialsOf(context);
  attempt.allowSilence(context.timeoutMs * (wait ? 2 : 1));
  // Bypass the browser's cache. If two tabs request the same URL, the cache makes the second wait for the first.
  const response = await fetchChecked(`${context.url}/v1/boards/${boardId}/events?${query}`, {
    headers: { Accept: "application/json", ...credentials },
    cache: "no-store",
    signal: attempt.signal,
  });
  const body = await readBody(response, () => attempt.allowSilence(context.timeoutMs));
  if (wait && response.status === 204) {
    return undefined;
  }
  if (response.status !== 200) {
    throw statusError(response.status, body);
  }
  const page = fromJsonString(ReplayResponseSchema, body, lenient);
  if (!page.cursor) {
    throw new Error("the answer to a poll has no cursor; the URL may not be a boardlog server's");
  }
  return page;
}

/**
 * Reads the body, and calls beforeWait before each chunk so that the caller can restart its timeout. A large
 * response on a slow connection then times out only if data stops arriving.
 */
async function readBody(response: Response, beforeWait: () => void): Promise<string> {
  const reader = response.body?.getReader();
  const decoder = new TextDecoder();
  for (let text = ""; ; ) {
    beforeWait();
    const chunk = (await reader?.read())?.value;
    text += decoder.decode(chunk, { stream: !!chunk });
    if (!chunk) {
      return text;
    }
  }
}

async function pollPresence(context: Context, visit: Visit, signal: AbortSignal, emit: Emit): Promise<void> {
  const { presence } = context.services;
  const options = { signal, timeoutMs: context.timeoutMs };
  let sent = { request: undefined as unknown, renewAt: 0 };
  while (!signal.aborted) {
    try {
      const { request } = visit;
      if (request !== sent.request || Date.now() >= sent.renewAt) {
        const { expiresIn } = await presence.setPresence(request, options);
        sent = { request, renewAt: Date.now() + (expiresIn ? durationMs(expiresIn) / 2 : 0) };
      }
      emit({ presence: (await presence.getPresence({ boardId: request.boardId }, options)).presence });
    } catch {
      // The error is ignored, because events work without presence. If the fault affects events too, the poll
      // for events reports it.
    }
    await context.network.pause(presenceIntervalMs, signal);
  }
}

/**
 * The home channel has no long poll. So this function reports that anything may have changed, once per timeout,
 * which is as often as an idle long poll would return.
 */
async function pollHome(context: Context, attempt: Attempt, emit: Emit): Promise<never> {
  for (;;) {
    await context.services.user.getCaller({}, { signal: attempt.signal });
    emit({ home: { boards: true, cards: true, notifications: true } });
    attempt.allowSilence(2 * context.timeoutMs);
    await context.network.pause(context.timeoutMs, attempt.signal);
  }
}
