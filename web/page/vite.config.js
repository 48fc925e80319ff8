import { createHash } from "node:crypto";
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

/** Writes the service worker with this build's files in it. Its text thus changes with every build. */
const serviceWorker = {
  name: "service-worker",
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      const assets = Object.keys(bundle)
        .filter((name) => name.startsWith("assets/"))
        .sort();
      const entry = assets.find((name) => bundle[name].isEntry);
      const id = createHash("sha256").update(`${assets} ${bundle["index.html"].source}`).digest("hex").slice(0, 16);
      const script = readFileSync(fromWeb("page/service-worker.js"), "utf8");
      const source = `const build = ${JSON.stringify({ id, entry, assets })};\n\n${script}`;
      this.emitFile({ type: "asset", fileName: "service-worker.js", source });
    },
  },
};

export default defineConfig({
  base: "./",
  plugins: [fontLicense, serviceWorker],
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
      // Libraries change rarely, so their file stays in caches.
      output: { codeSplitting: { groups: [{ name: "libraries", test: /node_modules/ }] } },
    },
  },
});
