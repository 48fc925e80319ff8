// A client for boardlog. A followed board shows its user's edits at once, and becomes equal to the server's
// board whatever happens to the connection. Each edit is either applied exactly once or kept with its refusal.

export { editsToRetry } from "./bases.js";
export type { Board, Identified } from "./board.js";
export { Client, type ClientOptions, type Following } from "./client.js";
export type { Services } from "./context.js";
export { type Data, Namespace } from "./data.js";
export { dueDayOf, startDayOf } from "./dates.js";
export { type Edit, newId } from "./edits.js";
export { refusalOf } from "./errors.js";
export type { FeedOptions } from "./feed.js";
export type { Files, UploadOptions } from "./files.js";
export type { BoardState, LiveBoard } from "./live-board.js";
export type { Outbox, OutboxState, Pending, Refused } from "./outbox.js";
export type { ConnectionState, Status } from "./status.js";
export { indexedDbStore, type Store } from "./store.js";
export type { Handler, WorkOptions } from "./worker.js";
