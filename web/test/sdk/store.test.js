import "fake-indexeddb/auto";
import assert from "node:assert/strict";
import { test } from "node:test";
import { deleteDB, openDB } from "idb";
import { indexedDbStore } from "../../lib/index.js";

const value = new Uint8Array([1]);

test("a store that could not be opened is tried again", async (t) => {
  (await openDB(t.name, 2)).close();
  const store = indexedDbStore(t.name);
  await assert.rejects(store.put("key", value), { name: "VersionError" });
  await deleteDB(t.name);
  await store.put("key", value);
  assert.deepEqual(await store.get("key"), value);
});

test("writes wait for the disk", async (t) => {
  const transaction = t.mock.method(IDBDatabase.prototype, "transaction");
  const store = indexedDbStore(t.name);
  await store.put("key", value);
  await store.delete("key");
  const writes = transaction.mock.calls.filter((call) => call.arguments[1] === "readwrite");
  assert.deepEqual(
    writes.map((call) => call.arguments[2]?.durability),
    ["strict", "strict"],
  );
});
