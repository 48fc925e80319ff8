// One gesture acts once, and on what the user aimed at.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, card, centre, connection, eventually, field, shows, startWorld } from "../support/browser.js";

const { server, editor, operator, newBoard, open } = await startWorld();
const boardsNamed = async (name) =>
  (await server.call("QueryService/ListBoards", { name, minPosition: "now" })).boards?.length;

/** A double click whose second half comes once the first has changed what is under the pointer. */
async function doubleClick(page, { x, y }, changed) {
  await page.mouse.click(x, y);
  await changed();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

test("a double click on a card does not reach the dialog's buttons, and on an X it removes one thing", async (t) => {
  const boardId = await newBoard();
  const where = { cardId: "a", checklistId: "k" };
  await server.submit(
    boardId,
    { createList: { listId: "x", name: "X" } },
    { createList: { listId: "y", name: "Y" } },
    { addChecklist: { ...where, name: "Steps" } },
    ...["One", "Two", "Three"].map((text) => ({ addItem: { ...where, text } })),
  );
  await server.fill(boardId, "y", 20);
  const page = await open(t, `/b/${boardId}/c/n0`);
  const overDelete = await centre(button(page, "Delete"));
  await page.keyboard.press("Escape");
  await button(page, "Delete").waitFor({ state: "detached" });
  // The middle of the button may lie over the gap between two cards.
  const isOnCard = ({ x, y }) => !!document.elementFromPoint(x, y).closest("[data-card]");
  overDelete.y += (await page.evaluate(isOnCard, overDelete)) ? 0 : 10;
  await doubleClick(page, overDelete, () => page.getByText("added this card").waitFor());
  await button(page, "Close").click();

  await card(page, "a").click();
  const [first, second] = [button(page, "Delete item One"), button(page, "Delete item Two")];
  await first.hover();
  await doubleClick(page, await centre(first), () => first.waitFor({ state: "detached" }));
  await page.getByRole("checkbox", { name: "Three" }).check();
  await eventually(async () => (await server.events(boardId, "item.checked")).length, 1);
  assert.equal(await second.count(), 1);
  assert.equal((await server.events(boardId, "item.deleted")).length, 1);
  assert.deepEqual(await server.events(boardId, "card.deleted"), []);
});

test("two quick clicks remove one member, and step through two events", async (t) => {
  const others = [await server.newUser("second"), await server.newUser("third")];
  const boardId = await server.newBoard(editor, ...others);
  const page = await open(t, `/b/${boardId}`, { user: operator });
  // Every event gets the same time, so that the clicks are quick on a slow machine too.
  await page.evaluate(() => Object.defineProperty(Event.prototype, "timeStamp", { value: 1 }));
  await button(page, "Members").click();
  const removers = page.getByRole("button", { name: /^Remove [a-z]/ });
  await eventually(() => removers.count(), 3);
  const { x, y } = await centre(removers.first());
  await page.mouse.click(x, y);
  await eventually(() => removers.count(), 2);
  await page.mouse.click(x, y);
  await page.getByText("is removed from the board.").waitFor();
  assert.equal(await removers.count(), 2);

  // The keyboard reaches the notice from inside the dialog, and goes round.
  await button(page, "Close").press("Shift+Tab");
  assert.equal(await page.locator(":focus").innerText(), "Undo");
  await page.keyboard.press("Tab");
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Close");
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await eventually(() => removers.count(), 3);

  await page.keyboard.press("Escape");
  await button(page, "History").click();
  await page.getByText("Event 11 of 11").waitFor();
  await button(page, "Previous event").dblclick();
  await page.getByText("Event 9 of 11").waitFor();
});

test("a double click on Rebuild does not cancel it", async (t) => {
  const page = await open(t, "/operations", { user: operator });
  const held = new Promise((resolve) => page.route("**/Rebuild", resolve));
  let cancels = 0;
  page.on("request", (request) => request.url().endsWith("/CancelRebuild") && cancels++);
  await doubleClick(page, await centre(button(page, "Rebuild cards")), () => button(page, "Cancel").waitFor());
  await (await held).continue();
  await page.getByText(/Rebuilt from/).waitFor();
  assert.equal(cancels, 0);
});

test("a copy whose answer was lost is not made again", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}?at=5`);
  const loseAnswer = async (route) => {
    await route.fetch();
    await route.abort();
  };
  await page.route("**/CopyBoard", loseAnswer, { times: 1 });
  await button(page, "Copy to a new board").click();
  await page.getByRole("alert").waitFor();
  await button(page, "Copy to a new board").press("Enter");
  await page.getByRole("heading", { name: "Launch at event 5" }).waitFor();
  assert.equal(await boardsNamed("Launch at event 5"), 1);
});

test("a board made offline shows on home at once", async (t) => {
  const page = await open(t, "/");
  await page.context().setOffline(true);
  await connection(page, "offline").waitFor();
  await button(page, "New board").click();
  await field(page, "Name").fill("Harvest");
  await button(page, "Create board").click();
  await page.getByRole("listitem").filter({ hasText: "Harvest" }).getByText("Waiting to be created").waitFor();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.context().setOffline(false);
  await page.getByRole("link", { name: "Harvest" }).waitFor();
  assert.equal(await page.locator(".tile", { hasText: "Harvest" }).count(), 1);
});

test("a card that the keyboard holds goes back after a click elsewhere", async (t) => {
  const page = await open(t, `/b/${await newBoard()}`);
  await card(page, "a").focus();
  await page.keyboard.press("Space");
  await page.keyboard.press("ArrowRight");
  await shows(page, { todo: ["b", "c"], done: ["a"] });
  await page.mouse.click(1100, 600);
  await shows(page, { todo: ["a", "b", "c"], done: [] });
});
