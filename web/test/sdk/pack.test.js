import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startServer } from "../support/server.js";

const run = promisify(execFile);
const web = fileURLToPath(new URL("../..", import.meta.url));

test("every generated file is exported", async () => {
  const exported = await readFile(join(web, "src/api.ts"), "utf8");
  const files = await readdir(join(web, "src/gen/boardlog/v1"));
  assert.deepEqual(
    files.filter((name) => !exported.includes(`/${name.replace(/ts$/, "js")}"`)),
    [],
  );
});

test("the manual's example compiles and runs against the packed tarball", { timeout: 120_000 }, async (t) => {
  const [cwd, server] = [await mkdtemp(join(tmpdir(), "boardlog-pack-")), await startServer(["--sample"])];
  t.after(() => Promise.all([rm(cwd, { recursive: true }), server.close()]));
  const packed = await run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", cwd], { cwd: web });
  await writeFile(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", `./${packed.stdout.trim()}`], { cwd });

  const [, example] = /```js\n(.*?)```/s.exec(await readFile(join(web, "README.md"), "utf8"));
  await writeFile(join(cwd, "example.mjs"), example);
  await writeFile(join(cwd, "example.mts"), `declare const process: any;\n${example}`);
  await run(join(web, "node_modules/.bin/tsc"), ["--strict", "--noEmit", "--module", "nodenext", "example.mts"], {
    cwd,
  });
  const env = { ...process.env, BOARDLOG_URL: server.url, BOARDLOG_TOKEN: server.token };
  const { stdout } = await run(process.execPath, ["example.mjs"], { cwd, env });
  assert.match(stdout, /Written in TypeScript/);
  assert.equal((await server.events("sample", "card.created")).at(-1).card.title, "Written in TypeScript");
});
