// Nothing that a user typed or saved is lost without their say.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, card, connection, eventually, field, rename, shows, startWorld } from "../support/browser.js";

const { server, editor, newBoard, open } = await startWorld();
const saved = async (boardId) =>
  (await server.call("QueryService/GetCard", { boardId, cardId: "a", minPosition: "now" })).card;
const plan = (day, thing, budget) => `We meet on ${day}. Bring the ${thing}. The budget is ${budget} euros.`;
const describe = (boardId, text) => server.submit(boardId, { editDescription: { cardId: "a", text } });

async function write(page, text) {
  await button(page, "Edit description").click();
  await field(page, "Description").fill(text);
  await button(page, "Save").click();
}

/** Lets `edit` change the card offline, while a colleague does `meanwhile`. Waits for every edit's answer. */
async function whileOffline(page, edit, meanwhile) {
  await page.context().setOffline(true);
  await connection(page, "offline").waitFor({ state: "attached" });
  await edit();
  await meanwhile();
  await page.context().setOffline(false);
  await page.locator('.connection[data-state="live"][data-waiting="0"]').waitFor({ state: "attached" });
}

test("only the clashing words are in dispute, a hand merge survives Escape, and Ctrl-Z undoes the choice", async (t) => {
  const boardId = await newBoard();
  await describe(boardId, plan("Tuesday", "plan", 200));
  const page = await open(t, `/b/${boardId}/c/a`);
  await rename(page, "Meeting");
  await button(page, "Edit description").click();
  await field(page, "Description").fill(plan("Sunday", "slides", 200));
  await describe(boardId, plan("Friday", "plan", 999));
  await button(page, "Save").click();
  await button(page, "Review").click();
  assert.deepEqual(await page.locator("mark").allInnerTexts(), ["Friday", "Sunday"]);
  const mine = page.getByLabel("Your version");
  assert.equal(await mine.inputValue(), plan("Sunday", "slides", 999));
  await mine.fill(plan("Saturday", "slides", 999));
  await page.keyboard.press("Escape");
  await button(page, "Review").click();
  await button(page, "Save mine").click();
  await eventually(async () => (await saved(boardId)).description, plan("Saturday", "slides", 999));

  await page.keyboard.press("Control+z");
  await page.getByText("Undone: editing the description on “Meeting”.").waitFor();
  await eventually(async () => (await saved(boardId)).description, plan("Friday", "plan", 999));
  assert.equal((await saved(boardId)).title, "Meeting");
});

test("several offline edits of one thing are one decision, and Keep theirs keeps what did not clash", async (t) => {
  const boardId = await newBoard();
  await describe(boardId, plan("Tuesday", "plan", 200));
  const page = await open(t, `/b/${boardId}/c/a`);
  const edit = async () => {
    await rename(page, "First");
    await rename(page, "Second");
    await page.keyboard.press("Control+z");
    await page.keyboard.press("Control+Shift+z");
    await rename(page, "Undone");
    await page.keyboard.press("Control+z");
    await write(page, plan("Monday", "slides", 200));
    await write(page, plan("Sunday", "slides", 200));
  };
  await whileOffline(page, edit, async () => {
    await server.submit(boardId, { updateCard: { cardId: "a", title: "Theirs" } });
    await describe(boardId, plan("Friday", "plan", 999));
  });
  await page.getByText("(1 more)").waitFor();
  await button(page, "Review").click();
  assert.equal(await page.getByLabel("Your version").inputValue(), "Second");
  await button(page, "Save mine").click();
  await eventually(async () => (await saved(boardId)).title, "Second");
  await button(page, "Review").click();
  await button(page, "Keep theirs").click();
  await eventually(async () => (await saved(boardId)).description, plan("Friday", "slides", 999));
  await button(page, "Review").waitFor({ state: "detached" });
});

