import { type Client, newId, refusalOf } from "@boardlog/client";
import { type ImportTrelloResponse, Reason, Visibility } from "@boardlog/client/api";
import { Cell } from "../cell";
import { localTimeZone } from "../format";
import { messageOf } from "../messages";
import { checkSessionAfter } from "../queries";
import { toast } from "../shell/toast";
import { type Person, peopleIn } from "./people";

const maxBytes = 256 << 20;
const maxFiles = 100;

export interface Job {
  readonly id: string;
  readonly file: File;
  /** A `ready` file waits for the user, and a `waiting` one for its turn. */
  readonly state: "reading" | "ready" | "waiting" | "importing" | "done" | "failed";
  readonly people: readonly Person[];
  readonly options?: ImportOptions;
  readonly result?: ImportTrelloResponse;
  readonly problem?: string;
  readonly mayRetry?: boolean;
}

export interface ImportOptions {
  readonly workspaceId: string;
  /** Whether the workspace's members get access. */
  readonly shared: boolean;
  /** E-mail addresses by Trello user name. */
  readonly emails: Readonly<Record<string, string>>;
  readonly withoutRoles: boolean;
}

const queues = new WeakMap<Client, ImportQueue>();

/** Returns the signed-in user's queue. It outlives the dialog and the screen, so no outcome is lost with them. */
export function queueOf(client: Client): ImportQueue {
  const queue = queues.get(client) ?? new ImportQueue(client);
  queues.set(client, queue);
  return queue;
}

/** Reads and imports Trello exports, one at a time, because each is held in memory whole. */
export class ImportQueue extends Cell<readonly Job[]> {
  /** Whether the user can see the jobs. If not, a toast tells each outcome. */
  isWatched = false;
  #working = false;

  constructor(private readonly client: Client) {
    super([]);
  }

  add(files: readonly File[]): void {
    const room = Math.max(0, maxFiles - this.current.length);
    if (files.length > room) {
      toast(`Only ${room} of the ${files.length} files were taken. The list holds ${maxFiles} at a time.`);
    }
    const jobs = files.slice(0, room).map((file): Job => ({ id: newId(), file, state: "reading", people: [] }));
    this.set([...this.current, ...jobs]);
    void this.#work();
  }

  /** Imports the files that are ready. The same file with the same options never makes a second board. */
  start(options: ImportOptions): void {
    this.set(this.current.map((job) => (job.state === "ready" ? { ...job, state: "waiting", options } : job)));
    void this.#work();
  }

  /** Reads a failed file again, so that the user can start it with other options. */
  retry(id: string): void {
    this.#update(id, { state: "reading", problem: undefined });
    void this.#work();
  }

  remove(unwanted: (job: Job) => boolean): void {
    this.set(this.current.filter((job) => !unwanted(job)));
  }

  #update(id: string, change: Partial<Job>): void {
    this.set(this.current.map((job) => (job.id === id ? { ...job, ...change } : job)));
  }

  async #work(): Promise<void> {
    if (this.#working) {
      return;
    }
    this.#working = true;
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    const next = () => this.current.find(({ state }) => state === "reading" || state === "waiting");
    for (let job = next(); job; job = next()) {
      try {
        await (job.state === "reading" ? this.#read(job) : this.#import(job));
      } catch (error) {
        checkSessionAfter(error);
        const isUnreadable = job.state === "reading" && refusalOf(error)?.reason === Reason.INVALID;
        const mayRetry = !isUnreadable && job.file.size <= maxBytes;
        this.#update(job.id, { state: "failed", problem: messageOf(error), mayRetry });
        this.#tell(`${job.file.name} was not imported. ${messageOf(error)}`);
      }
    }
    removeEventListener("beforeunload", warn);
    this.#working = false;
  }

  async #read({ id, file }: Job): Promise<void> {
    if (file.size > maxBytes) {
      throw new Error("the file is larger than the limit of 256 MiB");
    }
    const people = await peopleIn(file);
    if (people.length === 0) {
      // It is probably no Trello export, and the server can say why.
      await this.client.api.import.importTrello({ file: new Uint8Array(await file.arrayBuffer()), dryRun: true });
    }
    this.#update(id, { state: "ready", people });
  }

  async #import({ id, file, people, options }: Job): Promise<void> {
    this.#update(id, { state: "importing" });
    const emails = new Map(Object.entries(options?.emails ?? {}));
    const result = await this.client.api.import.importTrello({
      file: new Uint8Array(await file.arrayBuffer()),
      timeZone: localTimeZone,
      workspaceId: options?.workspaceId,
      visibility: options?.shared ? Visibility.WORKSPACE : undefined,
      withoutRoles: options?.withoutRoles,
      people: people.map(({ username }) => ({ username, email: emails.get(username) })).filter(({ email }) => email),
    });
    this.#update(id, { state: "done", result });
    this.#tell(`“${result.name}” is imported.`);
  }

  #tell(outcome: string): void {
    if (!this.isWatched) {
      toast(outcome);
    }
  }
}
