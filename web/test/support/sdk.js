import "fake-indexeddb/auto";
import { WebSocket } from "ws";
import { Client } from "../../lib/index.js";

globalThis.WebSocket ??= WebSocket;

/** Returns a client that retries quickly, and closes with its test. */
export function connect(t, options) {
  const client = new Client({ minBackoffMs: 10, maxBackoffMs: 100, ...options });
  t.after(() => client.close());
  return client;
}

export const inState = (state) => (current) => current.status.state === state;

export const settled = (seq) => (current) => current.board === current.confirmed && current.confirmed.seq >= seq;

export const seqOf = ({ cursor }) => BigInt(cursor.split("-")[0]);

export const idsIn = (board, listId) => board.cards(listId).map((card) => card.id);

export async function followLive(client, boardId, options) {
  const live = client.follow(boardId, options);
  await live.until(inState("live"));
  return live;
}
