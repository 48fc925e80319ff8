// Rules, recurring cards and webhooks, and the page's own copy for use offline. These run under a base path.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Webhook } from "standardwebhooks";
import { button, card, connection, eventually, field, rename, startWorld } from "../support/browser.js";
import { longName, looksRight } from "../support/look.js";
import { startProxy } from "../support/proxy.js";

const { server, editor, newBoard, open } = await startWorld(["--base-path", "/boards", "--webhook-allow", "127.0.0.1"]);
const choose = (page, name, label) => page.getByRole("combobox", { name, exact: true }).selectOption({ label });
const rulesOf = async (boardId) => (await server.call("RuleService/ListRules", { boardId })).rules ?? [];

test("a rule and a recurring card are built from menus, and tried before they are saved", async (t) => {
  const boardId = await newBoard();
  await server.submit(
    boardId,
    { renameList: { listId: "done", name: longName } },
    { moveCard: { cardId: "a", listId: "done" } },
    { moveCard: { cardId: "b", listId: "done" } },
    { moveCard: { cardId: "b", first: true } },
  );
  const page = await open(t, `/b/${boardId}`);
  await button(page, "Board menu").click();
  await button(page, "Rules and recurring cards").click();
  await button(page, "New rule").click();
  await field(page, "Name").fill(longName);
  assert.ok(await button(page, "Save the rule").isDisabled());
  await choose(page, "List", longName);
  await page.getByText("It would have run 2 times.").waitFor();
  await button(page, "Add a condition").click();
  await choose(page, "Condition 1", "The title contains");
  await field(page, "Words in the title").fill('" && $');
  await page.getByText("It would not have run.").waitFor();
  await page.reload();
  assert.equal(await field(page, "Words in the title").inputValue(), '" && $');
  await field(page, "Words in the title").fill("CARD");
  await page.getByText("Completed Card b").waitFor();
  await looksRight(page, "rule editor");
  assert.deepEqual(await rulesOf(boardId), []);
  await button(page, "Save the rule").dblclick();
  await page.getByText(/^When a card is moved to .*, if the title contains “CARD”: complete the card\.$/).waitFor();
  await server.submit(boardId, { moveCard: { cardId: "c", listId: "done" } });
  await eventually(async () => (await server.events(boardId, "card.completed")).map(({ card }) => card.id), ["c"]);

  await button(page, "New recurring card").click();
  await field(page, "Card title").fill("Put the bins out");
  await choose(page, "Day", "on Friday");
  await choose(page, "Due date of new cards", "New cards are due after 2 days");
  await button(page, "Add an action").click();
  await choose(page, "Action 2", "Add the checklist");
  await field(page, "Checklist name").fill("Bins");
  await field(page, "Items, one on each line").fill("Paper\nGlass\n");
  await page.getByText("It would not have run, because the board is too new").waitFor();
  await looksRight(page, "recurring card");
  await button(page, "Save the rule").click();
  await page.getByText(/^Every Friday at 09:00: add a card .* add the checklist “Bins”: “Paper, Glass”/).waitFor();
  await page.getByText("Runs next on").waitFor();
  const rules = (await rulesOf(boardId)).map(({ rule }) => rule);
  const { ruleId, name, dueIn, then } = rules.find(({ schedule }) => schedule === "0 9 * * 5");
  assert.deepEqual([rules.length, name, dueIn, then.length], [2, "Put the bins out", "172800s", 4]);
  // With the same id, two rules could not both add a checklist to one card.
  assert.equal(then[1].addChecklist.checklistId, `${ruleId}-1`);
  await button(page, "Pause Put the bins out").click();
  await page.getByText("Paused", { exact: true }).waitFor();
  await looksRight(page, "rules");
});

test("editing a rule keeps what no menu offers, and warns of someone else's change", async (t) => {
  const boardId = await newBoard();
  const rule = JSON.parse(`{
    "ruleId": "odd", "name": "Odd", "on": ["card.moved", "comment"], "paused": true,
    "when": "event.card.list_id == \\"done\\" && event.seq > 3u || event.undoes_seq > 0u",
    "then": [{"copyCard": {"title": "Copy"}}, {"updateCard": {"done": true, "title": "Both"}}]}`);
  await server.submit(boardId, { setRule: rule });
  const page = await open(t, `/b/${boardId}?panel=rules`);
  await button(page, "Edit Odd").click();
  await field(page, "CEL expression").fill("event.card.listId");
  await page.getByRole("alert").getByText("undefined field").waitFor();
  await field(page, "CEL expression").fill(rule.when);
  await field(page, "Name").fill("Renamed");
  await server.submit(boardId, { setRule: { ...rule, name: "Theirs" } });
  await page.getByText("Someone has changed this rule").waitFor();
  await button(page, "Save the rule").click();
  await button(page, "Edit Renamed").waitFor();
  const [saved] = await rulesOf(boardId);
  assert.deepEqual([saved.rule, saved.authorId], [{ ...rule, name: "Renamed" }, editor.id]);
});

