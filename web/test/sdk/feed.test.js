import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Reason } from "../../lib/api.js";
import { refusalOf } from "../../lib/index.js";
import { connect } from "../support/sdk.js";
import { startServer } from "../support/server.js";

const server = await startServer();
after(() => server.close());
const bot = await server.newUser("bot");
const limit = { timeout: 60_000 };
const move = (boardId, cardId) => server.submit(boardId, { moveCard: { cardId, listId: "done" } });

test("the feed starts from now, outlasts a crash, and resumes from a saved position", limit, async (t) => {
  const [boardId, hidden] = [await server.newBoard(bot), await server.newBoard()];
  await move(boardId, "a");
  const client = connect(t, { url: server.url, token: bot.token });
  const options = { types: ["card.moved"], fromNow: true };
  const feed = client.feed({ ...options, follow: true });
  const start = (await feed.next()).value;
  assert.deepEqual(start.events, []);

  await move(hidden, "b");
  await move(boardId, "b");
  const first = (await feed.next()).value;
  assert.deepEqual([first.boardId, first.events[0].card.id], [boardId, "b"]);
  assert.match(first.workspaceId, /^usr_/);
  await server.kill();
  await server.start();
  await move(boardId, "c");
  assert.equal((await feed.next()).value.events[0].card.id, "c");
  await feed.return();

  const cards = [];
  for await (const { events } of client.feed({ ...options, afterPosition: start.position })) {
    cards.push(...events.map((event) => event.card.id));
  }
  assert.deepEqual(cards, ["b", "c"]);
});

test("the feed throws a refusal, and ends when the client is closed", limit, async (t) => {
  const client = connect(t, { url: server.url, token: bot.token });
  await assert.rejects(client.feed({ types: ["card.mvoed"] }).next(), (e) => refusalOf(e).reason === Reason.INVALID);
  const feed = client.feed({ fromNow: true, follow: true });
  await feed.next();
  const waiting = feed.next();
  await client.close();
  assert.equal((await waiting).done, true);
});
