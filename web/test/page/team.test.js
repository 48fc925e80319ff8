// Mentions and the inbox, workspaces and tokens, imports, and moves between boards.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { button, card, eventually, field, shows, startWorld } from "../support/browser.js";
import { longName, looksRight } from "../support/look.js";

const { server, editor, operator, newBoard, open } = await startWorld();
const link = (page, name) => page.getByRole("link", { name });
const choose = (page, name, label) => page.getByRole("combobox", { name, exact: true }).selectOption({ label });
const confirm = (page, question, verb) => button(page.getByRole("dialog", { name: question }), verb).click();

async function newUser(name, email) {
  const { user, token } = await server.call("UserService/CreateUser", { name, email });
  return { ...user, token };
}

test("a mention is completed and shown as a name, and the inbox tells of it and of a watched card", async (t) => {
  const name = `Zoë ${longName}`;
  const [first, second] = [await newUser(name, "zoe1@example.com"), await newUser(name, "zoe2@example.com")];
  const boardId = await server.newBoard(editor, first, second);
  await server.submit(boardId, { updateBoard: { name: longName } }, { updateCard: { cardId: "a", title: longName } });
  const page = await open(t, `/b/${boardId}/c/a`);
  await button(page, "Write a comment…").click();
  await field(page, "Comment").fill("Ask @zoe");
  await page.getByRole("option", { name }).nth(1).waitFor();
  await looksRight(page, "mentions");
  await page.keyboard.press("Escape");
  await page.getByRole("listbox").waitFor({ state: "detached" });
  await page.keyboard.press("Backspace");
  await page.getByRole("option", { name }).first().dblclick();
  await page.keyboard.type("@z");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Control+Home");
  await page.keyboard.insertText("Now: ");
  assert.equal(await field(page, "Comment").inputValue(), `Now: Ask @${name} @${name} `);
  await page.keyboard.press("Control+Enter");
  const comments = async () => (await server.events(boardId, "comment.added")).map(({ changes }) => changes[0].after);
  await eventually(async () => (await comments()).length, 1);
  const [, ...mentioned] = /^Now: Ask <@(.+)> <@(.+)>\s*$/.exec((await comments())[0].comment.text);
  assert.deepEqual(mentioned.sort(), [first.id, second.id].sort());
  assert.deepEqual(await page.locator(".comment .mention").allInnerTexts(), [`@${name}`, `@${name}`]);

  await page.getByRole("checkbox", { name: "Watch" }).check();
  await page.getByText("You now watch this card.").waitFor();
  await button(page, "Close").click();
  await server.submit(boardId, { moveCard: { cardId: "a", listId: "done" } }, { deleteCard: { cardId: "c" } });
  await server.submit(boardId, { addComment: { cardId: "b", text: `Over to <@${editor.id}>` } });
  await server.submit(boardId, { editDescription: { cardId: "b", text: `Write \`<@${editor.id}>\`` } });
  await link(page, "Inbox: 2 unread").click();
  await link(page, `moved ${longName}`).waitFor();
  await looksRight(page, "inbox");
  await link(page, /mentioned you on Card b Over to @editor/).click();
  await page.getByRole("dialog").getByText("Over to @editor").waitFor();
  await page.getByText(`Write <@${editor.id}>`).waitFor();
  await button(page, "Close").click();
  await link(page, "Inbox: 1 unread").click();
  await link(page, "mentioned you").waitFor();
  await button(page, "Mark unread").press("Enter");
  await link(page, "Inbox: 2 unread").waitFor();
  await button(page, "Unread").press("Enter");
  await eventually(() => button(page, "Mark read").count(), 2);
  await button(page, "Mark read").first().press("Enter");
  await eventually(() => button(page, "Mark read").count(), 1);
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Mark read");
  await button(page, "Mark all read").click();
  assert.equal(await page.locator(":focus").innerText(), "Unread");
  await page.locator(".unread-count").waitFor({ state: "detached" });
});

