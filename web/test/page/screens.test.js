// These run under a base path, so that any address that ignores it fails them.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import axe from "axe-core";
import { button, card, centre, eventually, field, shows, startWorld } from "../support/browser.js";

// Nobody follows the link to the issuer, so it need not work.
const standIn = createServer((_, response) => response.writeHead(404).end()).unref();
await once(standIn.listen(0, "127.0.0.1"), "listening");
const issuer = ["--oidc-issuer", `http://127.0.0.1:${standIn.address().port}`, "--oidc-client-id", "page"];
const { server, editor, operator, newBoard, open } = await startWorld([
  "--base-path",
  "/boards",
  "--sample",
  ...issuer,
]);
const link = (page, name) => page.getByRole("link", { name });
const unavailable = (route) =>
  route.fulfill({ status: 503, json: { code: "unavailable", message: "MongoDB is unavailable" } });

test("a login link signs in once, with a cookie that scripts cannot read, until sign-out", async (t) => {
  const { code } = await server.call("UserService/CreateLoginLink", { userId: editor.id });
  const page = await open(t, `#login=${code}`, { user: undefined });
  await page.getByText("No boards yet").waitFor();
  assert.equal(page.url(), `${server.url}/`);
  assert.deepEqual(
    (await page.context().cookies()).map(({ httpOnly }) => httpOnly),
    [true],
  );
  const second = await page.context().newPage();
  await second.goto(`${server.url}/#login=${code}`);
  await second.getByText("No boards yet").waitFor();

  await button(page, "Account").click();
  await button(page, "Sign out").click();
  await second.getByText("Sign in to boardlog").waitFor();
  await page.goto(`${server.url}/b/sample?q=x#login=${code}`);
  await page.getByText("expired or was already used").waitFor();
  const provider = new URL(await link(page, "single sign-on").getAttribute("href"));
  assert.deepEqual(
    [provider.pathname, provider.searchParams.get("next")],
    ["/boards/v1/login", "/boards/b/sample?q=x"],
  );
});

test("a new board, an invitation, an assignment and a removal show at once to the invited", async (t) => {
  const guest = await server.newUser("guest");
  const [host, invited] = [await open(t, "/"), await open(t, "/", { user: guest })];
  await button(host, "New board").click();
  await field(host, "Name").fill("Harvest");
  await button(host, "Create board").click();
  await button(host, "Add a card").first().click();
  await field(host, "Card title").fill("Pick apples");
  await button(host, "Add").click();
  await button(host, "Members").click();
  await host.getByLabel("Role", { exact: true }).selectOption("Viewer");
  await field(host, "E-mail address").fill("nobody@example.com");
  await button(host, "Invite").click();
  await host.getByText("Nobody here has that address").waitFor();
  await field(host, "E-mail address").fill("Guest@example.com");
  await button(host, "Invite").click();
  await link(invited, "Harvest").waitFor();
  await field(host, "E-mail address").fill("guest@example.com");
  await button(host, "Invite").click();
  await host.getByText("They are a member already").waitFor();

  await button(host, "Close").click();
  await link(host, "Pick apples").click();
  await button(host, "Assignees: None").click();
  await host.getByRole("checkbox", { name: "guest" }).check();
  await link(invited, "Pick apples").click();
  await invited.getByText("There is no description.").waitFor();
  assert.equal(await invited.getByText("Write a comment…").count(), 0);
  await server.submit(new URL(host.url()).pathname.split("/")[3], { removeMember: { userId: guest.id } });
  await invited.getByText("This board is not available").waitFor();
});

