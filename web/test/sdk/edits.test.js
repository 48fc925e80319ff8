import assert from "node:assert/strict";
import { after, test } from "node:test";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { FieldType, Reason, Role } from "../../lib/api.js";
import { editsToRetry, indexedDbStore, Namespace, refusalOf } from "../../lib/index.js";
import { startProxy } from "../support/proxy.js";
import { connect, followLive, idsIn, inState, seqOf, settled } from "../support/sdk.js";
import { startServer } from "../support/server.js";

const server = await startServer();
after(() => server.close());
const editor = await server.newUser("editor");
const limit = { timeout: 60_000 };
const times = new Namespace("time");

async function behindProxy(t, options) {
  const [proxy, boardId] = [await startProxy(server.url), await server.newBoard(editor)];
  t.after(() => proxy.close());
  const open = () => connect(t, { url: proxy.url, token: editor.token, userId: editor.id, ...options });
  const client = open();
  const live = await followLive(client, boardId);
  const goOffline = () => {
    proxy.down = true;
    proxy.cut();
    return live.until(inState("offline"));
  };
  return { proxy, boardId, client, live, open, goOffline };
}

/** All that a board shows, in order, without what only the server can know. */
function shown(board) {
  const content = {
    settings: board.settings(),
    members: board.members(),
    labels: board.labels(),
    fields: board.fields(),
    keys: [...board.records.keys()].sort(),
    namespaces: board.namespaces(),
    data: [times.all(board, ""), times.all(board, "n")],
    lists: board
      .lists()
      .map((list) => [
        list,
        board
          .cards(list.id)
          .map(({ id, ...card }) => [
            id,
            card,
            board.description(id),
            board.comments(id),
            board.attachments(id),
            board.fields().map((field) => board.fieldValue(id, field.id)),
            board.checklists(id).map((checklist) => [checklist, board.items(id, checklist.id)]),
          ]),
      ]),
  };
  const plain = (name, value) => (/^rank$|At$/.test(name) ? !!value : typeof value === "bigint" ? `${value}` : value);
  return JSON.parse(JSON.stringify(content, plain));
}

