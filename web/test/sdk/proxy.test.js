import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Code } from "@connectrpc/connect";
import { Reason } from "../../lib/api.js";
import { indexedDbStore, refusalOf } from "../../lib/index.js";
import { startProxy } from "../support/proxy.js";
import { connect, inState } from "../support/sdk.js";
import { startServer } from "../support/server.js";

const server = await startServer();
after(() => server.close());
const boardId = await server.newBoard();
const limit = { timeout: 60_000 };
const addCard = (title) => ({ createCard: { listId: "todo", title } });
const long = "x".repeat(5000);

async function behindProxy(t, rejects, store) {
  const proxy = Object.assign(await startProxy(server.url), { rejects, blocksSockets: true });
  t.after(() => proxy.close());
  return connect(t, { url: proxy.url, token: server.token, store });
}

for (const [status, attempts] of Object.entries({ 413: 1, 414: 1, 431: 1, 400: 5, 411: 5, 415: 5 })) {
  const isRejection = (error) => {
    assert.equal(error.code, Code.InvalidArgument);
    assert.equal(refusalOf(error)?.reason, attempts === 1 ? Reason.TOO_LARGE : undefined);
    assert.match(error.message, new RegExp(`HTTP status ${status}`));
    return true;
  };

  test(`a proxy's ${status} refuses an edit, which is kept and holds up no other`, limit, async (t) => {
    let rejected = 0;
    const rejects = ({ headers }) => {
      const large = headers["content-length"] > long.length;
      rejected += large ? 1 : 0;
      return large ? Number(status) : 0;
    };
    const client = await behindProxy(t, rejects, indexedDbStore(status));
    const large = client.submit(boardId, addCard(long));
    const small = client.submit(boardId, addCard("Small"));
    await assert.rejects(large.answer, isRejection);
    await small.answer;
    assert.equal(rejected, attempts);
    await client.close();

    const { outbox } = await behindProxy(t, rejects, indexedDbStore(status));
    await outbox.flush();
    const [kept] = outbox.current.refused;
    assert.equal(kept.request.commands[0].kind.value.title, long);
    isRejection(kept.error);
  });

  test(`a proxy's ${status} stops a board`, limit, async (t) => {
    const client = await behindProxy(t, ({ url }) => (url.includes("/events") ? Number(status) : 0));
    const live = client.follow(boardId);
    isRejection((await live.until(inState("stopped"))).status.error);
  });
}

test("a proxy's passing answer is tried again", limit, async (t) => {
  const answers = [400, 403, 404, 405, 408, 429, 500, 502, 503, 504];
  const client = await behindProxy(t, () => answers.shift());
  await client.submit(boardId, addCard("Patient")).answer;
  assert.deepEqual(answers, []);
});

test("the cursors of 200 long ids fit in a small head", limit, async (t) => {
  const client = await behindProxy(t, ({ url, rawHeaders }) => (`${url}${rawHeaders}`.length > 1024 ? 414 : 0));
  const boardIds = Array.from({ length: 200 }, (_, index) => String(index).padStart(64, "0"));
  assert.equal((await client.api.replay.getCursors({ boardIds })).boards.length, 200);
});