test("a Trello export that is dropped becomes a board, and any other file a message", async (t) => {
  const page = await open(t, "/");
  const drop = async (text) => {
    const dataTransfer = await page.evaluateHandle((content) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([content], "export.json"));
      return transfer;
    }, text);
    await page.dispatchEvent("body", "drop", { dataTransfer });
  };
  await drop("Name,List\n");
  await page.getByRole("alert").getByText(/JSON/).waitFor();
  const text = await readFile(
    new URL("../../../internal/formats/trello/testdata/garden.json", import.meta.url),
    "utf8",
  );
  await drop(text);
  await button(page, "Import 1 board").click();
  await link(page, "Open the board").click();
  await page.getByRole("heading", { name: JSON.parse(text).name }).waitFor();
  await page.locator("[data-card]").first().waitFor();

  const boardId = new URL(page.url()).pathname.split("/")[3];
  const { buckets } = await server.call("QueryService/CountEvents", { boardId, period: "PERIOD_DAY" });
  await link(page, "Reports").click();
  await page.getByRole("img", { name: "Activity over time" }).waitFor();
  const lastDayInTrello = buckets.map(({ period }) => period).findLast((day) => day < "2026");
  assert.equal(await page.getByLabel("Last day").inputValue(), lastDayInTrello);
});