test("a workspace gets members, invitations and a board, and a token reaches only that", async (t) => {
  const [owner, colleague] = [await server.newUser("owner"), await newUser(longName, "colleague@example.com")];
  const call = (method, body) => server.call(method, body, owner.token);
  await call("BoardService/Submit", { boardId: "plans", commands: [{ createBoard: { name: longName } }] });
  const outside = await server.newBoard(owner);
  const page = await open(t, "/workspaces", { user: owner });
  await field(page, "Name of a new workspace").fill(longName);
  await button(page, "Create").dblclick();
  await field(page, "E-mail address").fill(colleague.email);
  await button(page, "Invite").click();
  await choose(page, `Role of ${longName}`, "Viewer");
  const workspacesOf = async ({ token }) => (await server.call("QueryService/ListWorkspaces", {}, token)).workspaces;
  await eventually(async () => (await workspacesOf(colleague))?.map(({ role }) => role), ["ROLE_VIEWER"]);
  assert.equal((await workspacesOf(owner)).length, 1);
  await field(page, "Name").fill("Mine");
  await call("WorkspaceService/SubmitWorkspace", {
    workspaceId: page.url().split("/").at(-1),
    commands: [{ renameWorkspace: { name: `${longName}s` } }],
  });

  const email = `${"newcomer".repeat(7)}@example.com`;
  await field(page, "E-mail address").fill(email);
  await button(page, "Invite").click();
  await button(page, "Make an invitation").press("Enter");
  const [, code] = (await field(page, "Invitation link").inputValue()).split("#invitation=");
  await page.getByText("Open invitations").waitFor();
  await looksRight(page, "workspace");
  await button(page, `Revoke the invitation of ${email}`).click();
  await confirm(page, "Revoke this invitation?", "Revoke");
  await field(page, "Invitation link").waitFor({ state: "detached" });
  await assert.rejects(call("InvitationService/AcceptInvitation", { code }));
  await page.getByText("Someone has renamed the workspace").waitFor();

  await page.goto(`${server.url}/b/plans`);
  await button(page, "Board menu").click();
  await button(page, "Settings").click();
  await choose(page, "Workspace", `${longName}s`);
  await button(page, "Move the board").click();
  await page.getByLabel("Share with its workspace").waitFor();
  await button(page, "Close").click();

  await button(page, "Account").click();
  await button(page, "Tokens").click();
  await field(page, "What it is for").fill(longName);
  await choose(page, "It reaches", `The workspace ${longName}s`);
  await page.getByLabel("It may only read").check();
  await button(page, "Make the token").dblclick();
  const token = await field(page, "Token").inputValue();
  await page.getByText("Only reads").waitFor();
  await looksRight(page, "tokens");
  const read = (boardId) => server.call("ReplayService/GetBoard", { boardId }, token);
  await read("plans");
  await assert.rejects(read(outside));
  await button(page, `Revoke: ${longName}`).click();
  await confirm(page, "Revoke", "Revoke");
  await page.getByText("Only reads").waitFor({ state: "detached" });
  await assert.rejects(read("plans"));
});

test("several exports are imported with their people, and a failure outlasts the dialog", async (t) => {
  const garden = JSON.parse(
    await readFile(new URL("../../../internal/formats/trello/testdata/garden.json", import.meta.url)),
  );
  const decorated = garden.cards.map((each) => ({ ...each, stickers: [{}] }));
  const files = {
    "garden.json": JSON.stringify(garden),
    [`${longName}.json`]: JSON.stringify({ ...garden, name: longName, cards: decorated }),
    "notes.json": "{}",
  };
  const [gardener, neighbour] = [await server.newUser("gardener"), await server.newUser("neighbour")];
  await server.call("WorkspaceService/SubmitWorkspace", {
    commands: [
      { createWorkspace: { name: "Allotments" } },
      { setMember: { userId: neighbour.id, role: "ROLE_VIEWER" } },
    ],
  });
  const page = await open(t, "/", { user: operator });
  await page.evaluate((texts) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(texts)) {
      dataTransfer.items.add(new File([text], name));
    }
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
  }, files);
  await page.getByRole("alert").getByText(/JSON/).waitFor();
  await page.getByLabel("First Gardener").fill(gardener.email);
  assert.equal(await button(page, "Try again").count(), 0);
  await choose(page, "Workspace", "Allotments");
  await page.getByLabel("Share with everyone in the workspace").check();
  await looksRight(page, "import");
  await button(page, "Close").click();
  await page.getByText("1 export could not be imported. 2 exports not started.").waitFor();
  await button(page, "Show imports").click();
  await button(page, "Import 2 boards").dblclick();
  await page
    .getByText(/no place for were left out.*stickers/)
    .last()
    .waitFor();
  await link(page, "Open the board").nth(1).waitFor();
  await looksRight(page, "imported");
  for (const { token } of [gardener, neighbour]) {
    const boards = async () => (await server.call("QueryService/ListBoards", {}, token)).boards;
    await eventually(async () => (await boards())?.map(({ name }) => name), [garden.name, longName]);
  }
  await button(page, "Close").click();
  await page.getByText("1 export could not be imported.").waitFor();
});

test("a card is moved to another board, and Undo brings it back", async (t) => {
  const [from, to] = [await newBoard(), await newBoard()];
  await server.submit(to, { updateBoard: { name: `To ${longName}` } });
  await server.submit(from, { createCard: { cardId: "far", listId: "done", title: "Traveller" } });
  const page = await open(t, `/b/${from}/c/far`);
  await button(page, "Move to another board").click();
  const dialog = page.getByRole("dialog", { name: "Move to another board" });
  await choose(dialog, "Board", `To ${longName}`);
  await choose(dialog, "List", "Done");
  await looksRight(page, "move");
  await button(page, "Move the card").dblclick();
  await card(page, "far").waitFor({ state: "detached" });
  await eventually(async () => (await server.events(to, "card.moved_in")).map(({ card }) => card.listId), ["done"]);
  await button(page, "Undo").click();
  await shows(page, { todo: ["a", "b", "c"], done: ["far"] });
});
