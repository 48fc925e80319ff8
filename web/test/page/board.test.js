import assert from "node:assert/strict";
import { test } from "node:test";
import { button, card, carry, centre, eventually, field, rename, shows, startWorld } from "../support/browser.js";

const { server, editor, operator, newBoard, open } = await startWorld();

async function press(page, ...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
  }
}

test("a drag in one window shows in another, and Ctrl-Z undoes it", async (t) => {
  const path = `/b/${await newBoard()}`;
  const [one, other] = [await open(t, path), await open(t, path, { user: operator })];
  await other.getByRole("img", { name: "editor is here" }).waitFor();

  await carry(one, card(one, "a"), await centre(one.locator('[data-column="done"]')));
  await one.mouse.up();
  await shows(other, { todo: ["b", "c"], done: ["a"] });
  const { x, y } = await centre(card(one, "b"));
  await carry(one, card(one, "c"), { x, y: y - 10 });
  await one.mouse.up();
  await shows(other, { todo: ["c", "b"], done: ["a"] });
  await carry(one, button(one, "Done"), { x, y });
  await one.mouse.up();
  await shows(other, { done: ["a"], todo: ["c", "b"] });

  await press(one, "Control+z", "Control+z", "Control+z");
  await shows(other, { todo: ["a", "b", "c"], done: [] });
  await press(one, "Control+Shift+z");
  await shows(other, { todo: ["b", "c"], done: ["a"] });
  assert.equal(new URL(one.url()).pathname, path);
});

test("a deleted card comes back by its notice, and an older edit is undone from the activity", async (t) => {
  const page = await open(t, `/b/${await newBoard()}/c/b`);
  await button(page, "Delete").click();
  await shows(page, { todo: ["a", "c"], done: [] });
  await button(page, "Undo").click();
  await shows(page, { todo: ["a", "b", "c"], done: [] });
  await button(page, "Board menu").click();
  await button(page, "Activity").click();
  await page.getByRole("listitem").filter({ hasText: "brought Card b back" }).getByLabel("Undo this").click();
  await shows(page, { todo: ["a", "c"], done: [] });
});

test("the keyboard moves cards and lists, and Escape leaves them", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}`);
  await card(page, "a").focus();
  await press(page, "ArrowDown", "Space", "ArrowRight", "Space");
  await shows(page, { todo: ["a", "c"], done: ["b"] });
  await press(page, "ArrowLeft", "Space", "ArrowDown");
  await shows(page, { todo: ["c", "a"], done: ["b"] });
  await press(page, "Escape");
  await button(page, "Move list To do").focus();
  await press(page, "Space", "ArrowRight", "Enter");
  await shows(page, { done: ["b"], todo: ["a", "c"] });
  await eventually(async () => (await server.events(boardId, "list.moved")).length, 1);
  assert.equal((await server.events(boardId, "card.moved")).length, 1);
});

test("every part of a card can be edited, and filters find it", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { createField: { fieldId: "f", name: "Hours", type: "FIELD_TYPE_NUMBER" } });
  const page = await open(t, `/b/${boardId}`, { timezoneId: "Asia/Kathmandu" });
  const type = async (opener, text, key = "Enter") => {
    await opener.click();
    await page.keyboard.insertText(text);
    await page.keyboard.press(key);
  };
  await card(page, "b").click();
  await rename(page, "Renamed");
  await page.getByText("Add a description…").click();
  await field(page, "Description").fill("A **crème** brûlée");
  await button(page, "Close").click();
  await card(page, "b").click();
  await button(page, "Save").click();
  await type(button(page, "Add a checklist"), "Steps");
  await type(button(page, "Add an item"), "First");
  await page.getByRole("checkbox", { name: "First" }).check();
  await type(button(page, "Add a link"), "example.com/menu");
  await type(page.getByText("Write a comment…"), "Looks good", "Control+Enter");
  await type(page.getByTitle("Edit: Hours"), "2.5");
  await button(page, "Labels: None").click();
  await type(button(page, "New label"), "Urgent");
  await press(page, "Escape", "Escape");
  await button(page, "Assignees: None").click();
  await page.getByRole("checkbox", { name: "editor" }).check();
  await press(page, "Escape");
  await button(page, "Due: None").click();
  await page.locator("[type=datetime-local]").fill("2020-03-01T12:00");
  await button(page, "Save").click();
  await page.getByText("editor changed the dates of this card").waitFor();

  const { card: saved } = await server.call("QueryService/GetCard", { boardId, cardId: "b" });
  assert.deepEqual(
    [saved.title, saved.description, saved.progress, saved.attachments[0].url, saved.recentComments[0].text],
    ["Renamed", "A **crème** brûlée", { done: 1, total: 1 }, "https://example.com/menu", "Looks good"],
  );
  assert.deepEqual(
    [saved.fields[0].value, saved.labels[0].name, saved.assigneeIds, saved.due],
    [{ number: 2.5 }, "Urgent", [editor.id], "2020-03-01T06:15:00Z"],
  );

  await button(page, "Close").click();
  await page.getByRole("searchbox").fill("CREME good");
  await shows(page, { todo: ["b"], done: [] });
  await button(page, "Clear").click();
  await shows(page, { todo: ["a", "b", "c"], done: [] });
  await button(page, "Filter").click();
  await page.getByLabel("No due date").check();
  await page.reload();
  await shows(page, { todo: ["a", "c"], done: [] });
});

test("a conflict shows both versions, and loses neither", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}/c/a`);
  await page.getByText("Add a description…").click();
  await field(page, "Description").fill("Mine");
  await server.submit(boardId, { editDescription: { cardId: "a", text: "Theirs" } });
  await card(page, "a").getByTitle("Has a description").waitFor();
  await button(page, "Save").click();
  await button(page, "Review").waitFor();
  await page.reload();
  await button(page, "Review").click();
  const [theirs, mine] = [page.getByLabel("Their version"), page.getByLabel("Your version")];
  assert.deepEqual([await theirs.inputValue(), await mine.inputValue()], ["Theirs", "Mine"]);
  await mine.fill("Theirs and mine");
  await button(page, "Save mine").click();
  const versions = async () =>
    (await server.events(boardId, "card.description_edited")).map(({ changes }) => changes[0].after.description.text);
  await eventually(versions, ["Theirs", "Theirs and mine"]);
  await page.getByRole("dialog", { name: "Card a" }).getByText("Theirs and mine").waitFor();
  assert.equal(await button(page, "Review").count(), 0);
});

