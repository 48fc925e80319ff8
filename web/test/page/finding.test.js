// Things that could not be found or read, and all-day dates.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, card, eventually, field, shows, startWorld } from "../support/browser.js";
import { longName } from "../support/look.js";

const { server, editor, newBoard, open } = await startWorld();
const phone = { viewport: { width: 390, height: 800 } };
const inDays = (days) => new Date(Date.now() + days * 86_400_000);
const notice = (page, text) => page.locator(".notice").filter({ hasText: text });
const saved = async (boardId, cardId) => (await server.call("QueryService/GetCard", { boardId, cardId })).card;

async function openPanel(page, name) {
  await button(page, "Board menu").click();
  await button(page, name).click();
}

test("a card that is out of sight says where it is", async (t) => {
  const boardId = await newBoard();
  await server.submit(
    boardId,
    { createList: { listId: "old", name: "Old" } },
    { createCard: { cardId: "q", listId: "old", title: "Quince" } },
    { updateCard: { cardId: "q", archived: true } },
    { updateList: { listId: "old", archived: true } },
    { createLabel: { labelId: "l", name: "Urgent" } },
    { addCardLabel: { cardId: "a", labelId: "l" } },
    { deleteLabel: { labelId: "l" } },
    { updateCard: { cardId: "a", due: inDays(-400) } },
    { updateCard: { cardId: "b", due: inDays(3) } },
    { updateCard: { cardId: "c", due: inDays(9) } },
  );
  const page = await open(t, "/search?q=quince");
  await page.getByText("1 left out").waitFor();
  await page.getByLabel("Include archived cards").check();
  await page.getByRole("link", { name: /Quince.*Archived/ }).click();
  await page.getByText("Its list is archived").waitFor();
  await button(page, "Close").click();

  await page.getByRole("searchbox").fill("quince");
  await button(page, "1 more card in the archive").click();
  await button(page, "Restore").last().click();
  await button(notice(page, "“Quince” is in the archived list “Old”"), "Restore the list").click();
  await shows(page, { todo: [], done: [], old: ["q"] });

  await page.goto(`${server.url}/b/${boardId}?label=l`);
  await button(page, "Filter · 1").click();
  await page.getByLabel("Urgent (deleted)").uncheck();
  await page.getByLabel("Due within a week").check();
  await shows(page, { todo: ["b"], done: [], old: [] });
  await page.keyboard.press("Escape");
  await button(page, "Add a card").first().click();
  await field(page, "Card title").fill("Pear");
  await page.keyboard.press("Enter");
  await button(notice(page, "The filter hides “Pear”"), "Clear the filter").click();
  await page.getByRole("link", { name: "Pear" }).waitFor();
  await notice(page, "The filter hides").waitFor({ state: "detached" });

  await button(page, "Menu of list Old").click();
  await page.getByText("Only an empty list can be deleted. This one holds 1 card.").waitFor();
  assert.ok(await button(page, "Delete the list").isDisabled());
  await page.keyboard.press("Escape");
  await openPanel(page, "Activity");
  await page.getByText("put the label Urgent (deleted) on Card a").waitFor();
});

