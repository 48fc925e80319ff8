import { create } from "@bufbuild/protobuf";
import * as api from "./api.js";
import type { Board } from "./board.js";
import { type Context, connectServices, type Services } from "./context.js";
import { checkId, commandOf, type Edit, newId } from "./edits.js";
import { type FeedOptions, readFeed } from "./feed.js";
import { Files } from "./files.js";
import { Link } from "./link.js";
import { LiveBoard } from "./live-board.js";
import { Network } from "./network.js";
import { Outbox, type Pending } from "./outbox.js";
import { boardPrefix } from "./saved.js";
import type { Status } from "./status.js";
import { noStore, type Store } from "./store.js";
import { type Handler, Worker, type WorkOptions } from "./worker.js";

const boardsPerCheck = 200;

export interface ClientOptions {
  /** The server's address with its base path, if any, such as `https://example.com/boards`. */
  readonly url: string;
  /**
   * A token, or a function that returns one. The function is called before each request, and once more if the
   * server refuses the token. A page on the server's own origin may omit this and use the sign-in cookie.
   */
  readonly token?: string | (() => string | Promise<string>);
  /** Saves boards and unsent edits for the next run. Without a store, they are kept only in memory. */
  readonly store?: Store;
  /**
   * The user's id, to show as the author of their edits until the server has answered. With the sign-in cookie, it
   * also stops the client if another user signs in to the browser.
   */
  readonly userId?: string;
  /** Makes each query that has no `minPosition` wait until it includes every write that came before it. */
  readonly currentQueries?: boolean;
  /** How long the server may stay silent when an answer or a heartbeat is due; 20,000 by default. */
  readonly timeoutMs?: number;
  /** The shortest and longest wait between attempts; 250 and 30,000 by default. The wait doubles each time. */
  readonly minBackoffMs?: number;
  readonly maxBackoffMs?: number;
}

/** A subscription that runs until it is closed. */
export interface Following {
  close(): Promise<void>;
}

/** A client for one server and one user. When created, it sends any unsent edits that are in its store. */
export class Client {
  readonly api: Services;
  readonly outbox: Outbox;
  readonly files: Files;
  readonly #stop = new AbortController();
  readonly #context: Context;
  readonly #store: Store;
  readonly #running = new Set<Promise<void>>();

