import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { button, connection, eventually, shows, startBrowser } from "../support/browser.js";
import { startServer } from "../support/server.js";

/** Starts the real oidc-provider package, which `npm ci` in its directory installs. */
async function startIssuer(t, redirectUri) {
  const script = fileURLToPath(new URL("../../../e2e/oidc/provider.js", import.meta.url));
  const issuer = spawn(process.execPath, [script, redirectUri], { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => issuer.kill() && once(issuer, "exit"));
  for await (const line of createInterface(issuer.stdout)) {
    if (line.startsWith("issuer ")) {
      return line.slice("issuer ".length);
    }
  }
  throw new Error("the issuer did not start: run `npm ci` in e2e/oidc");
}

test("single sign-on returns to the board that was asked for, as the issuer's user", async (t) => {
  const [server, browser] = await Promise.all([startServer(), startBrowser()]);
  t.after(() => Promise.all([browser.close(), server.close()]));
  const member = await server.newUser("member");
  const boardId = await server.newBoard(member);

  // The issuer needs the server's address, so the server learns of the issuer at a second start.
  const issuer = await startIssuer(t, `${server.url}/v1/login/callback`);
  await server.kill();
  server.flags = ["--public-url", server.url, "--oidc-issuer", issuer, "--oidc-client-id", "public"];
  server.flags.push("--oidc-link-by-email");
  await server.start();

  const page = await browser.newPage();
  await page.goto(`${server.url}/b/${boardId}`);
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await page.locator("[name=login]").fill("member");
  await page.locator("[name=password]").fill("any");
  await button(page, "Sign-in").click();
  await button(page, "Continue").click();

  await connection(page, "live").waitFor({ state: "attached" });
  await shows(page, { todo: ["a", "b", "c"], done: [] });
  await page.locator('[data-card="a"]').focus();
  for (const key of ["Space", "ArrowRight", "Space"]) {
    await page.keyboard.press(key);
  }
  await eventually(async () => (await server.events(boardId, "card.moved")).map(({ actorId }) => actorId), [member.id]);
});
