import { create } from "@bufbuild/protobuf";
import { timestampFromMs, timestampNow } from "@bufbuild/protobuf/wkt";
import * as api from "./api.js";
import { fillBase } from "./bases.js";
import { Board, seqOf } from "./board.js";
import type { Context } from "./context.js";
import { checkId, commandOf, type Edit, newId } from "./edits.js";
import { refusalOf } from "./errors.js";
import { firstStatus, Link } from "./link.js";
import { Mirror } from "./mirror.js";
import { Observable } from "./observable.js";
import type { Entry, Outbox, Pending } from "./outbox.js";
import { predict } from "./predict.js";
import { Reversals, undoneBy } from "./reversals.js";
import { boardPrefix, decodeBoard, encodeBoard } from "./saved.js";
import type { Status } from "./status.js";
import type { Store } from "./store.js";
import type { Visit } from "./transport.js";

const saveDelayMs = 500;
const leaveTimeoutMs = 1_000;

export interface BoardState {
  /** The board to show: `confirmed`, plus the user's edits that `confirmed` does not include yet. */
  readonly board: Board;
  /** The board as the server has sent it. */
  readonly confirmed: Board;
  readonly status: Status;
  /**
   * The user's role, whether it comes from the board, its workspace or the server. Absent until the server has said,
   * and once the user has lost access.
   */
  readonly role?: api.Role;
  /** Who is on the board. Set only while connected, and only if `follow` was called with `presence`. */
  readonly presence?: api.Presence;
}

interface Parts {
  readonly context: Context;
  readonly outbox: Outbox;
  readonly store: Store;
  readonly signal: AbortSignal;
}

/** A board that stays current, and shows its user's edits at once. */
export class LiveBoard extends Observable<BoardState> {
  /** Identifies this follower among the visitors in `presence`, where the user may have other windows too. */
  readonly clientId = newId();
  readonly #stop = new AbortController();
  readonly #parts: Parts;
  readonly #visit: Visit | undefined;
  #mirror: Mirror;
  /** The requests whose predicted effects are shown on top of the confirmed board, oldest first. */
  #guessed: Entry[] = [];
  /** The ids of waiting requests whose events arrived before the server's response. */
  #landed = new Set<string>();
  readonly #reversals = new Reversals();
  #saving: ReturnType<typeof setTimeout> | undefined;
  /** @internal Resolves once this board has stopped and no longer uses the store. */
  readonly done: Promise<void>;