test("a refused card is taken back, with the reason and its text", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { updateList: { listId: "todo", wipLimit: 3 } });
  const page = await open(t, `/b/${boardId}`);
  await button(page, "Add a card").first().click();
  await field(page, "Card title").fill("One too many");
  await press(page, "Enter");
  await button(page, "Review").click();
  await shows(page, { todo: ["a", "b", "c"], done: [] });
  assert.equal(await page.getByLabel("What you wrote").inputValue(), "One too many");
  await server.submit(boardId, { deleteCard: { cardId: "a" } });
  await button(page, "Try again").click();
  await eventually(async () => (await server.events(boardId, "card.created")).at(-1).card.title, "One too many");
});

test("the time slider shows each point, read-only, and has a URL", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { moveCard: { cardId: "a", listId: "done" } }, { deleteCard: { cardId: "b" } });
  const page = await open(t, `/b/${boardId}`);
  await button(page, "History").click();
  await button(page, "Previous event").click();
  await shows(page, { todo: ["b", "c"], done: ["a"] });
  await page.getByText("operator moved Card a from To do to Done").waitFor();
  assert.equal(await button(page, "Add a card").count(), 0);
  await page.getByRole("slider").fill("4");
  await page.waitForURL(/at=4$/);
  await page.reload();
  await shows(page, { todo: ["a"], done: [] });
  await button(page, "Play").click();
  await page.getByText("Event 9 of 9").waitFor();
  await button(page, "Back to now").click();
  await button(page, "Add a card").first().waitFor();
  await shows(page, { todo: ["c"], done: ["a"] });
});

test("a link to the past never shows the present in its place", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, "/");
  await page.route("**/Replay", (route) => route.abort());
  await page.goto(`${server.url}/b/${boardId}?at=4`);
  await page.getByText("The server cannot be reached.").waitFor();
  assert.equal(await card(page, "b").count(), 0);
  await page.unroute("**/Replay");
  await shows(page, { todo: ["a"], done: [] });
});

test("a request for the past that is never answered is made again", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, "/");
  await page.clock.install();
  const held = new Promise((resolve) => page.route("**/Replay", resolve, { times: 1 }));
  await page.goto(`${server.url}/b/${boardId}?at=4`);
  await held;
  await page.clock.fastForward(61_000);
  await page.getByText("The server took too long to answer.").waitFor();
  await shows(page, { todo: ["a"], done: [] });
});

