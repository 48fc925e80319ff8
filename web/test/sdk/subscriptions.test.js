import assert from "node:assert/strict";
import { on, once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { Webhook } from "standardwebhooks";
import { Reason } from "../../lib/api.js";
import { refusalOf } from "../../lib/index.js";
import { connect } from "../support/sdk.js";
import { startServer } from "../support/server.js";

const server = await startServer(["--webhook-allow", "127.0.0.1"]);
after(() => server.close());
const bot = await server.newUser("bot");
const limit = { timeout: 60_000 };
const move = (boardId, cardId) => server.submit(boardId, { moveCard: { cardId, listId: "done" } });

test("a worker gets a failed delivery again, in order, and outlasts a crash", limit, async (t) => {
  const boardId = await server.newBoard(bot);
  const client = connect(t, { url: server.url, token: bot.token });
  const subscriptionId = "worker";
  await client.api.subscription.createSubscription({ subscriptionId, boardId, ackWait: { nanos: 300_000_000 } });
  await move(boardId, "a");
  await move(boardId, "b");
  await server.kill();

  const [stop, seen, errors] = [new AbortController(), [], []];
  const handle = ({ id, event }) => {
    seen.push({ id, card: event.card.id });
    if (seen.length === 1) {
      throw new Error("not yet");
    }
    if (event.card.id === "b") {
      stop.abort();
    }
  };
  const onError = (error) => errors.push(error.message);
  await Promise.all([client.work(subscriptionId, handle, { signal: stop.signal, onError }), server.start()]);
  assert.deepEqual([seen.map(({ card }) => card), errors], [["a", "a", "b"], ["not yet"]]);
  assert.equal(seen[0].id, seen[1].id);
  const { subscription } = await client.api.subscription.getSubscription({ subscriptionId });
  assert.equal(subscription.lag.events, 0n);

  await assert.rejects(client.work("unknown", handle), (error) => refusalOf(error).reason === Reason.NOT_FOUND);
});

test("the standardwebhooks package verifies deliveries, also during a rotation", limit, async (t) => {
  const receiver = createServer().listen(0, "127.0.0.1");
  t.after(() => receiver.close().closeAllConnections());
  const requests = on(receiver, "request");
  await once(receiver, "listening");
  const receive = async () => {
    const [request, response] = (await requests.next()).value;
    const body = await text(request);
    response.end();
    return (secret, payload = body) => new Webhook(secret).verify(payload, request.headers);
  };

  const boardId = await server.newBoard(bot);
  const { subscription: api } = connect(t, { url: server.url, token: bot.token }).api;
  const webhook = { url: `http://127.0.0.1:${receiver.address().port}/` };
  const { subscription, secret } = await api.createSubscription({ boardId, webhook });
  await server.submit(boardId, { updateCard: { cardId: "a", title: "Größe – 计划 🚀" } });
  let verify = await receive();
  const { type, timestamp, data } = verify(secret);
  assert.deepEqual([type, data.boardId, data.event.card.title], ["card.updated", boardId, "Größe – 计划 🚀"]);
  assert.equal(Date.parse(timestamp), Date.parse(data.event.time));
  assert.throws(() => verify(secret, "{}"), /No matching signature/);

  const rotated = await api.rotateWebhookSecret({ subscriptionId: subscription.id });
  await move(boardId, "a");
  verify = await receive();
  assert.deepEqual([verify(secret).type, verify(rotated.secret).type], ["card.moved", "card.moved"]);
});
