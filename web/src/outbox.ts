import { Code, ConnectError } from "@connectrpc/connect";
import type { SubmitRequest, SubmitResponse } from "./api.js";
import type { Board } from "./board.js";
import type { Context } from "./context.js";
import { background, isOffline, isUnplugged } from "./network.js";
import { Observable } from "./observable.js";
import { withoutRedacted } from "./redactions.js";
import { Attempt, Retry } from "./retry.js";
import { decodeEntry, encodeEntry, outboxPrefix } from "./saved.js";
import type { Store } from "./store.js";

const maxEntries = 10_000;
const maxBytes = 256 << 20;
/**
 * The server's limit. The server may drop the connection on a larger request, and the outbox would then retry
 * that request forever.
 */
const maxRequestBytes = 4 << 20;
/** How many bytes the slowest connection is assumed to upload within one timeout. */
const uploadPerTimeout = 128 << 10;

/** A request that has no answer yet. */
export interface Pending {
  readonly request: SubmitRequest;
  /** Resolves once the request has been saved in the store. */
  readonly saved: Promise<void>;
  /**
   * Resolves if the server accepts the request. Rejects if the server refuses it or the outbox stops first. You
   * do not have to await it.
   */
  readonly answer: Promise<SubmitResponse>;
}

/** A request that the server refused. `refusalOf(error)` has the details, such as both sides of a conflict. */
export interface Refused {
  readonly request: SubmitRequest;
  readonly error: ConnectError;
}

export interface OutboxState {
  /** Oldest first. */
  readonly waiting: readonly Pending[];
  /** Oldest first, including requests from earlier runs. Each stays until it is discarded. */
  readonly refused: readonly Refused[];
  /** Set while the store is failing. Edits are still sent, but unsent edits may be lost when this client ends. */
  readonly storeError?: unknown;
  /**
   * Set once the outbox has stopped, because the client was closed or the token was refused. Waiting requests
   * stay in the store.
   */
  readonly stopped?: ConnectError;
}

export class Entry implements Pending {
  saved: Promise<void> = Promise.resolve();
  readonly answer: Promise<SubmitResponse>;
  resolve!: (response: SubmitResponse) => void;
  reject!: (error: ConnectError) => void;
  response: SubmitResponse | undefined;

  constructor(
    readonly key: string,
    readonly request: SubmitRequest,
    readonly bytes: number,
  ) {
    this.answer = new Promise((resolve, reject) => Object.assign(this, { resolve, reject }));
    this.answer.catch(() => {});
  }

  /** When the entry was added, in milliseconds since the Unix epoch. */
  get time(): number {
    return Number.parseInt(this.key.slice(outboxPrefix.length), 10);
  }
}

/**
 * Delivers edits so that each applies once, in order for each board. A request is sent again, unchanged, until
 * the server accepts or refuses it. A refused request does not block later requests.
 */
export class Outbox extends Observable<OutboxState> {
  readonly #stop = new AbortController();
  #refusedKeys = new Map<Refused, string>();
  /** The ids of the boards whose requests are being sent. */
  readonly #sending = new Set<string>();
  #lastTime = 0;
  /** @internal Resolves once the entries of earlier runs have been loaded from the store. */
  readonly loaded: Promise<void>;

