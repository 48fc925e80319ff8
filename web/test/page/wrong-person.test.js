// Access and text reach only the person whom they are meant for.

import assert from "node:assert/strict";
import { test } from "node:test";
import { create, toBinary } from "@bufbuild/protobuf";
import { GetCallerResponseSchema } from "../../lib/api.js";
import { button, card, connection, eventually, field, rename, startWorld } from "../support/browser.js";

const { server, editor, operator, newBoard, open } = await startWorld();

/** Returns the text that the browser has stored for a user, by key. */
const stored = (page, { id }) =>
  page.evaluate(async (name) => {
    const result = (request) =>
      new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const database = await result(indexedDB.open(name));
    const store = database.transaction("values").objectStore("values");
    const [keys, values] = await Promise.all([result(store.getAllKeys()), result(store.getAll())]);
    database.close();
    return Object.fromEntries(keys.map((key, at) => [key, new TextDecoder().decode(values[at])]));
  }, `boardlog ${id}`);
const storedKeys = async (page, user) => Object.keys(await stored(page, user));

test("an operator gives a member a link in the member's name, as the sign-in screen advises", async (t) => {
  const host = await open(t, `/b/${await newBoard()}`, { user: operator });
  await button(host, "Members").click();
  await button(host, "Make a login link for editor").click();
  await host.getByText(/signs in as editor.*once, within 15 minutes/).waitFor();
  const link = await field(host, "Login link").inputValue();

  const member = await open(t, "/", { user: null });
  assert.equal(await member.locator("pre").innerText(), "boardlog user login-link YOUR_EMAIL");
  await member.goto(link);
  await button(member, "Account").click();
  await member.getByText("editor@example.com").waitFor();

  await host.goto(`${server.url}/${new URL(link).hash}`);
  await host.getByText("You are still signed in as operator.").waitFor();
});

test("an invitation takes the address and the role as they were corrected", async (t) => {
  const boardId = await server.newBoard(editor, await server.newUser("zed"), await server.newUser("abe"));
  const page = await open(t, `/b/${boardId}`, { user: operator });
  await button(page, "Members").click();
  await eventually(() => page.locator(".member bdi").allInnerTexts(), ["abe", "editor", "operator", "zed"]);
  await page.getByLabel("Role", { exact: true }).selectOption("Admin");
  await field(page, "E-mail address").fill("typo@example.com");
  await button(page, "Invite").click();
  await button(page, "Make an invitation").waitFor();
  await field(page, "E-mail address").fill("right@example.com");
  await page.getByLabel("Role", { exact: true }).selectOption("Viewer");
  await button(page, "Make an invitation").click();
  await page.getByText("It makes right@example.com a member, with the role Viewer.").waitFor();
  const { invitations } = await server.call("InvitationService/ListInvitations", { boardId });
  assert.deepEqual(
    invitations.map(({ email, role }) => [email, role]),
    [["right@example.com", "ROLE_VIEWER"]],
  );

  const isolated = toBinary(GetCallerResponseSchema, create(GetCallerResponseSchema, { isolatedWorkspaces: true }));
  await page.route("**/GetCaller", (route) =>
    route.fulfill({ contentType: "application/proto", body: Buffer.from(isolated) }),
  );
  await page.keyboard.press("Escape");
  await button(page, "Members").press("Enter");
  await field(page, "E-mail address").fill("outsider@example.com");
  await page.keyboard.press("Enter");
  await page.getByText("An admin of the workspace can invite them").waitFor();
  assert.equal(await button(page, "Make an invitation").count(), 0);

  await server.submit(boardId, { setMember: { userId: editor.id, role: "ROLE_ADMIN" } });
  await button(page, "Leave the board").click();
  await button(page.getByRole("dialog", { name: "Leave this board?" }), "Leave").press("Enter");
  await eventually(() => page.locator(".member bdi").allInnerTexts(), ["abe", "editor", "zed"]);
});

