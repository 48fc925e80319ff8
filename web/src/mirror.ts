import type * as api from "./api.js";
import { Board, seqOf } from "./board.js";

/** Builds boards from frames. It never shows a partial board: the old one stays until all new records arrive. */
export class Mirror {
  #resumable: boolean;
  #arriving: Map<string, api.Record> | undefined;

  constructor(public board: Board) {
    this.#resumable = board.cursor !== "";
  }

  /** The cursor to resume from. Empty if the board's records must be loaded first. */
  get after(): string {
    return this.#resumable ? this.board.cursor : "";
  }

  /** Applies a whole frame. If events are missing, it throws and applies nothing. */
  apply(frame: api.WatchResponse): void {
    if (frame.reset || frame.firstRecords) {
      this.#resumable = false;
      this.#arriving = frame.firstRecords ? new Map() : undefined;
    }
    if (!frame.cursor && frame.records.length === 0 && frame.events.length === 0) {
      return;
    }
    if (this.#arriving && frame.events.length === 0) {
      this.#receive(this.#arriving, frame);
    } else if (this.#resumable && frame.records.length === 0) {
      this.#advance(frame);
    } else {
      throw new Error("a frame came out of turn");
    }
  }

  #receive(arriving: Map<string, api.Record>, chunk: api.WatchResponse): void {
    for (const record of chunk.records) {
      arriving.set(record.key, record);
    }
    if (chunk.cursor) {
      this.board = new Board(this.board.id, chunk.cursor, arriving);
      this.#resumable = true;
      this.#arriving = undefined;
    }
  }

  #advance(frame: api.WatchResponse): void {
    const start = this.board.seq;
    const fresh = frame.events.filter((event) => event.seq > start);
    const gap = fresh.some((event, index) => event.seq !== start + BigInt(index + 1));
    if (gap || seqOf(frame.cursor) > start + BigInt(fresh.length)) {
      throw new Error(`events are missing after ${start}`);
    }
    const last = fresh.at(-1);
    if (last) {
      const changes = fresh.flatMap((event) => event.changes);
      this.board = this.board.apply(changes, `${last.seq}-${last.tag}`);
    } else if (frame.cursor.startsWith(`${this.board.cursor}-`)) {
      this.board = new Board(this.board.id, frame.cursor, this.board.records);
    }
  }
}