test("reports keep today, name every list, and can be read on a phone", async (t) => {
  const boardId = "reports";
  const ids = Array.from({ length: 19 }, (_, index) => `l${index}`);
  await server.submit(
    boardId,
    { createBoard: { name: "Wide", timeZone: "Pacific/Kiritimati" } },
    { setMember: { userId: editor.id, role: "ROLE_EDITOR" } },
    ...["Gone", "Lost"].flatMap((name) => [
      { createList: { listId: name, name } },
      { createCard: { cardId: name, listId: name, title: name } },
      { deleteCard: { cardId: name } },
      { deleteList: { listId: name } },
    ]),
    { createList: { listId: "done", name: "Done" } },
    { updateList: { listId: "done", archived: true } },
    ...ids.flatMap((listId) => [
      { createList: { listId, name: `${listId} ${longName}` } },
      { createCard: { listId, title: "Task" } },
    ]),
  );
  // These zones are 25 hours apart, so the day always goes back.
  await server.submit(boardId, { updateBoard: { timeZone: "Pacific/Pago_Pago" } });
  const { total } = await server.call("QueryService/CountEvents", { boardId, minPosition: "now" });
  const page = await open(t, `/b/${boardId}/reports?done=done`, phone);
  await page.getByRole("img", { name: `Activity over time: ${total} events` }).waitFor();
  assert.equal(await page.getByLabel("A card is finished").locator(":checked").textContent(), "In Done (archived)");
  const lists = page.getByRole("combobox", { name: "List", exact: true }).getByRole("option", { name: "(deleted)" });
  await eventually(() => lists.allTextContents(), ["Gone (deleted)", "Lost (deleted)"]);

  const flow = page.locator(".report").filter({ hasText: "Cumulative flow" });
  const inView = (all) =>
    all.filter((each) => each.offsetWidth > 0 && each.getBoundingClientRect().right <= innerWidth).length;
  const swatches = flow.locator(".legend .swatch");
  await eventually(() => swatches.evaluateAll(inView), 19);
  const colors = await swatches.evaluateAll((all) => all.map((each) => getComputedStyle(each).backgroundColor));
  assert.equal(new Set(colors).size, 19);
  const { width } = await flow.getByRole("img").boundingBox();
  await flow.getByRole("img").hover({ position: { x: width - 40, y: 150 } });
  await eventually(() => flow.getByRole("tooltip").locator(".numbers").evaluateAll(inView), 19);
});

test("fields, Markdown, the slider and the invitation can be read, and choices changed", async (t) => {
  const boardId = await newBoard();
  const options = ["Small", "Large"].map((name) => ({ id: name, name }));
  const row = (text) => `|${` ${text} |`.repeat(14)}\n`;
  await server.submit(
    boardId,
    { setMember: { userId: editor.id, role: "ROLE_ADMIN" } },
    { createField: { fieldId: "size", name: "Size", type: "FIELD_TYPE_CHOICE", options } },
    { createField: { fieldId: "note", name: longName, type: "FIELD_TYPE_TEXT" } },
    { setFieldValue: { cardId: "a", fieldId: "size", value: { optionId: "Small" } } },
    { editDescription: { cardId: "a", text: `- one\n  two\n\n${row("Heading")}${row("-")}${row("Cell")}` } },
    { addChecklist: { cardId: "a", name: "Steps" } },
    { updateCard: { cardId: "b", title: longName } },
  );
  const page = await open(t, `/b/${boardId}/c/a`);
  const [table, side] = [await page.locator(".table").boundingBox(), await page.locator(".side").boundingBox()];
  assert.ok(table.x + table.width <= side.x);
  assert.equal(await page.locator(".markdown li").innerText(), "one\ntwo");
  await button(page, "Delete checklist Steps").click();
  await button(notice(page, "The checklist is deleted"), "Undo").click();
  await button(page, "Delete checklist Steps").waitFor();
  await button(page, "Close").click();

  await page.setViewportSize(phone.viewport);
  await openPanel(page, "Settings");
  const lines = (locator) => locator.evaluate((each) => Math.round(each.offsetHeight / 20));
  assert.equal(await lines(page.locator("span").getByText("Text", { exact: true })), 1);
  await button(page, "Small").click();
  await field(page, "Option name").fill("Tiny");
  await page.keyboard.press("Enter");
  await button(page, "Remove option Large").click();
  await eventually(async () => (await server.events(boardId, "field.updated")).length, 2);
  const { changes } = (await server.events(boardId, "field.updated"))[1];
  assert.deepEqual(changes[0].after.field.options, [{ id: "Small", name: "Tiny" }]);
  await button(page, "Close").click();
  await card(page, "a").getByText("Size: Tiny").waitFor();

  await button(page, "Members").click();
  assert.ok((await field(page, "E-mail address").boundingBox()).width > 200);
  const [renamed] = await server.events(boardId, "card.updated");
  await page.goto(`${server.url}/b/${boardId}?at=${renamed.seq}`);
  assert.ok((await lines(page.locator(".sentence").filter({ hasText: "renamed Card b to Quarterly" }))) > 1);
});

