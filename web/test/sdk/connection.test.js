import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Code } from "@connectrpc/connect";
import { PresenceState, Reason } from "../../lib/api.js";
import { indexedDbStore, refusalOf } from "../../lib/index.js";
import { Health } from "../../lib/status.js";
import { startProxy } from "../support/proxy.js";
import { connect, followLive, inState } from "../support/sdk.js";
import { startServer } from "../support/server.js";

const server = await startServer();
after(() => server.close());
const editor = await server.newUser("editor");
const limit = { timeout: 60_000 };
const liveBy = (transport) => (current) => current.status.state === "live" && current.status.transport === transport;

async function behindProxy(t, options) {
  const proxy = await startProxy(server.url);
  t.after(() => proxy.close());
  const client = connect(t, { url: proxy.url, token: editor.token, ...options });
  return { proxy, client, boardId: await server.newBoard(editor) };
}

test("trouble is three failures in five minutes or ten in a row, and none made offline", () => {
  const states = (minutesApart, signals) => {
    const health = new Health();
    return signals.map((signal, index) => health.after(signal, index * minutesApart * 60_000));
  };
  assert.deepEqual(states(1, ["failed", "current", "failed", "dropped", "no-network", "failed", "behind"]), [
    ...["reconnecting", "live", "reconnecting", "reconnecting", "offline", "trouble", "catching-up"],
  ]);
  assert.equal(states(3, Array(10).fill("failed")).indexOf("trouble"), 9);
  assert.ok(!states(0, [...Array(20).fill("no-network"), "failed"]).includes("trouble"));
});

test("polling takes over while sockets are blocked, with presence, and gives way again", limit, async (t) => {
  const { proxy, client, boardId } = await behindProxy(t);
  proxy.blocksSockets = true;
  const live = client.follow(boardId, { presence: true });
  live.setPresence(PresenceState.ACTIVE, "b");
  await live.until(liveBy("long-poll"));
  await server.submit(boardId, { deleteCard: { cardId: "a" } });
  await live.until(({ board, presence }) => !board.card("a") && presence?.visitors[0]?.cardId === "b");
  proxy.blocksSockets = false;
  await live.until(liveBy("websocket"));
  live.setPresence(PresenceState.ACTIVE, "c");
  await live.until(({ presence }) => presence?.visitors[0]?.cardId === "c");
});

test("a board that is closed while polling leaves no visitor behind", limit, async (t) => {
  const { proxy, client, boardId } = await behindProxy(t);
  proxy.blocksSockets = true;
  const live = client.follow(boardId, { presence: true });
  await live.until(({ presence }) => presence?.total === 1);
  await live.close();
  assert.deepEqual(await server.call("PresenceService/GetPresence", { boardId }), { presence: {} });
});

test("a socket is tried again soon after polling has taken over", limit, async (t) => {
  const { proxy, client, boardId } = await behindProxy(t, { maxBackoffMs: 3_600_000 });
  proxy.blocksSockets = true;
  const live = client.follow(boardId);
  await live.until(liveBy("long-poll"));
  proxy.blocksSockets = false;
  await live.until(liveBy("websocket"));
});

test("a token for one board returns from polling too", limit, async (t) => {
  const boardId = await server.newBoard();
  const { token } = await server.call("UserService/CreateToken", { scope: { boardIds: [boardId] } });
  const { proxy, client } = await behindProxy(t, { token });
  proxy.blocksSockets = true;
  const live = client.follow(boardId);
  await live.until(liveBy("long-poll"));
  proxy.blocksSockets = false;
  assert.ok((await live.until(liveBy("websocket"))).board.card("a"));
});

test("sockets that go silent are noticed, and polling takes over", limit, async (t) => {
  const { proxy, client, boardId } = await behindProxy(t, { timeoutMs: 500 });
  const live = await followLive(client, boardId);
  proxy.swallowsFrames = true;
  await server.submit(boardId, { deleteCard: { cardId: "a" } });
  const { board } = await live.until(liveBy("long-poll"));
  assert.equal(board.card("a"), undefined);
});

test("a poll's answer may take any time while its bytes keep coming", limit, async (t) => {
  const { proxy, client, boardId } = await behindProxy(t, { timeoutMs: 500 });
  proxy.blocksSockets = proxy.tricklesPolls = true;
  assert.ok((await client.follow(boardId).until(liveBy("long-poll"))).board.card("a"));
});

test("waking from sleep reconnects at once", limit, async (t) => {
  const { proxy, client, boardId } = await behindProxy(t, { minBackoffMs: 600_000, maxBackoffMs: 600_000 });
  proxy.down = true;
  const live = client.follow(boardId);
  await live.until(({ status }) => status.error);
  proxy.down = false;
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 3_600_000);
  assert.ok((await live.until(inState("live"))).board.card("a"));
});

test("a server that is down is trouble and not offline, and is found again", limit, async (t) => {
  const boardId = await server.newBoard();
  const live = await followLive(connect(t, server), boardId);
  await server.kill();
  const { answer } = live.edit({ deleteCard: { cardId: "a" } });
  await live.until(inState("trouble"));
  await server.start();
  await answer;
  await live.until(({ confirmed }) => !confirmed.card("a"));
});

test("losing access stops a board and forgets its saved copy", limit, async (t) => {
  const store = indexedDbStore(t.name);
  const { client, boardId } = await behindProxy(t, { store });
  await (await followLive(client, boardId)).close();
  assert.ok(await store.get(`boards/${boardId}`));
  const live = await followLive(client, boardId);
  await server.submit(boardId, { removeMember: { userId: editor.id } });
  const { status } = await live.until(inState("stopped"));
  assert.equal(refusalOf(status.error).reason, Reason.BOARD_NOT_FOUND);
  await live.close();
  assert.equal(await store.get(`boards/${boardId}`), undefined);
});

test("a refused token is asked for once more, and its edits are kept", limit, async (t) => {
  const tokens = ["stale"];
  const { client, boardId } = await behindProxy(t, { token: () => tokens.shift() ?? editor.token });
  await followLive(client, boardId);

  const store = indexedDbStore(t.name);
  const refused = connect(t, { url: server.url, token: "stale", store });
  const { status } = await refused.follow(boardId).until(inState("stopped"));
  assert.equal(status.error.code, Code.Unauthenticated);
  refused.submit(boardId, { deleteCard: { cardId: "a" } });
  await assert.rejects(refused.outbox.flush(), { code: Code.Unauthenticated });
  await connect(t, { url: server.url, token: editor.token, store }).outbox.flush();
  assert.equal((await server.events(boardId, "card.deleted")).length, 1);
});

test("the home channel tells of an assignment", limit, async (t) => {
  const { client, boardId } = await behindProxy(t);
  const { minPosition } = await new Promise((resolve) => {
    let assigned = false;
    client.followHome(({ cards, boards, position }) => {
      if (!assigned) {
        assigned = true;
        void server.submit(boardId, { addAssignee: { cardId: "b", userId: editor.id } });
      }
      if (cards && !boards) {
        resolve({ minPosition: position });
      }
    });
  });
  const { cards } = await client.api.query.searchCards({ assigneeId: editor.id, minPosition });
  assert.equal(cards[0].title, "Card b");
});
