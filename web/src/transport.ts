import type { SetPresenceRequest, WatchResponse } from "./api.js";
import type { Context } from "./context.js";
import type { Attempt } from "./retry.js";

/** What a connection follows: a board after a cursor, or with no board the user's home channel. */
export interface Topic {
  readonly boardId: string;
  readonly after: string;
  readonly visit?: Visit;
}

/** Where the user is on a board. The transport in use sends it, and keeps it alive. */
export interface Visit {
  request: SetPresenceRequest;
  onChange?: (() => void) | undefined;
}

/** Hands frames to `take` until the attempt ends or `take` throws, and then rejects with the cause. */
export type Transport = (
  context: Context,
  topic: Topic,
  attempt: Attempt,
  take: (frame: WatchResponse) => void,
) => Promise<never>;
