// Measures the main thread's work for each frame while a list scrolls, on a short list and a long one.
// Usage: npm run bench -- [CARDS] [FRAMES]

import { card, openWindow, startBrowser } from "../support/browser.js";
import { startServer } from "../support/server.js";

const [cards = 5000, frames = 300] = process.argv.slice(2).map(Number);
const shortList = 100;
const [server, browser] = await Promise.all([startServer(), startBrowser()]);

async function msPerFrame(size) {
  const boardId = await server.newBoard();
  await server.fill(boardId, "done", size);
  const page = await openWindow(
    { after() {} },
    { browser, server, user: { id: "usr_operator" }, path: `/b/${boardId}` },
  );
  await card(page, "n0").waitFor();
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busy = async () =>
    (await tools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const before = await busy();
  await page.locator('[data-column="done"] .cards').evaluate(async (list, count) => {
    for (let frame = 0, step = 60; frame < count; frame++) {
      const end = list.scrollHeight - list.clientHeight;
      step = list.scrollTop + step > end || list.scrollTop + step < 0 ? -step : step;
      list.scrollTop += step;
      await new Promise(requestAnimationFrame);
    }
  }, frames);
  const ms = (((await busy()) - before) * 1000) / frames;
  await page.close();
  console.log(`${size} cards: ${ms.toFixed(1)} ms of CPU a frame`);
  return ms;
}

try {
  const short = await msPerFrame(shortList);
  console.log(`ratio: ${((await msPerFrame(cards)) / short).toFixed(2)}`);
} finally {
  await Promise.all([browser.close(), server.close()]);
}
