// A screen is current, or says that it is not.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, card, connection, eventually, shows, startWorld } from "../support/browser.js";

const { server, editor, operator, newBoard, open } = await startWorld();
const header = (page) => page.locator(".connection").innerText();
const unavailable = (route) =>
  route.fulfill({ status: 503, json: { code: "unavailable", message: "MongoDB is unavailable" } });
const addCard = (cardId) => ({ createCard: { cardId, listId: "todo", title: `Card ${cardId}` } });

test("home and search follow other people's cards", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, "/");
  const tile = page.locator(`.tile[href$="/${boardId}"]`);
  await tile.getByText("3 cards").waitFor();
  await server.submit(boardId, addCard("d"), addCard("e"), addCard("f"));
  await tile.getByText("6 cards").waitFor();

  await page.getByRole("link", { name: "Search all boards" }).click();
  await page.getByRole("searchbox").fill("quince");
  await page.getByText("No card matches").waitFor();
  await server.submit(boardId, addCard("quince"));
  await page.getByText("Card quince").waitFor();
});

test("reports show no figures while they fail, and then wait for the edits that they missed", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}/reports`);
  await page.getByText("0 cards finished").waitFor();
  const unbounded = [];
  page.on("request", (request) => {
    if (/CountEvents|GetFlow/.test(request.url()) && !request.postDataBuffer().includes("now")) {
      unbounded.push(request.url());
    }
  });
  await page.route("**/GetFlow", unavailable);
  await server.submit(boardId, { updateCard: { cardId: "a", done: true } });
  await page.getByText("This cannot be shown just now. You can still open and edit boards.").waitFor();
  assert.equal(await page.getByText(/cards? finished/).count(), 0);
  await eventually(() => header(page), "Partly out of date");

  await page.unroute("**/GetFlow");
  await page.getByText("1 card finished").waitFor();
  await eventually(() => header(page), "Live");
  assert.deepEqual(unbounded, []);
});

test("operations drops an outcome that a later rebuild replaced, and its badges during an outage", async (t) => {
  const page = await open(t, "/operations", { user: operator });
  await button(page, "Rebuild cards").click();
  const outcome = page.getByText(/Rebuilt from/);
  await outcome.waitFor();
  await server.stream("AdminService/Rebuild", { projection: "cards" });
  await outcome.waitFor({ state: "detached" });

  await page.route("**/ListProjections", unavailable);
  await page.getByText("This cannot be shown just now. You can still open and edit boards.").waitFor();
  assert.equal(await page.getByText("Up to date", { exact: true }).count(), 0);
});

test("an invitation opens a board that was not available, and a card that falls due joins the filter", async (t) => {
  const boardId = await server.newBoard();
  const due = new Date(Date.now() + 3_600_000);
  await server.submit(boardId, { updateCard: { cardId: "b", due } });
  const page = await open(t, `/b/${boardId}?due=overdue`);
  await page.getByText("This board is not available").waitFor();
  await server.submit(boardId, { setMember: { userId: editor.id, role: "ROLE_EDITOR" } });
  await shows(page, { todo: [], done: [] });

  await page.clock.setFixedTime(due.getTime() + 1000);
  await shows(page, { todo: ["b"], done: [] });
  await card(page, "b").getByTitle("Overdue since").waitFor();
});

test("the slider names the event that it shows, and a past card marks its later history", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { updateCard: { cardId: "a", done: true } });
  const page = await open(t, `/b/${boardId}/c/a?at=4`);
  const entry = (text) => page.getByRole("listitem").filter({ hasText: text });
  await entry("completed this card").getByText("Later").waitFor();
  assert.equal(await entry("added this card").getByText("Later").count(), 0);
  await button(page, "Close").click();

  await page.context().setOffline(true);
  await page.getByRole("slider").fill("6");
  await page.getByText("Event 6 cannot be shown yet.").waitFor();
  assert.equal(await page.locator(".caption .numbers").innerText(), "Event 4 of 8");
  assert.ok(await button(page, "Copy to a new board").isDisabled());
  await shows(page, { todo: ["a"], done: [] });
  await page.getByRole("slider").fill("8");
  await page.getByText("Event 8 of 8").waitFor();
  await shows(page, { todo: ["a", "b", "c"], done: [] });
});

test("a notice claims only what happened", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { updateList: { listId: "todo", wipLimit: 3 } });
  const page = await open(t, `/b/${boardId}/c/a`);
  await connection(page, "live").waitFor({ state: "attached" });
  await button(page, "Copy").click();
  await page.getByText("An edit was not saved.").waitFor();
  assert.equal(await page.getByText("A copy is next to this card").count(), 0);

  const complete = page.getByRole("checkbox", { name: "Complete" });
  await complete.check();
  await page.getByText("editor completed this card").waitFor();
  await server.submit(boardId, { updateCard: { cardId: "a", done: false } });
  await eventually(() => complete.isChecked(), false);
  await page.keyboard.press("Control+z");
  await page.getByText("Nothing was undone: completing the card “Card a” had been reversed already.").waitFor();
});