test("a clash about a custom field names its values, and Save mine keeps a colleague's options", async (t) => {
  const boardId = await newBoard();
  const named = (...names) => names.map((name) => ({ id: `id-${name}`, name }));
  const createField = { fieldId: "f", name: "Size", type: "FIELD_TYPE_CHOICE", options: named("Small", "Large") };
  await server.submit(boardId, { createField });
  const page = await open(t, `/b/${boardId}/c/a`);
  const edit = async () => {
    await page.getByLabel("Size").selectOption("Small");
    await page.keyboard.press("Escape");
    await button(page, "Board menu").click();
    await button(page, "Settings").click();
    await button(page, "Add an option").click();
    await page.keyboard.type("XL\nXXL\n");
  };
  await whileOffline(page, edit, () =>
    server.submit(
      boardId,
      { updateField: { fieldId: "f", options: { options: named("Large", "Huge") } } },
      { setFieldValue: { cardId: "a", fieldId: "f", value: { optionId: "id-Huge" } } },
    ),
  );
  const versions = () => page.locator(".versions textarea").evaluateAll((all) => all.map(({ value }) => value));
  await page.getByText("(1 more)").waitFor();
  await button(page, "Review").click();
  await page.getByText("Someone changed the field “Size”").waitFor();
  await eventually(versions, ["Huge", "A deleted option"]);
  await button(page, "Keep theirs").press("Enter");
  await button(page, "Review").click();
  await eventually(versions, ["Large, Huge", "Large, XL, XXL, Huge"]);
  await button(page, "Save mine").click();
  await eventually(() => page.getByTitle("Edit: Option name").allInnerTexts(), ["Large", "XL", "XXL", "Huge"]);
});

test("an undo shows at once offline, and says what it undid", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}`);
  const titles = () => page.locator('[data-column="done"] .title').allInnerTexts();
  const add = async (title) => {
    await field(page, "Card title").fill(title);
    await page.keyboard.press("Enter");
  };
  await button(page, "Add a card").last().click();
  await add("One");
  await add("Two");
  await eventually(async () => (await server.events(boardId, "card.created")).length, 5);
  const edit = async () => {
    await add("Three");
    await page.keyboard.press("Escape");
    await page.keyboard.press("Control+z");
    await page.getByText("Undone: adding the card “Three”. Not saved yet.").waitFor();
    await eventually(titles, ["One", "Two"]);
    await page.keyboard.press("Control+z");
    await eventually(titles, ["One"]);
    await page.keyboard.press("Control+Shift+z");
    await eventually(titles, ["One", "Two"]);
  };
  await whileOffline(page, edit, () => {});
  assert.equal((await server.events(boardId, "card.deleted")).length, 2);
  await eventually(titles, ["One", "Two"]);
});

test("typed text survives Back, a click outside, the card's deletion and a lower role", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}`);
  const kept = (text) => page.locator(".notice").getByText(text).waitFor();
  await card(page, "a").click();
  await page.getByTitle("Edit: Title").click();
  await field(page, "Title").fill("Half a title");
  await page.goBack();
  await kept("Half a title");
  await card(page, "a").click();
  assert.equal(await field(page, "Title").inputValue(), "Half a title");

  await button(page, "Add a checklist").click();
  await field(page, "Checklist name").fill("Steps");
  await page.mouse.click(5, 400);
  await kept("Steps");
  await card(page, "b").click();
  await page.getByText("Write a comment…").click();
  await field(page, "Comment").fill("A long thought");
  await server.submit(boardId, { deleteCard: { cardId: "b" } });
  await kept("A long thought");

  await button(page, "Close").click();
  await button(page, "Add a card").first().click();
  await field(page, "Card title").fill("Not mine to add");
  await server.submit(boardId, { setMember: { userId: editor.id, role: "ROLE_VIEWER" } });
  await kept("Not mine to add");
  await page.reload();
  await shows(page, { todo: ["a", "c"], done: [] });
  await button(page, "Show").click();
  const texts = () => page.getByLabel("What you wrote").evaluateAll((all) => all.map(({ value }) => value));
  await eventually(texts, ["Half a title", "Steps", "A long thought", "Not mine to add"]);
  await button(page, "Discard").first().click();
  await eventually(texts, ["Steps", "A long thought", "Not mine to add"]);
});

test("an open date picker does not overwrite a newer date, and text that is no number stays", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { createField: { fieldId: "f", name: "Hours", type: "FIELD_TYPE_NUMBER" } });
  const page = await open(t, `/b/${boardId}/c/a`);
  await button(page, "Due: None").click();
  await page.locator("[type=datetime-local]").fill("2031-03-01T12:00");
  await server.submit(boardId, { updateCard: { cardId: "a", due: "2032-06-15T12:00:00Z" } });
  await page.getByRole("button", { name: /^Due: .*2032/ }).waitFor();
  await button(page, "Save").click();
  await button(page, "Review").click();
  assert.match(await page.getByLabel("Their version").inputValue(), /Jun 1\d, 2032/);
  await button(page, "Keep theirs").click();
  assert.equal((await saved(boardId)).due, "2032-06-15T12:00:00Z");

  await page.getByTitle("Edit: Hours").click();
  await field(page, "Hours").fill("12 or so");
  await page.keyboard.press("Enter");
  await page.getByText("is not a number").waitFor();
  assert.equal(await field(page, "Hours").inputValue(), "12 or so");
});
