import type { Client } from "@boardlog/client";
import type { User } from "@boardlog/client/api";
import { Cell } from "./cell";

const namesPerCall = 1000;
const retryMs = 5000;
const timeoutMs = 20_000;

/** Users' names by id. Missing names are fetched in batches. */
export class Names extends Cell<ReadonlyMap<string, string>> {
  readonly #asked = new Set<string>();
  readonly #wanted: string[] = [];

  constructor(
    private readonly client: Client,
    user: User,
  ) {
    super(new Map([[user.id, user.name]]).set("", "Someone"));
  }

  /** Returns a user's name, or a placeholder until the name has been fetched. */
  of(userId: string): string {
    if (!this.current.has(userId) && !this.#asked.has(userId)) {
      this.#asked.add(userId);
      if (this.#wanted.push(userId) % namesPerCall === 1) {
        setTimeout(() => this.#fetch(this.#wanted.splice(0, namesPerCall)));
      }
    }
    return this.current.get(userId) ?? "…";
  }

  /** Fetches the known names again, because a user may have been renamed or erased. */
  refresh(): void {
    const userIds = [...this.current.keys()].filter(Boolean);
    while (userIds.length > 0) {
      void this.#fetch(userIds.splice(0, namesPerCall));
    }
  }

  async #fetch(userIds: string[]): Promise<void> {
    try {
      const { names } = await this.client.api.user.getUserNames({ userIds }, { timeoutMs });
      this.set(new Map([...this.current, ...userIds.map((id) => [id, names[id] ?? "Former user"] as const)]));
    } catch {
      setTimeout(() => {
        for (const id of userIds) {
          this.#asked.delete(id);
        }
        this.set(new Map(this.current));
      }, retryMs);
    }
  }
}