test("what is shown at once is what the server makes of each edit", limit, async (t) => {
  const { user } = await server.call("UserService/GetCaller", {});
  const live = await followLive(connect(t, { ...server, userId: user.id }), await server.newBoard());
  const [due, cardId, checklistId] = [timestampFromMs(1_900_000_000_000), "n", "k"];
  for (const edit of [
    { updateBoard: { name: "Renamed" } },
    { setMember: { userId: editor.id, role: Role.VIEWER } },
    { createList: { listId: "doing", name: "Doing", afterListId: "todo", wipLimit: 4 } },
    { renameList: { listId: "doing", name: "Busy" } },
    { moveList: { listId: "done", first: true } },
    { createLabel: { labelId: "l", name: "Bug", color: "red" } },
    { updateLabel: { labelId: "l", color: "" } },
    { createCard: { cardId, listId: "todo", title: "New", description: "Text", beforeCardId: "b", due } },
    { updateCard: { cardId, title: "Newer", clearDue: true, start: due, done: true } },
    { updateCard: { cardId, due } },
    { updateBoard: { timeZone: "Pacific/Auckland" } },
    { updateCard: { cardId, startDay: "2027-04-04", dueDay: "2027-04-04" } },
    { updateCard: { cardId, dueDay: "2027-06-01", start: due } },
    { moveCard: { cardId: "c", first: true } },
    { moveCard: { cardId: "c", afterCardId: "a" } },
    { moveCard: { cardId: "a", listId: "doing", afterCardId: "gone" } },
    { addCardLabel: { cardId, labelId: "l" } },
    { addAssignee: { cardId, userId: editor.id } },
    { editDescription: { cardId, text: "More" } },
    { addChecklist: { cardId, checklistId, name: "Steps" } },
    { addChecklist: { cardId, checklistId: "k2", name: "Other", first: true } },
    { renameChecklist: { cardId, checklistId, name: "Tasks" } },
    { moveChecklist: { cardId, checklistId: "k2" } },
    { addItem: { cardId, checklistId, itemId: "i", text: "One" } },
    { addItem: { cardId, checklistId, text: "Two", first: true } },
    { updateItem: { cardId, checklistId, itemId: "i", done: true, due } },
    { moveItem: { cardId, checklistId, itemId: "i", toChecklistId: "k2" } },
    { addComment: { cardId, commentId: "m", text: "Hello" } },
    { editComment: { cardId, commentId: "m", text: "Goodbye" } },
    { addAttachment: { cardId, attachmentId: "t", url: "https://example.com/" } },
    { updateAttachment: { cardId, attachmentId: "t", name: "Site" } },
    { createField: { fieldId: "f", name: "Size", type: FieldType.CHOICE, options: [{ id: "s", name: "S" }] } },
    { updateField: { fieldId: "f", options: { options: [{ id: "s", name: "Small" }, { name: "Large" }] } } },
    { setFieldValue: { cardId, fieldId: "f", value: { value: { case: "optionId", value: "s" } } } },
    times.put("", "rate", [1, null]),
    times.put(cardId, "e", { minutes: 5 }),
    times.put(cardId, "e", { minutes: 6 }),
    { setNamespace: { namespace: "votes", authorOnly: true } },
    new Namespace("votes").put(cardId, user.id, true),
    { copyCard: { cardId, listId: "done" } },
    times.delete("", "rate"),
    { deleteNamespace: { namespace: "votes" } },
    { setFieldValue: { cardId, fieldId: "f" } },
    { editDescription: { cardId, text: "" } },
    { removeCardLabel: { cardId, labelId: "l" } },
    { removeAssignee: { cardId, userId: editor.id } },
    { deleteChecklist: { cardId, checklistId: "k2" } },
    { deleteComment: { cardId, commentId: "m" } },
    { deleteCard: { cardId } },
    { updateList: { listId: "doing", archived: true } },
    { removeMember: { userId: editor.id } },
  ]) {
    const before = shown(live.current.board);
    const { answer } = live.edit(edit);
    const guess = shown(live.current.board);
    const { confirmed } = await live.until(settled(seqOf(await answer)));
    assert.notDeepEqual(guess, before, Object.keys(edit)[0]);
    assert.deepEqual(guess, shown(confirmed), Object.keys(edit)[0]);
  }
});

test("a conflict is kept with both versions, and holds up no other edit", limit, async (t) => {
  const { proxy, boardId, client, live, open, goOffline } = await behindProxy(t, { store: indexedDbStore(t.name) });
  await goOffline();
  live.edit({ updateCard: { cardId: "a", title: "Mine" } });
  live.edit({ updateCard: { cardId: "b", title: "First" } });
  const last = live.edit({ updateCard: { cardId: "b", title: "Second" } });
  await server.submit(boardId, { updateCard: { cardId: "a", title: "Theirs" } });
  proxy.down = false;

  const { board } = await live.until(settled(seqOf(await last.answer)));
  assert.deepEqual([board.card("a").title, board.card("b").title], ["Theirs", "Second"]);
  await client.close();
  const { outbox } = open();
  await outbox.flush();
  const [{ current, proposed }] = refusalOf(outbox.current.refused[0].error).conflicts;
  assert.deepEqual([outbox.current.refused.length, current, proposed], [1, "Theirs", "Mine"]);
  await outbox.discard(outbox.current.refused[0]);
  assert.equal((await indexedDbStore(t.name).list("outbox/")).size, 0);
});