  /** @internal */
  constructor(
    private readonly context: Context,
    private readonly store: Store,
    signal: AbortSignal,
  ) {
    super({ waiting: [], refused: [] });
    this.loaded = this.#adopt(true);
    // Check the store regularly, because another tab may have been closed with unsent edits. If that tab is
    // still open and sends them too, the server detects the duplicates.
    const sweeper = setInterval(() => isUnplugged() || void this.#adopt(false), context.timeoutMs);
    background(sweeper);
    this.#stop.signal.addEventListener("abort", () => clearInterval(sweeper));
    signal.addEventListener("abort", () => this.#halt(new ConnectError("the client was closed", Code.Canceled)));
  }

  /** Resolves once no request is waiting, even if some were refused. Rejects if the outbox stops first. */
  async flush(): Promise<void> {
    await this.loaded;
    const { waiting, stopped } = await this.until((state) => state.waiting.length === 0 || !!state.stopped);
    if (waiting.length > 0) {
      throw stopped;
    }
  }

  /** Removes a refused request. A waiting request cannot be removed, because the server may have applied it. */
  async discard(refused: Refused): Promise<void> {
    const key = this.#refusedKeys.get(refused);
    if (key) {
      this.#refusedKeys.delete(refused);
      this.update({ refused: [...this.#refusedKeys.keys()] });
      await this.#write(this.store.delete(key));
    }
  }

  /** @internal Removes from the refusals any text that has been redacted on this board. */
  redact(board: Board): void {
    const kept = new Map<Refused, string>();
    let changed = false;
    for (const [refused, key] of this.#refusedKeys) {
      const blanked = withoutRedacted(refused, board);
      kept.set(blanked ?? refused, key);
      if (blanked) {
        changed = true;
        void this.#write(this.#rewrite(key, blanked));
      }
    }
    if (changed) {
      this.#refusedKeys = kept;
      this.update({ refused: [...kept.keys()] });
    }
  }

  /** Stores a refusal again, unless this client or another has discarded it. */
  async #rewrite(key: string, refused: Refused): Promise<void> {
    if ((await this.store.get(key)) && this.#refusedKeys.has(refused)) {
      await this.store.put(key, encodeEntry(refused.request, refused.error));
    }
  }

  /** @internal */
  get entries(): readonly Entry[] {
    return this.current.waiting as readonly Entry[];
  }

  /** @internal */
  add(request: SubmitRequest): Pending {
    const bytes = encodeEntry(request);
    const held = this.entries.reduce((sum, entry) => sum + entry.bytes, bytes.length);
    if (this.current.stopped) {
      throw this.current.stopped;
    }
    if (bytes.length > maxRequestBytes) {
      throw new RangeError(`too many bytes in a request: ${bytes.length}, and the limit is ${maxRequestBytes}`);
    }
    if (this.entries.length + this.#refusedKeys.size >= maxEntries || held > maxBytes) {
      throw new RangeError("the outbox is full until some requests are sent or discarded");
    }
    this.#lastTime = Math.max(this.#lastTime + 1, Date.now());
    const key = `${outboxPrefix}${String(this.#lastTime).padStart(15, "0")}-${request.requestId}`;
    const entry = new Entry(key, request, bytes.length);
    entry.saved = this.store.put(key, bytes);
    void this.#write(entry.saved);
    this.update({ waiting: [...this.entries, entry] });
    void this.#send(request.boardId);
    return entry;
  }

  async #adopt(first: boolean): Promise<void> {
    const before = this.current;
    const stored = await this.store.list(outboxPrefix).catch((storeError: unknown) => this.update({ storeError }));
    // If the outbox was active while the store was read, the list may be out of date. A later check reads it again.
    if (!stored || (!first && (this.current !== before || this.#sending.size > 0))) {
      return;
    }
    const known = new Set([...this.entries.map((entry) => entry.key), ...this.#refusedKeys.values()]);
    const found: Entry[] = [];
    for (const [key, bytes] of [...stored].filter(([key]) => !known.has(key))) {
      try {
        const { request, error } = decodeEntry(bytes);
        if (!error) {
          found.push(new Entry(key, request, bytes.length));
        } else if (first) {
          this.#refusedKeys.set({ request, error }, key);
        }
      } catch (cause) {
        this.update({ storeError: new Error(`${key} is damaged, or comes from a newer build`, { cause }) });
      }
    }
    if (first || found.length > 0) {
      this.#lastTime = Math.max(this.#lastTime, found.at(-1)?.time ?? 0);
      this.update({ waiting: [...found, ...this.entries], refused: [...this.#refusedKeys.keys()] });
    }
    for (const entry of found) {
      void this.#send(entry.request.boardId);
    }
  }

  async #send(boardId: string): Promise<void> {
    if (this.#sending.has(boardId)) {
      return;
    }
    this.#sending.add(boardId);
    await this.loaded;
    const next = (): Entry | undefined => this.entries.find((entry) => entry.request.boardId === boardId);
    for (let entry = next(); entry && !this.current.stopped; entry = next()) {
      await entry.saved.catch(() => {});
      const verdict = await this.#deliver(entry);
      if (verdict) {
        await this.#settle(entry, verdict);
      }
    }
    this.#sending.delete(boardId);
  }

  /**
   * Returns the server's response or refusal, or undefined if the outbox stops. A refused token stops the
   * outbox, and does not count as a refusal of the request.
   */
  async #deliver({ request, bytes }: Entry): Promise<SubmitResponse | ConnectError | undefined> {
    const { context } = this;
    const { signal } = this.#stop;
    const retry = new Retry(context);
    while (!signal.aborted) {
      const attempt = new Attempt(context, signal);
      attempt.allowSilence(context.timeoutMs * (1 + bytes / uploadPerTimeout));
      try {
        return await context.services.board.submit(request, { signal: attempt.signal }).finally(() => attempt.end());
      } catch (cause) {
        const error = ConnectError.from(cause);
        if (!retry.givesUp(error)) {
          const delay = attempt.interrupted ? 0 : retry.delayMs(isOffline(error, attempt.elapsedMs));
          await context.network.pause(delay, signal);
        } else if (error.code === Code.Unauthenticated) {
          this.#halt(error);
        } else {
          return error;
        }
      }
    }
    return undefined;
  }

  /** Saves the result before the board's next request is sent, so that a crash cannot reorder requests. */
  async #settle(entry: Entry, verdict: SubmitResponse | ConnectError): Promise<void> {
    if (verdict instanceof ConnectError) {
      await this.#write(this.store.put(entry.key, encodeEntry(entry.request, verdict)));
      this.#refusedKeys.set({ request: entry.request, error: verdict }, entry.key);
      entry.reject(verdict);
    } else {
      await this.#write(this.store.delete(entry.key));
      entry.response = verdict;
      entry.resolve(verdict);
    }
    this.update({ waiting: this.entries.filter((each) => each !== entry), refused: [...this.#refusedKeys.keys()] });
  }

  async #write(writing: Promise<void>): Promise<void> {
    const storeError = await writing.catch((error: unknown) => error);
    if (storeError !== this.current.storeError) {
      this.update({ storeError });
    }
  }

  #halt(stopped: ConnectError): void {
    if (!this.current.stopped) {
      this.#stop.abort();
      for (const entry of this.entries) {
        entry.reject(stopped);
      }
      this.update({ stopped });
    }
  }
}
