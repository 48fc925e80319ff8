import { durationMs } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import type { ReplayLogResponse } from "./api.js";
import type { Context } from "./context.js";
import { isOffline } from "./network.js";
import { Attempt, Retry } from "./retry.js";

export interface FeedOptions {
  /** The position of the last frame that was handled. Without it or `fromNow`, the feed starts at the beginning. */
  readonly afterPosition?: string | undefined;
  /** Starts at the end of the log, unless there is an `afterPosition`. */
  readonly fromNow?: boolean;
  /** Waits for new events, instead of ending at the end of the log. */
  readonly follow?: boolean;
  /** Only the boards of this workspace. */
  readonly workspaceId?: string;
  /** Only these types of event, such as `card.moved`, or `card` for all of that kind. */
  readonly types?: string[];
  /** Leaves out the events that an import or a copy of a board made. */
  readonly skipImported?: boolean;
  /** Ends the feed. */
  readonly signal?: AbortSignal;
  /** Is told why a connection ended, before the feed connects again. */
  readonly onRetry?: (error: ConnectError) => void;
}

/** The longest heartbeat interval that the client assumes before the server has announced its own. */
const longestHeartbeatMs = 600_000;

/** Yields each frame of ReplayLog once, and reconnects as often as needed. It throws only a permanent refusal. */
export async function* readFeed(
  context: Context,
  options: FeedOptions,
  closed: AbortSignal,
): AsyncGenerator<ReplayLogResponse, void> {
  const { follow = false, workspaceId = "", types = [], skipImported = false } = options;
  const signal = options.signal ? AbortSignal.any([options.signal, closed]) : closed;
  const retry = new Retry(context);
  let afterPosition = options.afterPosition ?? "";
  let heartbeatMs = context.timeoutMs;
  while (!signal.aborted) {
    const attempt = new Attempt(context, signal);
    const fromNow = !!options.fromNow && !afterPosition;
    const request = { afterPosition, fromNow, follow, workspaceId, types, skipImported, withWorkspace: true };
    let error = new ConnectError("the stream ended", Code.Unavailable);
    try {
      attempt.allowSilence(heartbeatMs + context.timeoutMs);
      for await (const frame of context.services.replay.replayLog(request, { signal: attempt.signal })) {
        heartbeatMs = frame.heartbeat?.interval ? durationMs(frame.heartbeat.interval) : heartbeatMs;
        Object.assign(retry, { ceilingMs: 0, tokenRefused: false, rejections: 0 });
        if (frame.position !== afterPosition && !signal.aborted) {
          afterPosition = frame.position;
          attempt.pause(); // The time that the caller takes is not the server's silence.
          yield frame;
        }
        attempt.allowSilence(heartbeatMs + context.timeoutMs);
      }
      if (!follow && !attempt.signal.aborted) {
        return;
      }
    } catch (cause) {
      error = ConnectError.from(attempt.signal.reason ?? cause);
    } finally {
      attempt.end();
    }
    if (signal.aborted) {
      return;
    }
    if (retry.givesUp(error)) {
      throw error;
    }
    if (error.code === Code.DeadlineExceeded) {
      heartbeatMs = Math.min(2 * heartbeatMs, longestHeartbeatMs);
    }
    options.onRetry?.(error);
    await context.network.pause(attempt.interrupted ? 0 : retry.delayMs(isOffline(error, attempt.elapsedMs)), signal);
  }
}