for (const [field, read, write] of [
  ["title", (board) => board.card("a").title, (title) => ({ updateCard: { cardId: "a", title } })],
  ["description", (board) => board.description("a"), (text) => ({ editDescription: { cardId: "a", text } })],
]) {
  test(`retrying a conflict over a ${field} replaces the version shown, and no later one`, limit, async (t) => {
    const { proxy, boardId, client, live, goOffline } = await behindProxy(t);
    await goOffline();
    const { answer } = live.edit(write("Mine"));
    await server.submit(boardId, write("Theirs"));
    proxy.down = false;
    await assert.rejects(answer);
    await server.submit(boardId, write("Later"));
    const retry = () => client.submit(boardId, ...editsToRetry(client.outbox.current.refused.at(-1))).answer;
    await assert.rejects(retry(), (error) => refusalOf(error).conflicts[0].current === "Later");
    assert.equal(read((await live.until(settled(seqOf(await retry())))).board), "Mine");
  });
}

test("offline edits of data merge by field, and a retry overwrites only its own fields", limit, async (t) => {
  const { proxy, boardId, client, live, goOffline } = await behindProxy(t, { store: indexedDbStore(t.name) });
  const theirs = (value) => server.submit(boardId, { putData: { cardId: "a", namespace: "time", key: "e", value } });
  const now = () => times.get(live.current.board, "a", "e");
  await live.until(settled(seqOf(await theirs({ minutes: 1, note: "" }))));
  await goOffline();
  live.edit(times.update(live.current.board, "a", "e", { minutes: 2 }));
  const last = live.edit(times.update(live.current.board, "a", "e", { minutes: 3, note: undefined }));
  assert.deepEqual(now(), { minutes: 3 });
  await theirs({ minutes: 1, note: "", paid: true });
  proxy.down = false;
  await live.until(settled(seqOf(await last.answer)));
  assert.deepEqual(now(), { minutes: 3, paid: true });

  await goOffline();
  const { answer } = live.edit(times.put("a", "e", { minutes: 4, paid: true }));
  await theirs({ minutes: 9, paid: false });
  proxy.down = false;
  await assert.rejects(answer, (error) => refusalOf(error).conflicts[0].field === "minutes");
  const retried = client.submit(boardId, ...editsToRetry(client.outbox.current.refused[0]));
  await live.until(settled(seqOf(await retried.answer)));
  assert.deepEqual(now(), { minutes: 4, paid: false });
});

test("data with odd names and the deepest nesting comes back the same", limit, async (t) => {
  const { live } = await behindProxy(t, { store: indexedDbStore(t.name) });
  const deep = `${'{"a":'.repeat(31)}1${"}".repeat(31)}`;
  const value = JSON.parse(`{"__proto__":{"a":1},"constructor":2,"$a.b/\\u0000":1e300,"deep":${deep}}`);
  live.edit(times.put("", "k", value));
  const { answer } = live.edit(times.update(live.current.board, "", "k", { toString: 1 }));
  assert.deepEqual(times.get(live.current.board, "", "k"), { ...value, toString: 1 });
  const { confirmed } = await live.until(settled(seqOf(await answer)));
  assert.deepEqual(times.get(confirmed, "", "k"), { ...value, toString: 1 });
  assert.throws(() => times.put("", "k", { minutes: Number.NaN }), /NaN in "minutes"/);
});

test("edits of a client closed offline are shown and delivered by the next, once", limit, async (t) => {
  const { proxy, boardId, client, live, open, goOffline } = await behindProxy(t, { store: indexedDbStore(t.name) });
  await goOffline();
  live.edit({ createCard: { cardId: "d", listId: "done", title: "Offline" } });
  live.edit({ addComment: { cardId: "d", text: "Once" } });
  await client.close();

  const [next, rival] = [open(), open()];
  const { board } = await next.follow(boardId).until((state) => state.board.comments("d").length > 0);
  assert.deepEqual([idsIn(board, "todo"), idsIn(board, "done")], [["a", "b", "c"], ["d"]]);
  proxy.down = false;
  await Promise.all([next.outbox.flush(), rival.outbox.flush()]);
  assert.equal((await server.events(boardId, "comment.added")).length, 1);
  assert.deepEqual([next.outbox.current.refused, rival.outbox.current.refused], [[], []]);
});

