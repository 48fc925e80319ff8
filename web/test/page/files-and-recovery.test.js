// These run under a base path, so that a file's address that ignores it fails them.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { button, card, eventually, shows, startWorld } from "../support/browser.js";
import { longName, looksRight } from "../support/look.js";

const { server, editor, operator, newBoard, open } = await startWorld([
  "--base-path",
  "/boards",
  "--max-file-mib",
  "1",
]);
const notice = (page, text) => page.locator(".notice").filter({ hasText: text });
const submitAs = ({ token }, boardId, ...commands) => server.call("BoardService/Submit", { boardId, commands }, token);

async function openPanel(page, name) {
  await button(page, "Board menu").click();
  await button(page, name).click();
}

/** Drops or pastes a file on an element. */
function give(locator, how, name, text) {
  return locator.evaluate(
    (target, [how, name, text]) => {
      const data = new DataTransfer();
      data.items.add(new File([text], name));
      const init = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
      target.dispatchEvent(how === "drop" ? new DragEvent(how, init) : new ClipboardEvent(how, init));
    },
    [how, name, text],
  );
}

test("files are dropped, pasted or chosen, and then previewed and downloaded", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}`);
  await give(page.locator(".toolbar"), "drop", "lost.txt", "Nowhere");
  await notice(page, "drop it on a card").waitFor();

  const uploads = /\/files\?name=/;
  const held = new Promise((resolve) => page.route(uploads, resolve, { times: 1 }));
  await give(card(page, "a"), "drop", "計画 #1.txt", "Ship on Friday");
  await page.locator(".notice").getByRole("progressbar", { name: "Upload of 計画 #1.txt" }).waitFor();
  const route = await held;
  assert.equal(route.request().headers()["boardlog-session-user"], editor.id);
  await route.abort();
  await page.route(uploads, (next) => next.abort(), { times: 1 });
  const failed = page.waitForEvent("requestfailed", (request) => request.url().includes("second.txt"));
  await card(page, "b").focus();
  await give(page.locator("body"), "paste", "second.txt", "For the card that has the focus");
  await failed;
  await button(notice(page, "Not uploaded. The server cannot be reached. (1 more)"), "Retry").click();
  await card(page, "b").getByTitle("Files").waitFor();
  await card(page, "a").getByTitle("Files").click();

  await give(page.getByRole("dialog"), "paste", `${longName}.svg`, "<svg xmlns='http://www.w3.org/2000/svg'/>");
  const picture = await readFile(new URL("../../../docs/images/board.png", import.meta.url));
  await page.locator("[type=file]").setInputFiles([
    { name: "board.png", mimeType: "image/png", buffer: picture },
    { name: "big.bin", mimeType: "application/octet-stream", buffer: Buffer.alloc(2 << 20) },
  ]);
  await eventually(() => page.getByAltText("Preview of board.png").evaluate((image) => image.naturalWidth > 0), true);
  await page.getByRole("alert").getByText("A file is too large: it has 2 MiB, and the limit is 1 MiB.").waitFor();
  await page.getByRole("link", { name: `${longName}.svg` }).waitFor();
  assert.equal(await page.locator(".files img").count(), 1);
  await page.getByText("editor added the file board.png to this card").waitFor();
  await looksRight(page, "files");
  await button(page, "Cancel the upload of big.bin").click();

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "計画" }).click(),
  ]);
  assert.equal(await readFile(await download.path(), "utf8"), "Ship on Friday");
  await button(page, "Remove file board.png").click();
  await page.getByText("editor removed the file board.png from this card").waitFor();
  await server.submit(boardId, { putData: { cardId: "a", namespace: "votes", key: editor.id, value: true } });
  await page.getByText(/added the application data votes to this card/).waitFor();
  assert.equal((await server.events(boardId, "attachment.added")).length, 4);
});

test("the trash restores a card, and a bulk undo takes back only one person's work", async (t) => {
  const script = await server.newUser("script");
  const boardId = await server.newBoard(editor, script);
  await server.submit(
    boardId,
    { createList: { listId: "old", name: "Old" } },
    { createCard: { cardId: "d", listId: "old", title: longName } },
    { deleteCard: { cardId: "d" } },
    { updateList: { listId: "old", archived: true } },
  );
  await submitAs(script, boardId, { deleteCard: { cardId: "a" } }, { deleteCard: { cardId: "b" } });
  await submitAs(script, boardId, { updateCard: { cardId: "c", title: "Spam" } });
  await server.submit(
    boardId,
    { updateCard: { cardId: "c", title: "Fixed" } },
    { removeMember: { userId: script.id } },
  );
  const page = await open(t, `/b/${boardId}`);
  await openPanel(page, "Trash");
  const row = page.getByRole("listitem").filter({ hasText: "Card aFrom To do · deleted by script" });
  await row.waitFor();
  await looksRight(page, "trash");
  await button(row, "Restore").click();
  await row.waitFor({ state: "detached" });
  await button(page, "Restore to…").click();
  await button(page, "Done").click();
  await shows(page, { todo: ["a", "c"], done: ["d"] });
  await button(page, "Close").click();

  await openPanel(page, "Undo in bulk");
  await page.getByLabel("Done by").selectOption("script");
  await page.getByText("This would make 1 change. It would bring back 1 card.").waitFor();
  await page.getByLabel("Changes").getByText("Brought Card b back to To do").waitFor();
  await page.getByLabel("Conflicts").getByText("Someone has changed the title of the card “Fixed” since").waitFor();
  await looksRight(page, "bulk undo");
  await shows(page, { todo: ["a", "c"], done: ["d"] });
  await button(page, "Undo these changes").dblclick();
  await notice(page, "The changes are undone. 1 change could not be taken back.").waitFor();
  await shows(page, { todo: ["a", "b", "c"], done: ["d"] });

  await openPanel(page, "Activity");
  const entry = page.getByRole("listitem").filter({ hasText: "editor brought Card b back to To do, in a bulk undo" });
  await entry.getByRole("button", { name: "Undo this" }).click();
  await page.getByText("It would remove 1 card.").waitFor();
  await button(page, "Undo these changes").click();
  await shows(page, { todo: ["a", "c"], done: ["d"] });

  await page.goto(`${server.url}/b/${boardId}?at=7`);
  await button(page, "Copy to a new board").waitFor();
  assert.equal(await button(page, "Restore the board to this point").count(), 0);
});

test("an admin restores the board to a point, but never past the preview, and can undo that", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { deleteCard: { cardId: "a" } }, { moveCard: { cardId: "b", listId: "done" } });
  const page = await open(t, `/b/${boardId}?at=7`, { user: operator });
  await button(page, "Restore the board to this point").click();
  await page.getByText("This would make 2 changes. It would bring back 1 card.").waitFor();
  await looksRight(page, "rewind");

  const lateEdit = async (route) => {
    await server.submit(boardId, { createCard: { cardId: "late", listId: "done", title: "Late" } });
    await route.continue();
  };
  await page.route("**/RewindBoard", lateEdit, { times: 1 });
  await button(page, "Restore the board").click();
  await page.getByRole("dialog").getByText("the board has just changed").waitFor();
  await page.getByText("It would bring back 1 card and remove 1 card.").waitFor();
  await button(page, "Restore the board").click();
  await page.locator(".time-slider").waitFor({ state: "detached" });
  await shows(page, { todo: ["a", "b", "c"], done: [] });

  await button(notice(page, "The board is restored to event 7"), "Undo").click();
  await button(page, "Undo these changes").click();
  await shows(page, { todo: ["c"], done: ["b", "late"] });
  await openPanel(page, "Activity");
  await page.getByText("moved Card b from Done back to To do, in restoring the board").waitFor();
});