test("markup in a title, a description and a link does nothing", async (t) => {
  const boardId = await newBoard();
  const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script><b>bold</b>`;
  const text = `${markup}\n\n[one](javascript:alert(1)) [two](data:text/html,x) [three](/boards/v1/login) &copy;
![picture](https://example.com/a.png) <a href="https://example.com/raw">four</a> [five](https://example.com/) **strong**`;
  await server.submit(
    boardId,
    { updateBoard: { name: markup } },
    { updateCard: { cardId: "a", title: markup } },
    { editDescription: { cardId: "a", text } },
    { addComment: { cardId: "a", text: `${">".repeat(8000)} deep` } },
    { addAttachment: { cardId: "a", url: `https://example.com/"onmouseover="alert(1)`, name: markup } },
    { createLabel: { labelId: "l", name: markup, color: "url(//example.com/)" } },
    { addCardLabel: { cardId: "a", labelId: "l" } },
  );
  // Its policy is off, to show that the page is safe even without it.
  const page = await open(t, `/b/${boardId}/c/a`, { bypassCSP: true });
  await page.getByText("put the label").waitFor();
  assert.equal(await card(page, "a").locator(".title").textContent(), markup);
  assert.equal(await page.title(), `${markup} · boardlog`);
  assert.ok((await page.locator(".markdown").first().textContent()).startsWith(markup));
  assert.equal(await page.locator(".markdown strong").textContent(), "strong");
  assert.equal(await page.locator("body :is(script, b, img:not(.brand img), [onerror], [onmouseover])").count(), 0);
  const addresses = await page
    .getByRole("dialog")
    .getByRole("link")
    .evaluateAll((links) => links.map(({ href }) => href));
  assert.deepEqual([addresses.length, addresses.filter((href) => !href.startsWith("https://example.com/"))], [3, []]);
});

test("reports follow the board, and their filters", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}`);
  await shows(page, { todo: ["a", "b", "c"], done: [] });
  await link(page, "Reports").click();
  const chart = (name) => page.getByRole("img", { name }).waitFor();
  await chart("Activity over time: 7 events");
  await page.getByLabel("A card is finished").selectOption("In Done");
  await server.submit(boardId, { moveCard: { cardId: "a", listId: "done" } });
  await chart("Activity over time: 8 events");
  await chart("At the end: To do 2, Done 1");
  await chart("Throughput over time: 1 card");
  assert.match(await page.locator(".figures dd").first().innerText(), /second/);
  await page.getByRole("combobox", { name: "Event" }).first().selectOption("Card created");
  await chart("Activity over time: 3 events");
});

test("a query that fails goes on saying so while it is asked again, and mends itself", async (t) => {
  const page = await open(t, "/", { user: operator });
  await page.clock.install();
  const again = new Promise((resolve) => page.route("**/ListProjections", resolve));
  await page.route("**/ListProjections", unavailable, { times: 1 });
  await button(page, "Account").click();
  await button(page, "Operations").click();
  const held = await again;
  await page.clock.runFor(100);
  assert.equal(
    await page.getByRole("alert").innerText(),
    "This cannot be shown just now. You can still open and edit boards.",
  );
  await held.continue();
  await page.getByText("Up to date").first().waitFor();
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("with no queries, home still leads to the boards that it showed, until sign-out", async (t) => {
  const page = await open(t, "/", { user: operator });
  await page.locator(".tile").getByText("Sample board").waitFor();
  await page.route("**/boardlog.v1.QueryService/*", unavailable);
  await page.reload();
  await page.locator(".tile").getByText("Sample board").click();
  await card(page, "import").waitFor();
  await button(page, "Account").click();
  await button(page, "Sign out").click();
  await eventually(() => page.evaluate(() => JSON.stringify(localStorage).includes("Sample board")), false);
});

test("an operator sees the lag and rebuilds, and a user is refused", async (t) => {
  const page = await open(t, "/operations", { user: operator });
  const cards = page.getByRole("listitem").filter({ has: button(page, "Rebuild cards") });
  const generation = async () => (await server.call("AdminService/ListProjections", {})).projections[0].live.id;
  const before = await generation();
  await button(page, "Rebuild cards").click();
  await cards.getByText(/Rebuilt from \d+ events/).waitFor();
  await cards.getByText("Up to date").waitFor();
  assert.notEqual(await generation(), before);
  await (await open(t, "/operations")).getByRole("alert").waitFor();
});

test("axe finds no serious fault, and nothing overflows, on a light desktop or a dark phone", async (t) => {
  const page = await open(t, "/", { user: operator });
  await page.evaluate(axe.source);
  const faults = [];
  const inspect = async (screen, colorScheme, width) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    for (const { id, impact, nodes } of violations.filter(({ impact }) => ["serious", "critical"].includes(impact))) {
      faults.push(`${screen}: ${impact} ${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`);
    }
    if (
      await page
        .locator("#root, .scrolls, .dialog-body")
        .evaluateAll((all) => all.some((each) => each.scrollWidth > each.clientWidth))
    ) {
      faults.push(`${screen} overflows`);
    }
  };
  // The phone comes last, so that the way to the next screen is taken at its width.
  const check = async (screen, ready) => {
    await ready.first().waitFor();
    await inspect(`${screen} on a desktop`, "light", 1280);
    await inspect(`${screen} on a phone`, "dark", 390);
  };
  const within = async (opener, screen, ready) => {
    await opener.click();
    await check(screen, ready);
    await page.keyboard.press("Escape");
  };
  await check("home", link(page, "Move this card"));
  await within(button(page, "New board"), "new board", field(page, "Name"));
  await page.locator(".tile").getByText("Sample board").click();
  await check("board", card(page, "import"));
  await within(card(page, "import"), "card", page.getByText("added this card"));
  await within(button(page, "Filter"), "filter", page.getByText("Overdue"));
  await within(button(page, "Members"), "members", button(page, "Invite"));
  await button(page, "Board menu").click();
  await within(button(page, "Settings"), "settings", page.getByText("Custom fields"));
  await within(button(page, "History"), "history", page.getByText("commented on"));
  await within(link(page, "Reports"), "reports", page.getByText("Time in list"));
  await within(link(page, "Search all boards"), "search", page.getByText("Finds words"));
  await button(page, "Account").click();
  await within(button(page, "Operations"), "operations", page.getByText("Up to date"));
  await button(page, "Account").click();
  await within(button(page, "Sign out"), "sign-in", page.getByText("Sign in to boardlog"));
  assert.deepEqual(faults, []);
});

test("a finger that rests on a card moves it", async (t) => {
  const boardId = await newBoard();
  const page = await open(t, `/b/${boardId}`, {
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    isMobile: true,
  });
  const device = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => device.send("Input.dispatchTouchEvent", { type, touchPoints });
  const [from, { x, y }] = [await centre(card(page, "a")), await centre(card(page, "c"))];
  await touch("touchStart", from);
  await page.locator(".lifted").waitFor();
  await touch("touchMove", { x, y: y + 15 });
  await shows(page, { todo: ["b", "c", "a"], done: [] });
  await touch("touchEnd");
  await eventually(async () => (await server.events(boardId, "card.moved")).length, 1);
});
