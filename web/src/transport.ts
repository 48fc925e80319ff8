import type { SetPresenceRequest, WatchResponse } from "./api.js";
import type { Context } from "./context.js";
import type { Attempt } from "./retry.js";

/** What a connection follows: a board after a cursor or, if `boardId` is empty, the user's home channel. */
export interface Topic {
  readonly boardId: string;
  readonly after: string;
  readonly visit?: Visit;
}

/** The user's presence on a board. The current transport sends it to the server and keeps it from expiring. */
export interface Visit {
  request: SetPresenceRequest;
  onChange?: (() => void) | undefined;
}

/** Passes frames to `take` until the attempt ends or `take` throws, and then rejects with the cause. */
export type Transport = (
  context: Context,
  topic: Topic,
  attempt: Attempt,
  take: (frame: WatchResponse) => void,
) => Promise<never>;
