import { type Client, newId, refusalOf } from "@boardlog/client";
import { Reason } from "@boardlog/client/api";
import { rememberEdit } from "../board/editor";
import { Cell } from "../cell";
import { checkSessionAfter } from "../queries";
import { toast } from "../shell/toast";

const atOnce = 2;
const mostQueued = 100;

export interface Upload {
  /** Also the id of the attachment that it becomes. */
  readonly id: string;
  readonly boardId: string;
  readonly cardId: string;
  readonly file: File;
  readonly state: "waiting" | "sending" | "failed";
  readonly sent: number;
  readonly error?: unknown;
}

export function mayRetry({ state, error }: Upload): boolean {
  return state === "failed" && refusalOf(error)?.reason !== Reason.TOO_LARGE;
}

const queues = new WeakMap<Client, Uploads>();

/** Returns the user's uploads. They belong to the client, so they go on after their card is closed. */
export function uploadsOf(client: Client): Uploads {
  const uploads = queues.get(client) ?? new Uploads(client);
  queues.set(client, uploads);
  return uploads;
}

/** Uploads files and attaches each to its card. A failed upload stays until the user retries or removes it. */
class Uploads extends Cell<readonly Upload[]> {
  readonly #sending = new Map<string, AbortController>();

  constructor(private readonly client: Client) {
    super([]);
    // A file is not stored in the browser as an edit is, so closing the tab would lose it.
    addEventListener("beforeunload", (event) => this.#sending.size > 0 && event.preventDefault());
  }

  add(boardId: string, cardId: string, files: readonly File[]): void {
    if (this.current.length + files.length > mostQueued) {
      toast(`Nothing was attached, because at most ${mostQueued} files can wait to be uploaded.`);
      return;
    }
    const added = files.map((file): Upload => ({ id: newId(), boardId, cardId, file, state: "waiting", sent: 0 }));
    this.set([...this.current, ...added]);
    this.#startNext();
  }

  /** Retries every failed upload, because one outage fails all that were waiting. */
  retry(): void {
    for (const { id } of this.current.filter(mayRetry)) {
      this.#update(id, { state: "waiting", sent: 0, error: undefined });
    }
    this.#startNext();
  }

  remove(id: string): void {
    this.#sending.get(id)?.abort();
    this.set(this.current.filter((upload) => upload.id !== id));
  }

  #update(id: string, change: Partial<Upload>): void {
    this.set(this.current.map((upload) => (upload.id === id ? { ...upload, ...change } : upload)));
  }

  #startNext(): void {
    for (const upload of this.current
      .filter(({ state }) => state === "waiting")
      .slice(0, atOnce - this.#sending.size)) {
      void this.#send(upload);
    }
  }

  async #send({ id, boardId, cardId, file }: Upload): Promise<void> {
    const stop = new AbortController();
    this.#sending.set(id, stop);
    this.#update(id, { state: "sending" });
    try {
      const options = { signal: stop.signal, onProgress: (sent: number) => this.#update(id, { sent }) };
      const { fileId, name } = await this.client.files.upload(boardId, file, options);
      stop.signal.throwIfAborted();
      rememberEdit(this.client.submit(boardId, { addAttachment: { cardId, attachmentId: id, fileId, name } }));
      this.remove(id);
    } catch (error) {
      checkSessionAfter(error);
      this.#update(id, { state: "failed", error });
    }
    this.#sending.delete(id);
    this.#startNext();
  }
}
