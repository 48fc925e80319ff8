// Tests the page's rules for text and numbers, which need no browser.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { runnerImport } from "vite";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const load = async (name) => (await runnerImport(path(`../../page/src/${name}`), { configFile: false })).module;
const { matches, partsOf, searchable } = await load("board/text-match.ts");
const { formatNumber, parseNumber } = await load("numbers.ts");

test("the board's filter finds what the server's search finds", () => {
  const vectors = JSON.parse(readFileSync(path("../../../internal/readmodel/search/testdata/vectors.json"), "utf8"));
  assert.ok(vectors.length > 0);
  for (const { text, finds, misses } of vectors) {
    const found = [...finds, ...misses].filter((typed) => matches(partsOf(typed), [searchable(text)]));
    assert.deepEqual(found, finds, `in ${text}`);
  }
});

test("a number is read in its locale, and refused if it could mean two things", () => {
  for (const [locale, text, want] of [
    ["de", "1.000", 1000],
    ["de", "-1.234,5", -1234.5],
    ["de", ",5", 0.5],
    ["de", "1.5", undefined],
    ["de", "0.500", undefined],
    ["en", "1.000", 1],
    ["en", "1,000", 1000],
    ["en", "1,5", undefined],
    ["en", "2e3", 2000],
    ["en", "1e999", undefined],
    ["en", "0x10", undefined],
    ["en", "-", undefined],
    ["es", "1.000", 1000],
    ["fr", "1 000,5", 1000.5],
    ["de-CH", "1'000.5", 1000.5],
    ["en-IN", "1,00,000", 100000],
  ]) {
    assert.equal(parseNumber(text, locale), want, `${text} in ${locale}`);
  }
});

test("a number that is shown reads back as the same number", () => {
  for (const locale of ["en", "de", "fr", "sv", "de-CH", "en-IN", "ar-EG", "fa", "he"]) {
    for (const value of [0, -7, 1000, 0.1 + 0.2, -1234567.891, 1e-9, 1e300]) {
      assert.equal(parseNumber(formatNumber(value, locale), locale), value, `${value} in ${locale}`);
    }
  }
});
