import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const fromWeb = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** Vite lists the licences of bundled scripts only. */
const fontLicense = {
  name: "font-license",
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      const license = readFileSync(fromWeb("node_modules/@fontsource-variable/inter/LICENSE"), "utf8");
      bundle["licenses.txt"].source += `\n## Inter (OFL-1.1)\n\n${license}`;
    },
  },
};

export default defineConfig({
  base: "./",
  plugins: [fontLicense],
  resolve: {
    alias: {
      "@boardlog/client/api": fromWeb("src/api.ts"),
      "@boardlog/client": fromWeb("src/index.ts"),
      // Its build for browsers sets innerHTML, which the Content-Security-Policy forbids.
      "decode-named-character-reference": fromWeb("node_modules/decode-named-character-reference/index.js"),
    },
  },
  build: {
    outDir: fromWeb("../internal/server/page/build"),
    emptyOutDir: true,
    target: ["chrome123", "firefox121", "safari17.5"],
    license: { fileName: "licenses.txt" },
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1000,
    rolldownOptions: {
      onLog: (level, log, handle) => log.code === "MODULE_LEVEL_DIRECTIVE" || handle(level, log),
      // Libraries change rarely, so their file stays in caches. Nothing is loaded later on demand:
      // that would fail offline, and after the server has been upgraded.
      output: { codeSplitting: { groups: [{ name: "libraries", test: /node_modules/ }] } },
    },
  },
});