test("a board leaves the device of a member who is removed while on another screen", async (t) => {
  const [boardId, otherId] = [await newBoard(), await newBoard()];
  const page = await open(t, `/b/${boardId}`);
  const goTo = async (id) => {
    await page.getByRole("link", { name: "your boards" }).click();
    await page.locator(`.tile[href$="/${id}"]`).click();
    await card(page, "a").waitFor();
  };
  await goTo(otherId);
  await eventually(() => storedKeys(page, editor), [`boards/${boardId}`, `boards/${otherId}`].sort());
  await server.submit(boardId, { removeMember: { userId: editor.id } });
  await eventually(() => storedKeys(page, editor), [`boards/${otherId}`]);

  await page.context().setOffline(true);
  await page.evaluate(() => history.go(-2));
  await page.getByText("This board is not on this device yet").waitFor();
});

test("redacted text leaves an open view of the past, the notice of an undo, and a clash", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { updateCard: { cardId: "a", title: "swordfish" } });
  const page = await open(t, `/b/${boardId}/c/a`);
  await page.getByRole("checkbox", { name: "Complete" }).check();
  await page.getByRole("listitem").filter({ hasText: "completed" }).getByLabel("Show as it was then").click();
  await page.locator(".sentence").getByText("swordfish").waitFor();
  await page.getByRole("listitem").getByText("swordfish").waitFor();
  await server.submit(boardId, { redact: { key: "cards/a" } });
  await page.getByRole("dialog", { name: "Untitled" }).getByText("added this card").waitFor();
  await eventually(() => page.getByText("swordfish").count(), 0);

  await page.getByRole("link", { name: "Back to now" }).click();
  await button(page, "Delete").waitFor();
  await page.keyboard.press("Control+z");
  await page.getByText("Undone: an earlier edit.").waitFor();

  await server.submit(boardId, { updateCard: { cardId: "a", title: "old swordfish" } });
  await page.getByTitle("Edit: Title").getByText("old swordfish").click();
  await field(page, "Title").fill("Mine");
  await server.submit(boardId, { updateCard: { cardId: "a", title: "new swordfish" } });
  await page.keyboard.press("Enter");
  await button(page, "Review").waitFor();
  await page.goto(server.url);
  await button(page, "Review").click();
  assert.equal(await page.getByLabel("Their version").inputValue(), "new swordfish");
  await server.submit(boardId, { redact: { key: "cards/a" } });
  await page.getByText("has since been redacted").waitFor();
  await eventually(async () => JSON.stringify(await stored(page, editor)).includes("swordfish"), false);
  await button(page, "Review").click();
  await button(page, "Try again").press("Enter");
  await eventually(
    async () => (await server.events(boardId, "card.updated")).at(-1).changes[0].after.card.title,
    "Mine",
  );
});

test("signing out in one tab erases the drafts and boards of the others", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}/c/a`);
  await page.getByText("Write a comment…").click();
  await field(page, "Comment").fill("Private thought");
  const isKept = () => page.evaluate(() => JSON.stringify({ ...sessionStorage }).includes("Private thought"));
  assert.ok(await isKept());

  const other = await page.context().newPage();
  await other.goto(server.url);
  await button(other, "Account").click();
  await button(other, "Sign out").click();
  await page.getByText("Sign in to boardlog").waitFor();
  await eventually(isKept, false);
  await eventually(() => storedKeys(page, editor), []);
});

test("waiting edits are never sent as another user who signs in", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}/c/a`);
  const held = new Promise((resolve) => page.route("**/Submit", resolve, { times: 1 }));
  for (const title of ["One", "Two", "Three"]) {
    await rename(page, title);
  }
  const signIn = async ({ id }) => {
    const { code } = await server.call("UserService/CreateLoginLink", { userId: id });
    await page.evaluate((body) => fetch("/v1/session", { method: "POST", body }), JSON.stringify({ code }));
  };
  const authors = async () => (await server.events(boardId, "card.updated")).map(({ actorId }) => actorId);
  // The cookie changes before the tab hears of it, as when another tab opens a link.
  await page.route("**/v1/session", (route) => route.request().method() === "POST" && route.continue());
  await signIn(operator);
  const answered = page.waitForResponse("**/Submit");
  await (await held).abort();
  assert.equal((await answered).status(), 401);
  assert.deepEqual(await authors(), []);

  await page.unrouteAll();
  await signIn(editor);
  await page.reload();
  await connection(page, "live").waitFor({ state: "attached" });
  await eventually(authors, [editor.id, editor.id, editor.id]);
});