test("a rule's failures and refusals name things, and Ctrl-Z undoes its saving", async (t) => {
  const boardId = await newBoard();
  await server.submit(boardId, { createList: { listId: "late-list", name: "Later" } });
  const page = await open(t, `/b/${boardId}?panel=rules`);
  await button(page, "New rule").click();
  await field(page, "Name").fill("Sort");
  await choose(page, "Trigger", "A scheduled time comes");
  await button(page, "Save the rule").click();
  await page.getByText("This trigger has no card, so the first action has to add one.").last().waitFor();
  await choose(page, "Trigger", "A card is added");
  await choose(page, "Action 1", "Move the card to");
  await choose(page, "List", "Later");
  await page.getByText("Would have failed on Card a. The list “Later” did not exist then.").waitFor();
  await button(page, "Save the rule").click();
  await button(page, "Edit Sort").waitFor();
  await server.submit(boardId, { updateList: { listId: "late-list", archived: true } });
  await server.submit(boardId, { createCard: { listId: "todo", title: "New" } });
  await page.getByText(/^It failed on .*\. The list “Later” is archived/).waitFor();
  await server.submit(boardId, { deleteList: { listId: "late-list" } });
  await page.getByText("move the card to “Later (deleted)”").waitFor();
  await page.keyboard.press("Control+z");
  await page.getByText("No rules yet").waitFor();
  await button(page, "Close").click();
  await button(page, "Board menu").click();
  await button(page, "Undo in bulk").click();
  await choose(page, "Done by", "The rule “Sort” (deleted)");
  await page.getByText("This would change nothing.").waitFor();
});

test("a webhook shows its secret, and its attempts in words", async (t) => {
  const received = [];
  let status = 500;
  const receiver = createServer(async (request, response) => {
    received.push([await text(request), request.headers]);
    response.writeHead(status).end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  t.after(() => receiver.close().closeAllConnections());
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}?panel=webhooks`);
  await button(page, "New webhook").click();
  await field(page, "Address of the receiver").fill(`http://127.0.0.1:${receiver.address().port}/${"x".repeat(90)}`);
  await page.getByLabel("A card is moved").check();
  await looksRight(page, "webhook form");
  await button(page, "Save the webhook").dblclick();
  const secret = await field(page, "Signing secret").inputValue();
  await button(page, "New webhook").and(page.locator(":focus")).waitFor();
  await server.submit(boardId, { deleteCard: { cardId: "b" } }, { moveCard: { cardId: "a", listId: "done" } });
  await page.getByText("Recent attempts").click();
  await page.getByText("Card moved. The receiver answered that it has a fault.").first().waitFor();
  await page.getByText("Failing", { exact: true }).waitFor();
  await looksRight(page, "webhooks");
  assert.equal(new Webhook(secret).verify(...received[0]).type, "card.moved");

  status = 204;
  await button(page, "Send a test").click();
  await page.getByText(/^Webhook test\. Delivered in/).waitFor();
  await button(page, "Delete").click();
  await button(page.getByRole("dialog", { name: "Delete this webhook?" }), "Delete").click();
  await page.getByText("Recent attempts").waitFor({ state: "detached" });
  assert.deepEqual(await server.call("SubscriptionService/ListSubscriptions", { boardId }), {});
});

test("the page loads without the server, stores nothing but itself, and takes a new build", async (t) => {
  const proxy = await startProxy(server.url);
  t.after(() => proxy.close());
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}`, { url: proxy.url, serviceWorkers: "allow" });
  const stored = () =>
    page.evaluate(async () => {
      const requests = await Promise.all((await caches.keys()).map(async (name) => (await caches.open(name)).keys()));
      return requests.flat().flatMap(({ url }) => (url.includes("/assets/") ? [] : new URL(url).pathname));
    });
  const unplug = () => {
    proxy.down = true;
    proxy.cut();
  };
  await card(page, "a").waitFor();
  await eventually(() => page.evaluate(() => navigator.serviceWorker.controller?.state), "activated");
  // Leaving a board saves it on the device.
  await page.getByRole("link", { name: "boardlog: your boards" }).click();
  await page.locator(".tile").first().waitFor();

  unplug();
  await page.goto(`${proxy.url}/b/${boardId}/c/a`);
  await rename(page, "Written offline");
  await page.getByText("1 edit waiting").waitFor();
  const ask = (path) => fetch(path).then(({ status }) => status, String);
  assert.match(await page.evaluate(ask, "v1/session"), /TypeError/);
  await page.goto(`${proxy.url}/inbox`);
  await page.getByRole("alert").getByText("The server cannot be reached.").waitFor();
  assert.deepEqual(await stored(), ["/boards/"]);

  const upgrade = async (path, type, from, to) => {
    const old = await (await fetch(server.url + path)).text();
    proxy.replaces.set(`/boards${path}`, { type, text: old.replace(from, to) });
  };
  await upgrade("/", "text/html", "<html", '<html class="newer"');
  await upgrade("/service-worker.js", "text/javascript", '"id":"', '"id":"newer');
  proxy.down = false;
  await page.goto(`${proxy.url}/`);
  await connection(page, "live").waitFor({ state: "attached" });
  assert.equal(await page.locator("html.newer").count(), 1);
  await eventually(async () => (await server.events(boardId, "card.updated")).length, 1);
  // A browser looks for a new worker a few seconds after each visit. This only saves that wait.
  await page.evaluate(async () => void (await (await navigator.serviceWorker.ready).update()));
  await eventually(stored, ["/boards/", "/boards/"]);
  const isSettled = () => navigator.serviceWorker.ready.then(({ installing, waiting }) => !installing && !waiting);
  await eventually(() => page.evaluate(isSettled), true);

  await button(page, "Account").click();
  await button(page, "Sign out").click();
  await page.getByText("Sign in to boardlog").waitFor();
  unplug();
  await page.goto(`${proxy.url}/b/${boardId}`);
  await page.getByText("The server doesn't answer.").waitFor();
  assert.equal(await page.locator("html.newer").count(), 1);
});
