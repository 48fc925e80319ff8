import assert from "node:assert/strict";
import { test } from "node:test";
import { button, card, connection, eventually, field, rename, shows, startWorld } from "../support/browser.js";
import { startProxy } from "../support/proxy.js";

const { server, operator, newBoard, open } = await startWorld();

async function moveRight(page, cardId) {
  await card(page, cardId).focus();
  for (const key of ["Space", "ArrowRight", "Space"]) {
    await page.keyboard.press(key);
  }
}

async function comment(page, text) {
  await page.getByText("Write a comment…").click();
  await field(page, "Comment").fill(text);
  await button(page, "Comment").click();
}

const comments = async (boardId) =>
  (await server.events(boardId, "comment.added")).map(({ changes }) => changes[0].after.comment.text);

test("a window goes offline, both sides edit, 2,000 events pass, and both converge with no reload", async (t) => {
  const boardId = await newBoard();
  const [away, other] = [await open(t, `/b/${boardId}`), await open(t, `/b/${boardId}`, { user: operator })];
  await away.context().setOffline(true);
  await connection(away, "offline").waitFor();
  await moveRight(away, "a");
  await card(away, "c").click();
  await rename(away, "Renamed offline");
  await button(away, "Close").click();
  await away.getByText("2 edits waiting").waitFor();

  await moveRight(other, "b");
  for (let first = 1; first <= 2000; first += 100) {
    const titles = Array.from({ length: 100 }, (_, index) => `Version ${first + index}`);
    await server.submit(boardId, ...titles.map((title) => ({ updateCard: { cardId: "b", title } })));
  }
  await other.getByText("Version 2000").waitFor();
  await shows(away, { todo: ["b", "c"], done: ["a"] });

  await away.context().setOffline(false);
  for (const page of [away, other]) {
    await shows(page, { todo: ["c"], done: ["a", "b"] });
    await eventually(() => page.locator(".card .title").allInnerTexts(), ["Renamed offline", "Card a", "Version 2000"]);
    await eventually(() => page.locator(".connection").innerText(), "Live");
    assert.equal(page.loads, 0);
  }
  assert.equal((await server.events(boardId, "card.updated")).length, 2001);
});

test("a tab that is closed offline delivers its edit later, once", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}/c/a`);
  const context = page.context();
  await context.setOffline(true);
  await comment(page, "From the train");
  await page.getByText("1 edit waiting").waitFor();
  await button(page, "Close").click();
  await page.close();
  await context.setOffline(false);
  assert.deepEqual(await comments(boardId), []);

  for (const tab of await Promise.all([context.newPage(), context.newPage()])) {
    await tab.goto(`${server.url}/b/${boardId}/c/a`);
    await tab.getByText("From the train").waitFor();
    await eventually(() => tab.locator(".connection").innerText(), "Live");
  }
  await eventually(() => comments(boardId), ["From the train"]);
});

test("the server is killed mid-edit, and nothing is lost or doubled", async (t) => {
  const boardId = await newBoard();
  const proxy = await startProxy(server.url);
  t.after(() => proxy.close());
  const page = await open(t, `/b/${boardId}/c/a`, { url: proxy.url });
  proxy.losesAnswers = true;
  await comment(page, "Stored, and never answered");
  await eventually(() => proxy.lostAnswers > 0, true);
  await page.getByText("Add a description…").click();
  await page.keyboard.insertText("Begun before, ");
  await server.kill();
  await connection(page, "live").waitFor({ state: "detached" });
  await page.keyboard.insertText("and ended after");
  await button(page, "Save").click();
  await page.getByText("2 edits waiting").waitFor();

  await server.start();
  proxy.losesAnswers = false;
  await eventually(() => page.locator(".connection").innerText(), "Live");
  await page.getByText("editor edited the description of this card").waitFor();
  const [{ changes }] = await server.events(boardId, "card.description_edited");
  assert.equal(changes[0].after.description.text, "Begun before, and ended after");
  assert.deepEqual(await comments(boardId), ["Stored, and never answered"]);
  assert.equal(page.loads, 0);
});

test("WebSockets are blocked, and polling takes over", async (t) => {
  const boardId = await newBoard();
  const proxy = await startProxy(server.url);
  t.after(() => proxy.close());
  const page = await open(t, `/b/${boardId}`, { url: proxy.url });
  assert.equal(await connection(page, "live").getAttribute("data-transport"), "websocket");
  proxy.blocksSockets = true;
  proxy.cut();
  await page.getByText("Live, by polling").waitFor();
  await server.submit(boardId, { deleteCard: { cardId: "b" } });
  await moveRight(page, "a");
  await shows(page, { todo: ["c"], done: ["a"] });
  await eventually(async () => (await server.events(boardId, "card.moved")).length, 1);
});
