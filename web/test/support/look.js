// Checks how a screen looks. If $SCREENSHOTS names a directory, pictures are saved there too.

import assert from "node:assert/strict";
import axe from "axe-core";

const [desktop, phone] = [
  { width: 1280, height: 800 },
  { width: 390, height: 800 },
];

/** Fails if a screen overflows, or if axe finds a serious fault in it, on a light desktop or on a dark phone. */
export async function looksRight(page, screen) {
  if (!(await page.evaluate(() => "axe" in window))) {
    await page.evaluate(axe.source);
  }
  const faults = [];
  for (const [theme, viewport] of [
    ["dark", phone],
    ["light", desktop],
  ]) {
    await page.setViewportSize(viewport);
    faults.push(...(await page.evaluate(faultsIn, theme)).map((fault) => `${screen}, ${theme}: ${fault}`));
    if (process.env.SCREENSHOTS) {
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${screen} ${theme}.png` });
    }
  }
  assert.deepEqual(faults, []);
}

/** Runs in the page. It looks at the topmost dialog, if there is one. */
async function faultsIn(theme) {
  document.documentElement.dataset.theme = theme;
  const part = [...document.querySelectorAll("#root, .dialog")].at(-1);
  const { violations } = await window.axe.run(part, { resultTypes: ["violations"] });
  const boxes = [part, ...part.querySelectorAll(".scrolls, .dialog-body")];
  return [
    ...violations
      .filter(({ impact }) => ["serious", "critical"].includes(impact))
      .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`),
    ...boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => `.${box.className} overflows`),
    ...(part.textContent.match(/usr_\w+|[A-Z]+_[A-Z_]+/g) ?? []).map((code) => `shows ${code}`),
  ];
}

export const longName = "Quarterly planning for the Donaudampfschifffahrtsgesellschaftskapitänswitwenrente committee";