test("a client that stays open takes over the edits of one that closed", limit, async (t) => {
  const { proxy, boardId, client, live, goOffline } = await behindProxy(t, { store: indexedDbStore(t.name) });
  const survivor = connect(t, { url: server.url, token: editor.token, store: indexedDbStore(t.name), timeoutMs: 500 });
  const watching = await followLive(survivor, boardId);
  await goOffline();
  live.edit({ deleteCard: { cardId: "a" } });
  await client.close();
  await watching.until(({ confirmed }) => !confirmed.card("a"));
  assert.ok(proxy.down);
});

test("an edit whose answer is lost is known by its request id, and lands once", limit, async (t) => {
  const { proxy, boardId, client, live } = await behindProxy(t);
  proxy.losesAnswers = true;
  const { answer } = live.edit({ updateCard: { cardId: "a", title: "Mine" } });
  await live.until(({ confirmed }) => confirmed.card("a").title === "Mine");
  await server.submit(boardId, { updateCard: { cardId: "a", title: "Later" } });
  await live.until(({ board }) => board.card("a").title === "Later");
  assert.equal(client.outbox.current.waiting.length, 1);
  proxy.losesAnswers = false;
  await answer;
  assert.equal((await server.events(boardId, "card.updated")).length, 2);
});

for (const transport of ["websocket", "long-poll"]) {
  test(`a waiting edit outlives a reset, by ${transport}`, limit, async (t) => {
    const store = indexedDbStore(t.name);
    const { proxy, boardId, client, open } = await behindProxy(t, { store });
    await client.close();
    const otherId = await server.newBoard(editor);
    await server.submit(otherId, { deleteCard: { cardId: "c" } });
    await store.put(`boards/${otherId}`, await store.get(`boards/${boardId}`));

    Object.assign(proxy, { down: true, losesAnswers: true, blocksSockets: transport === "long-poll" });
    const live = open().follow(otherId);
    await live.until(({ board }) => board.card("c"));
    const { answer } = live.edit({ addComment: { cardId: "a", text: "Kept" } });
    const counts = new Set();
    live.subscribe(({ board }) => counts.add(board.comments("a").length));
    proxy.down = false;
    await live.until(({ board, status }) => !board.card("c") && status.transport === transport);
    proxy.losesAnswers = false;
    await live.until(settled(seqOf(await answer)));
    assert.deepEqual([...counts], [1]);
  });
}

test("a refused edit is taken back, and a malformed one is never sent", limit, async (t) => {
  const { live, client } = await behindProxy(t);
  const { answer } = live.edit({ deleteList: { listId: "todo" } });
  assert.equal(live.current.board.list("todo"), undefined);
  await assert.rejects(answer, (error) => refusalOf(error).reason === Reason.NOT_EMPTY);
  assert.ok(live.current.board.list("todo"));

  assert.throws(() => live.edit({ fly: {} }), /exactly one command/);
  assert.throws(() => live.edit({ updateCard: { cardId: "a", name: "x" } }), /updateCard has no field name/);
  assert.throws(() => live.edit({ addComment: { cardId: "a", text: "x".repeat(5 << 20) } }), /too many bytes/);
  assert.equal(client.outbox.current.waiting.length, 0);
});

test("an edit is undone by its request id, even if both were made offline", limit, async (t) => {
  const { proxy, live, goOffline } = await behindProxy(t);
  await goOffline();
  const { request } = live.edit({ deleteCard: { cardId: "a" } });
  const { answer } = live.edit({ undo: { target: { case: "requestId", value: request.requestId } } });
  proxy.down = false;
  assert.deepEqual(idsIn((await live.until(settled(seqOf(await answer)))).board, "todo"), ["a", "b", "c"]);
  assert.throws(() => live.edit({ undo: { requestId: request.requestId } }), /undo has no field requestId/);
});

test("boardAt goes back and forth through history", limit, async (t) => {
  const { live, client } = await behindProxy(t);
  const now = live.current.confirmed;
  const then = await client.boardAt(now, 4n);
  assert.deepEqual(idsIn(then, "todo"), ["a"]);
  assert.deepEqual(shown(await client.boardAt(then, now.seq)), shown(now));
});
