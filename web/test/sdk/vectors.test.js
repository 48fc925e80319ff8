import assert from "node:assert/strict";
import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { create, fromBinary, fromJson, toBinary } from "@bufbuild/protobuf";
import { WebSocketServer } from "ws";
import * as api from "../../lib/api.js";
import { indexedDbStore } from "../../lib/index.js";
import { connect, idsIn, inState } from "../support/sdk.js";

const { cases } = JSON.parse(readFileSync(new URL("../../../api/testvectors.json", import.meta.url), "utf8"));
const parse = (schema, json) => fromJson(schema, json, { ignoreUnknownFields: true });
assert.ok(cases.length > 0);

for (const { name, saved, connections, want } of cases) {
  test(`vector: ${name}`, { timeout: 20_000 }, async (t) => {
    const sockets = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    t.after(() => sockets.close());
    await once(sockets, "listening");
    const arrivals = on(sockets, "subscribed");
    sockets.on("connection", (socket) => socket.once("message", (data) => sockets.emit("subscribed", socket, data)));

    const store = indexedDbStore(name);
    if (saved) {
      await store.put("boards/b", toBinary(api.GetBoardResponseSchema, parse(api.GetBoardResponseSchema, saved)));
    }
    const live = connect(t, { url: `http://127.0.0.1:${sockets.address().port}`, store }).follow("b");

    for (const { after, frames, ends } of connections) {
      const [socket, subscription] = (await arrivals.next()).value;
      assert.equal(fromBinary(api.SocketRequestSchema, subscription).kind.value.boards[0].after, after);
      for (const frame of frames) {
        const kind = { case: "watch", value: parse(api.WatchResponseSchema, frame) };
        socket.send(toBinary(api.SocketResponseSchema, create(api.SocketResponseSchema, { kind })));
      }
      if (ends === "cut") {
        socket.close();
      }
      await once(socket, "close");
      if (ends === "closed") {
        await live.until(inState("stopped"));
      }
    }

    const { board } = live.current;
    assert.equal(board.cursor, want.cursor);
    assert.deepEqual(
      [...board.records.keys()].sort().map((key) => board.records.get(key)),
      want.records.map((record) => parse(api.RecordSchema, record)),
    );
    if (want.order) {
      const order = board.lists().map(({ id }) => ({ listId: id, cardIds: idsIn(board, id) }));
      assert.deepEqual(order, want.order);
    }
  });
}