  /** @internal */
  constructor(boardId: string, presence: boolean, parts: Parts) {
    checkId("board id", boardId);
    const empty = new Board(boardId);
    super({ board: empty, confirmed: empty, status: firstStatus() });
    this.#parts = parts;
    this.#mirror = new Mirror(empty);
    this.#visit = presence
      ? { request: create(api.SetPresenceRequestSchema, { boardId, clientId: this.clientId }) }
      : undefined;
    parts.signal.addEventListener("abort", () => this.#stop.abort(), { signal: this.#stop.signal });
    this.done = this.#run(boardId);
  }

  /**
   * Shows edits at once, and sends them as one request, so either all of them apply or none does. An edit with
   * no base gets the value now shown as its base, so that it cannot overwrite a change that the user never saw.
   */
  edit(...edits: [Edit, ...Edit[]]): Pending {
    if (this.#stop.signal.aborted || edits.length === 0) {
      throw new Error(edits.length === 0 ? "a request needs at least one edit" : "the board has been closed");
    }
    const { id: boardId, cursor: since, records } = this.current.board;
    const commands = edits.map(commandOf);
    const seen = new Map(records);
    for (const command of commands) {
      fillBase(seen, command);
      predict(seen, command, { userId: this.#parts.context.userId, time: timestampNow() });
    }
    return this.#parts.outbox.add(create(api.SubmitRequestSchema, { boardId, commands, since, requestId: newId() }));
  }

  /** Tells other visitors what the user is doing and which card is open. Requires `presence` in `follow`. */
  setPresence(state: api.PresenceState, cardId = ""): void {
    if (!this.#visit) {
      throw new Error("follow the board with { presence: true } first");
    }
    if (cardId) {
      checkId("card id", cardId);
    }
    this.#visit.request = { ...this.#visit.request, state, cardId };
    this.#visit.onChange?.();
  }

  /** Stops following. Waiting edits are still sent while the client is open. */
  close(): Promise<void> {
    this.#stop.abort();
    return this.done;
  }

  async #run(boardId: string): Promise<void> {
    const { context, outbox, store } = this.#parts;
    const unsubscribe = outbox.subscribe(() => this.#reconcile());
    // The error is ignored, because a saved board is only a cache. Without it, the board is downloaded.
    await store
      .get(boardPrefix + boardId)
      .then((bytes) => {
        this.#mirror = bytes ? new Mirror(decodeBoard(boardId, bytes)) : this.#mirror;
      })
      .catch(() => {});
    this.#reconcile();
    const follower = {
      topic: () => ({ boardId, after: this.#mirror.after, visit: this.#visit }),
      apply: (frame: api.WatchResponse) => this.#apply(frame),
      onStatus: (status: Status) => {
        const shutOut = refusalOf(status.error)?.reason === api.Reason.BOARD_NOT_FOUND;
        this.update({ status, ...(status.error && { presence: undefined }), ...(shutOut && { role: undefined }) });
      },
    };
    await new Link(context, follower, this.#stop.signal).run();
    unsubscribe();
    this.#stop.abort();
    const leaving = this.#leave();
    if (refusalOf(this.current.status.error)?.reason === api.Reason.BOARD_NOT_FOUND) {
      clearTimeout(this.#saving);
      await store.delete(boardPrefix + boardId).catch(() => {});
    } else if (this.#saving) {
      await this.#save();
    }
    await leaving;
  }

  /**
   * Removes the user's presence if it was set by polling, because it would otherwise stay until it expires.
   * Presence that was set over a WebSocket ends when the socket closes.
   */
  async #leave(): Promise<void> {
    if (this.#visit && this.current.status.transport === "long-poll") {
      const gone = { ...this.#visit.request, state: api.PresenceState.GONE };
      await this.#parts.context.services.presence.setPresence(gone, { timeoutMs: leaveTimeoutMs }).catch(() => {});
    }
  }

  #apply(frame: api.WatchResponse): void {
    this.#mirror.apply(frame);
    if (frame.reset) {
      // Stop predicting accepted requests. Their effects are either in the new records or in a history that no
      // longer exists.
      this.#guessed = this.#guessed.filter((entry) => !entry.response);
      this.#landed.clear();
    }
    for (const event of frame.events) {
      this.#landed.add(event.requestId);
    }
    for (const { request } of this.#guessed.filter(({ request }) => this.#landed.has(request.requestId))) {
      this.#reversals.noteEvents(request.requestId, frame.events);
    }
    // A predicted undo must not bring back redacted text, or records of another history.
    if (frame.reset || frame.events.some(({ type }) => type === "record.redacted")) {
      this.#reversals.clear();
    }
    if (frame.presence) {
      this.update({ presence: frame.presence });
    }
    if (frame.role && frame.role !== this.current.role) {
      this.update({ role: frame.role });
    }
    if (this.#mirror.board !== this.current.confirmed) {
      this.#saving ??= setTimeout(() => void this.#save(), saveDelayMs);
      this.#reconcile();
    }
  }

  /**
   * Recomputes the board to show. A request's predicted effect stays until its events arrive, the confirmed
   * board reaches the cursor in its response, or the request is refused.
   */
  #reconcile(): void {
    const confirmed = this.#mirror.board;
    const waiting = this.#parts.outbox.entries.filter(({ request }) => request.boardId === confirmed.id);
    const accepted = this.#guessed.filter(({ response }) => response && seqOf(response.cursor) > confirmed.seq);
    const hasLanded = ({ request }: Entry): boolean => this.#landed.has(request.requestId);
    const guessed = [...new Set([...accepted, ...waiting])].filter((entry) => !hasLanded(entry));
    this.#landed = new Set(waiting.filter(hasLanded).map(({ request }) => request.requestId));

    // A new undo starts from the confirmed board, because it needs the changes of the request that it names.
    const extended =
      confirmed === this.current.confirmed &&
      this.#guessed.every((entry, at) => entry === guessed[at]) &&
      !guessed.slice(this.#guessed.length).some(({ request }) => request.commands.some(undoneBy));
    const [start, fresh] = extended ? [this.current.board, guessed.slice(this.#guessed.length)] : [confirmed, guessed];
    this.#guessed = guessed;
    if (!extended || fresh.length > 0) {
      this.update({ confirmed, board: this.#guess(start, fresh) });
    }
    this.#parts.outbox.redact(confirmed);
  }

  #guess(start: Board, entries: Entry[]): Board {
    if (entries.length === 0) {
      return start;
    }
    const records = new Map(start.records);
    const undone = new Set(entries.flatMap(({ request }) => request.commands.map(undoneBy)));
    for (const { request, time } of entries) {
      const before = undone.has(request.requestId) && new Map(records);
      for (const command of request.commands) {
        this.#reversals.reverse(records, undoneBy(command) ?? "");
        predict(records, command, { userId: this.#parts.context.userId, time: timestampFromMs(time) });
      }
      if (before) {
        this.#reversals.notePrediction(request.requestId, before, records);
      }
    }
    return new Board(start.id, start.cursor, records);
  }

  async #save(): Promise<void> {
    clearTimeout(this.#saving);
    this.#saving = undefined;
    const { board } = this.#mirror;
    await this.#parts.store.put(boardPrefix + board.id, encodeBoard(board)).catch(() => {});
  }
}
