// Drives Chromium, or Firefox if $TEST_BROWSER is "firefox". $CHROMIUM and $FIREFOX name programs that are not on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium, firefox } from "playwright-core";
import { startServer } from "./server.js";

const patienceMs = 45_000;

const inFirefox = process.env.TEST_BROWSER === "firefox";

/** Firefox logs a WebSocket that fails as if it were an uncaught error. */
const brokenSocket = /^(Firefox can.t establish a connection to the server at|The connection to) ws:/;

/** In Firefox, Playwright fills a field by script. React would take that for its own change, and ignore it. */
function showFilledTextToReact() {
  addEventListener("input", (event) => event.isTrusted || event.target._valueTracker?.setValue(null), true);
}

/** Returns the path of the first of these programs that is on PATH. */
function onPath(...programs) {
  const script = programs.map((program) => `command -v ${program}`).join(" || ");
  return execFileSync("sh", ["-c", script], { encoding: "utf8" }).trim();
}

export function startBrowser() {
  if (inFirefox) {
    const executablePath = process.env.FIREFOX ?? onPath("firefox-esr");
    // Fewer processes and frames save CPU time.
    const firefoxUserPrefs = {
      "dom.ipc.processPrelaunch.enabled": false,
      "fission.autostart": false,
      "layout.frame_rate": 30,
    };
    // This channel drives an unpatched Firefox, through WebDriver BiDi. Playwright 1.65 sends it a command that it lacks.
    return firefox.launch({ channel: "moz-firefox", executablePath, firefoxUserPrefs });
  }
  // The headless shell runs the tests in half the CPU time.
  const executablePath = process.env.CHROMIUM ?? onPath("chromium-headless-shell", "chromium");
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  return chromium.launch({ executablePath, args: [...quiet, "--disable-gpu", "--no-first-run"] });
}

/**
 * Opens a window with a profile of its own, and signs it in by a login link. Its test fails on any
 * uncaught error, breach of the Content-Security-Policy, request to another host or reload.
 */
export async function openWindow(t, { browser, server, user, path = "/", url = server.url, ...options }) {
  // Installing the service worker in every profile would only cost time.
  const defaults = { viewport: { width: 1280, height: 800 }, locale: "en-US", serviceWorkers: "block" };
  const context = await browser.newContext({ ...defaults, ...options });
  context.setDefaultTimeout(patienceMs);
  if (inFirefox) {
    await context.addInitScript(showFilledTextToReact);
  }
  const faults = [];
  context.on("weberror", (event) => brokenSocket.test(event.error().message) || faults.push(event.error().stack));
  context.on("console", (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  context.on("request", (request) => request.url().startsWith(url) || faults.push(`asked for ${request.url()}`));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  const link = user && (await server.call("UserService/CreateLoginLink", { userId: user.id }));
  await page.goto(`${url}${path}${link ? `#login=${link.code}` : ""}`);
  if (user) {
    await connection(page, "live").waitFor({ state: "attached" });
  }
  page.loads = 0;
  page.on("load", () => page.loads++);
  return page;
}

export const connection = (page, state) => page.locator(`.connection[data-state="${state}"]`);

export const card = (page, cardId) => page.locator(`[data-card="${cardId}"]`);

export const button = (within, name) => within.getByRole("button", { name, exact: true });

export const field = (within, name) => within.getByRole("textbox", { name, exact: true });

/** Waits until the board shows exactly these lists, each with exactly these cards, in order. */
export async function shows(page, expected) {
  const read = () =>
    [...document.querySelectorAll("[data-column]")].map((column) => [
      column.dataset.column,
      [...column.querySelectorAll("[data-card]")].map((each) => each.dataset.card),
    ]);
  await eventually(() => page.evaluate(read), Object.entries(expected));
}

/** Waits until something that gives no signal reads as expected. */
export async function eventually(read, expected) {
  for (const deadline = Date.now() + patienceMs; ; await setTimeout(50)) {
    const actual = await read();
    if (isDeepStrictEqual(actual, expected) || Date.now() > deadline) {
      return assert.deepEqual(actual, expected);
    }
  }
}

export async function centre(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** Picks something up with the mouse, and holds it over a point. */
export async function carry(page, locator, { x, y }) {
  const from = await centre(locator);
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(from.x + 8, from.y, { steps: 2 });
  await page.locator(".lifted").waitFor();
  await page.mouse.move(x, y, { steps: 6 });
}

export async function rename(page, title) {
  await page.getByTitle("Edit: Title").click();
  await field(page, "Title").fill(title);
  await page.keyboard.press("Enter");
}

/** Starts a server and a browser for one file of tests, with a user who is an editor of each new board. */
export async function startWorld(flags) {
  const [server, browser] = await Promise.all([startServer(flags), startBrowser()]);
  after(() => Promise.all([browser.close(), server.close()]));
  const editor = await server.newUser("editor");
  return {
    server,
    editor,
    operator: { id: "usr_operator" },
    newBoard: () => server.newBoard(editor),
    open: (t, path, options) => openWindow(t, { browser, server, user: editor, path, ...options }),
  };
}