  constructor(options: ClientOptions) {
    if (!/^https?:\/\/[^/?#]+[^?#]*$/.test(options.url)) {
      throw new TypeError(`the URL ${JSON.stringify(options.url)} must be like https://example.com/boards`);
    }
    const url = options.url.replace(/\/+$/, "");
    const token = async (): Promise<string> =>
      typeof options.token === "function" ? options.token() : (options.token ?? "");
    const { timeoutMs = 20_000, minBackoffMs = 250, maxBackoffMs = 30_000 } = options;
    if (![timeoutMs, minBackoffMs, maxBackoffMs].every((ms) => ms > 0)) {
      throw new RangeError("timeoutMs, minBackoffMs and maxBackoffMs must be above zero");
    }
    const network = new Network(this.#stop.signal);
    const { userId = "", currentQueries = false } = options;
    this.api = connectServices(url, { token, userId }, currentQueries);
    this.#context = { url, token, userId, services: this.api, network, timeoutMs, minBackoffMs, maxBackoffMs };
    this.#store = options.store ?? noStore;
    this.outbox = new Outbox(this.#context, this.#store, this.#stop.signal);
    this.files = new Files(this.#context, this.#stop.signal);
  }

  /**
   * Starts following a board, and returns without waiting. With `presence`, others see that the user is on the
   * board, and the board's state lists who else is there.
   */
  follow(boardId: string, { presence = false }: { presence?: boolean } = {}): LiveBoard {
    const { signal } = this.#stop;
    signal.throwIfAborted();
    const parts = { context: this.#context, outbox: this.outbox, store: this.#store, signal };
    const live = new LiveBoard(boardId, presence, parts);
    this.#track(live.done);
    return live;
  }

  /** Calls onChange when the results of queries about the user may have changed, and after each reconnection. */
  followHome(onChange: (change: api.HomeChange) => void, onStatus: (status: Status) => void = () => {}): Following {
    this.#stop.signal.throwIfAborted();
    const stop = new AbortController();
    this.#stop.signal.addEventListener("abort", () => stop.abort(), { signal: stop.signal });
    const follower = {
      topic: () => ({ boardId: "", after: "" }),
      apply: ({ home }: api.WatchResponse) => home && onChange(home),
      onStatus,
    };
    const done = new Link(this.#context, follower, stop.signal).run();
    this.#track(done);
    return {
      close() {
        stop.abort();
        return done;
      },
    };
  }

  /**
   * Yields the events of every board that the user may see, in the log's order, and resumes after a failure. A
   * frame may have no events. To resume in a later run, save each frame's `position` once it is handled.
   */
  feed(options: FeedOptions = {}): AsyncGenerator<api.ReplayLogResponse, void> {
    this.#stop.signal.throwIfAborted();
    return readFeed(this.#context, options, this.#stop.signal);
  }

  /**
   * Pulls from a subscription, calls `handle` with each delivery in turn, and acknowledges it unless `handle` throws.
   * If it throws, the delivery returns after the subscription's ack wait, and its board's later events wait for it.
   * After a crash, a delivery may come again with the same id. The promise resolves once the worker is stopped, and
   * rejects only with a permanent refusal.
   */
  work(subscriptionId: string, handle: Handler, options: WorkOptions = {}): Promise<void> {
    this.#stop.signal.throwIfAborted();
    const done = new Worker(this.#context, subscriptionId, handle, options, this.#stop.signal).run();
    this.#track(done.catch(() => {}));
    return done;
  }

  /**
   * Sends edits through the outbox without adding bases. If `boardId` is empty and the first edit is
   * `createBoard`, a new id is generated.
   */
  submit(boardId: string, ...edits: [Edit, ...Edit[]]): Pending {
    const commands = edits.map(commandOf);
    const id = boardId || (commands[0]?.kind.case === "createBoard" ? newId() : "");
    checkId("board id", id);
    return this.outbox.add(create(api.SubmitRequestSchema, { boardId: id, commands, requestId: newId() }));
  }

  /**
   * Returns the board as it was just after event `seq`. Only the differences from `known` are fetched, so
   * `known` must be a board that the server has confirmed.
   */
  async boardAt(known: Board, seq: bigint, options: { signal?: AbortSignal; timeoutMs?: number } = {}): Promise<Board> {
    const span = { from: { case: "fromSeq", value: known.seq }, to: { case: "toSeq", value: seq } } as const;
    const pages: api.Change[][] = [];
    for (let pageToken = ""; ; ) {
      const page = await this.api.replay.diffBoard({ boardId: known.id, ...span, pageToken }, options);
      pages.push(page.changes);
      pageToken = page.nextPageToken;
      if (!pageToken) {
        return known.apply(pages.flat(), page.toCursor);
      }
    }
  }

  /**
   * Deletes the saved boards that the user may no longer see, and returns their ids. A followed board does this by
   * itself. For the others, call this when the home channel says that `boards` changed.
   */
  async pruneStore(): Promise<string[]> {
    const saved = [...(await this.#store.list(boardPrefix)).keys()].map((key) => key.slice(boardPrefix.length));
    const options = { signal: this.#stop.signal, timeoutMs: this.#context.timeoutMs };
    const lost: string[] = [];
    while (saved.length > 0) {
      const { boards } = await this.api.replay.getCursors({ boardIds: saved.splice(0, boardsPerCheck) }, options);
      for (const { boardId } of boards.filter(({ closed }) => closed?.reason === api.Reason.BOARD_NOT_FOUND)) {
        await this.#store.delete(boardPrefix + boardId);
        lost.push(boardId);
      }
    }
    return lost;
  }

  /** Stops the client. Unsent edits stay in the store. To wait until they are sent, call `outbox.flush` first. */
  async close(): Promise<void> {
    this.#stop.abort(new Error("the client was closed"));
    await Promise.allSettled([...this.#running, ...this.outbox.entries.map((entry) => entry.saved)]);
  }

  #track(work: Promise<void>): void {
    this.#running.add(work);
    void work.finally(() => this.#running.delete(work));
  }
}
