// Runs the real binary: $BOARDLOG_BIN, or the one that `make build` leaves.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const binary = process.env.BOARDLOG_BIN ?? fileURLToPath(new URL("../../../bin/boardlog", import.meta.url));

export async function startServer(flags = []) {
  const server = new Server(await mkdtemp(join(tmpdir(), "boardlog-web-")), flags);
  await server.start();
  return server;
}

class Server {
  #process;
  #boards = 0;

  constructor(data, flags) {
    Object.assign(this, { data, flags });
  }

  /** Starts on the port of the last run, if there was one. */
  async start() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const flags = ["--data", this.data, "--listen", listen, "--mongo", "memory", "--log-level", "error", "--json"];
    this.#process = spawn(binary, ["serve", ...flags, ...this.flags], { stdio: ["ignore", "pipe", "inherit"] });
    const exited = once(this.#process, "exit").then(([code]) => code);
    const ready = once(createInterface(this.#process.stdout), "line").then(() => "ready");
    if ((await Promise.race([ready, exited])) !== "ready") {
      throw new Error(`${binary} exited before it was ready`);
    }
    const { url, token } = JSON.parse(await readFile(join(this.data, "connection.json"), "utf8"));
    Object.assign(this, { url, token });
  }

  async kill() {
    if (this.#process.kill("SIGKILL")) {
      await once(this.#process, "exit");
    }
  }

  async close() {
    await this.kill();
    await rm(this.data, { recursive: true });
  }

  async call(method, body, token = this.token) {
    const response = await fetch(`${this.url}/boardlog.v1.${method}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", Connection: "close" },
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    if (!response.ok) {
      throw new Error(`${method}: ${answer.message}`);
    }
    return answer;
  }

  /** Makes a streaming call, and waits until it has ended. */
  async stream(method, body) {
    const message = Buffer.from(JSON.stringify(body));
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(message.length, 1);
    const response = await fetch(`${this.url}/boardlog.v1.${method}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${this.token}`, "Content-Type": "application/connect+json" },
      body: Buffer.concat([prefix, message]),
    });
    await response.arrayBuffer();
  }

  submit(boardId, ...commands) {
    return this.call("BoardService/Submit", { boardId, commands });
  }

  async newUser(name) {
    const { user, token } = await this.call("UserService/CreateUser", { name, email: `${name}@example.com` });
    return { ...user, token };
  }

  /** Makes a board with the lists `todo` and `done`, and the cards `a`, `b` and `c` in the first. */
  async newBoard(...editors) {
    const boardId = `board-${++this.#boards}`;
    await this.submit(
      boardId,
      { createBoard: { name: "Launch" } },
      { createList: { listId: "todo", name: "To do" } },
      { createList: { listId: "done", name: "Done" } },
      ...["a", "b", "c"].map((cardId) => ({ createCard: { cardId, listId: "todo", title: `Card ${cardId}` } })),
      ...editors.map(({ id }) => ({ setMember: { userId: id, role: "ROLE_EDITOR" } })),
    );
    return boardId;
  }

  /** Adds the cards `n0`, `n1` and so on to the end of a list. */
  async fill(boardId, listId, count) {
    for (let first = 0; first < count; first += 500) {
      const ids = Array.from({ length: Math.min(500, count - first) }, (_, index) => `n${first + index}`);
      await this.submit(boardId, ...ids.map((cardId) => ({ createCard: { cardId, listId, title: `Task ${cardId}` } })));
    }
  }

  async events(boardId, type) {
    const events = [];
    for (let page = { more: true }; page.more; ) {
      page = await this.call("ReplayService/Replay", { boardId, after: page.cursor ?? "0" });
      events.push(...(page.events ?? []));
    }
    return events.filter((event) => event.type === type);
  }
}