test("of 5,000 cards only those in view are drawn, and a drag scrolls the list", async (t) => {
  const boardId = await newBoard();
  await server.fill(boardId, "done", 5000);
  const page = await open(t, `/b/${boardId}`);
  const scroller = page.locator('[data-column="done"] .cards');
  const { x, y, width, height } = await scroller.boundingBox();
  await carry(page, card(page, "a"), { x: x + width / 2, y: y + height - 5 });
  await card(page, "n0").waitFor({ state: "detached" });
  await page.mouse.move(x + width / 2, y + height / 2, { steps: 3 });
  await page.mouse.up();
  await eventually(
    async () => (await server.call("QueryService/GetCard", { boardId, cardId: "a" })).card.listId,
    "done",
  );
  assert.ok(Number(await card(page, "a").locator("..").getAttribute("aria-posinset")) > 10);

  await scroller.evaluate((element) => element.scrollTo(0, element.scrollHeight));
  await card(page, "n4999").waitFor();
  assert.ok((await page.locator("[data-card]").count()) < 50);
  await page.getByRole("searchbox").fill("n4321");
  await shows(page, { todo: [], done: ["n4321"] });
});

test("a newcomer joins by one invitation and accepts another, and is marked after leaving", async (t) => {
  const [first, second] = ["orchard", "meadow"];
  const card = { cardId: "c", listId: "l", title: "Pick pears" };
  for (const id of [first, second]) {
    await server.submit(
      id,
      { createBoard: { name: id } },
      { createList: { listId: "l", name: "L" } },
      { createCard: card },
    );
  }
  const host = await open(t, `/b/${first}`, { user: operator });
  await button(host, "Members").click();
  await field(host, "E-mail address").fill("newcomer@example.com");
  await button(host, "Invite").click();
  await button(host, "Make an invitation").click();
  const { hash } = new URL(await host.getByLabel("Invitation link").inputValue());
  await button(host, "Close").click();

  const newcomer = await open(t, `/${hash}`, { user: null });
  await field(newcomer, "Your name").fill("Newcomer");
  await button(newcomer, "Accept the invitation").click();
  await newcomer.getByRole("link", { name: first }).waitFor();
  const { code } = await server.call("InvitationService/CreateInvitation", {
    boardId: second,
    email: "newcomer@example.com",
  });
  await newcomer.evaluate((fragment) => location.assign(fragment), `#invitation=${code}`);
  await button(newcomer, "Accept the invitation").click();
  await newcomer.getByRole("link", { name: "Pick pears" }).waitFor();

  const userId = (await server.call("UserService/FindUser", { email: "newcomer@example.com" })).user.id;
  await server.submit(first, { addAssignee: { cardId: "c", userId } }, { removeMember: { userId } });
  await host.getByRole("img", { name: "Newcomer (has left)" }).waitFor();
});

test("a German browser reads numbers its own way, and finds labels, items and boards", async (t) => {
  const user = await server.newUser("reader");
  const [boardId, other] = [await server.newBoard(user), await server.newBoard(user)];
  await server.submit(
    other,
    { updateBoard: { name: "Sprint 10" } },
    { updateList: { listId: "todo", archived: true } },
  );
  await server.submit(
    boardId,
    { updateBoard: { name: "Sprint 2" } },
    { createField: { fieldId: "cost", name: "Cost", type: "FIELD_TYPE_NUMBER" } },
    { createLabel: { labelId: "city", name: "Łódź" } },
    { addCardLabel: { cardId: "b", labelId: "city" } },
    { addAssignee: { cardId: "c", userId: user.id } },
    { addChecklist: { cardId: "a", checklistId: "k", name: "Steps" } },
    { addItem: { cardId: "a", checklistId: "k", text: "Call Ann", assigneeId: user.id, due: "2020-01-01T12:00:00Z" } },
  );
  const home = await open(t, "/", { user });
  const texts = (selector) => () => home.locator(selector).allTextContents();
  await eventually(texts(".tile strong"), ["Sprint 2", "Sprint 10"]);
  await home.getByRole("link", { name: /Sprint 10.*0 cards/ }).waitFor();
  await eventually(texts(".rows .title"), ["Card a", "Card c"]);
  await home.getByText("Call Ann").waitFor();

  const page = await open(t, `/b/${boardId}?q=lodz`, { user, locale: "de-DE" });
  await shows(page, { todo: ["b"], done: [] });
  await card(page, "b").click();
  await page.getByTitle("Edit: Cost").click();
  await field(page, "Cost").fill("1.000");
  await page.keyboard.press("Enter");
  const stored = async () => (await server.events(boardId, "card.field_set")).map(({ changes }) => changes[0].after);
  await eventually(async () => (await stored()).map(({ fieldValue }) => fieldValue.number), [1000]);
  assert.equal(await page.getByTitle("Edit: Cost").textContent(), "1.000");
});