test("messages have no ids, codes, statuses or ISO times", async (t) => {
  const boardId = await newBoard();
  await server.submit(
    boardId,
    { updateList: { listId: "done", name: 'Say "ROLE_X"', wipLimit: 1 } },
    { moveCard: { cardId: "c", listId: "done" } },
  );
  const page = await open(t, `/b/${boardId}/c/a`);
  await page.getByLabel("List", { exact: true }).selectOption("done");
  await button(notice(page, 'The list “Say "ROLE_X"” has reached its work-in-progress limit'), "Dismiss").click();

  const refuse = (message) => (route) => route.fulfill({ status: 403, json: { code: "permission_denied", message } });
  const cases = [
    [(route) => route.abort(), "The server cannot be reached."],
    [(route) => route.fulfill({ status: 502 }), "The server cannot be reached."],
    [
      (route) => route.fulfill({ status: 413 }),
      "A proxy refused the request for the size of its body; send less, or have the proxy's limit raised.",
    ],
    [refuse("this needs ROLE_EDITOR"), "This needs the role Editor."],
    [refuse(`user "${editor.id}" is not on card "b"`), "The user “editor” is not on the card “Card b”."],
    [refuse('there is no user with the id "usr_x"; ids start with usr_'), "There is no such user."],
    [refuse('label "k2j4h5g6f7d8s9a0" went at 2030-03-01T12:00:00Z'), "The label went at Mar 1, 2030."],
  ];
  for (const [answer, expected] of cases) {
    await page.route("**/ListActivity", answer);
    await server.submit(boardId, { addComment: { cardId: "a", text: "Look again" } });
    await eventually(async () => (await page.getByRole("alert").innerText()).replace(/, \d+:\d\d\s.M/, ""), expected);
  }
});

test("an all-day date is the same day in every zone", async (t) => {
  const boardId = await newBoard();
  await server.submit(
    boardId,
    { updateBoard: { timeZone: "Europe/Berlin" } },
    { addAssignee: { cardId: "a", userId: editor.id } },
  );
  const west = await open(t, `/b/${boardId}/c/a`, { timezoneId: "Pacific/Pago_Pago" });
  await button(west, "Due: None").click();
  await west.getByLabel("All day").check();
  await west.locator("[type=date]").fill("2040-03-01");
  await button(west, "Save").click();
  await west.getByText("changed the dates of this card: due Mar 1, 2040").waitFor();
  await server.submit(boardId, { updateCard: { cardId: "a", startDay: "2040-02-25" } });
  await card(west, "a").getByTitle("Starts Feb 25, 2040", { exact: true }).waitFor({ state: "attached" });

  await button(west, "Due: Mar 1, 2040").click();
  await west.locator("[type=date]").fill("2040-03-02");
  await server.submit(boardId, { updateCard: { cardId: "a", dueDay: "2040-03-03" } });
  await button(west, "Due: Mar 3, 2040").waitFor();
  await button(west, "Save").click();
  await button(west, "Review").click();
  assert.equal(await west.getByLabel("Their version").inputValue(), "Mar 3, 2040");
  await button(west, "Save mine").click();
  await eventually(async () => (await saved(boardId, "a")).dueDay, "2040-03-02");

  const east = await open(t, "/", { timezoneId: "Pacific/Kiritimati" });
  await east.getByTitle("Due Mar 2, 2040", { exact: true }).click();
  await button(east, "Start: Feb 25, 2040").waitFor();
  await east.goto(`${server.url}/b/${boardId}?due=overdue`);
  await east.clock.setFixedTime(new Date("2040-03-02T22:59:00Z"));
  await server.submit(boardId, { updateCard: { cardId: "b", dueDay: "2040-03-01" } });
  await shows(east, { todo: ["b"], done: [] });
  await east.clock.setFixedTime(new Date("2040-03-02T23:01:00Z"));
  await shows(east, { todo: ["a", "b"], done: [] });
  await card(east, "a").getByTitle("Overdue since Mar 2, 2040", { exact: true }).waitFor();
});
