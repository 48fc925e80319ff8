import { Cell } from "./cell";

/** Text that the user has typed and not saved. `base` is the text as it was before they started. */
export interface Draft {
  readonly text: string;
  readonly base: string;
}

export interface KeptDraft extends Draft {
  /** The screen that it was typed on, without the base path. */
  readonly path: string;
  /** A quiet draft comes back with its field, and is never announced. */
  readonly quiet?: boolean;
}

interface Saved {
  /** The user's last sign-out before these drafts were typed. */
  readonly signedOut: string | null;
  readonly drafts: [string, KeptDraft][];
}

const isChanged = ({ text, base }: Draft) => text.trim() !== base.trim();

/**
 * One user's unsaved text in this tab, by key. A draft outlives its editor and a reload. It ends only when it is saved
 * or discarded, or when the user signs out in any tab.
 */
export class Drafts extends Cell<ReadonlyMap<string, KeptDraft>> {
  /** How many editors show each key. */
  readonly #editors = new Map<string, number>();
  readonly #name: string;
  readonly #signOutName: string;

  constructor(userId: string) {
    super(new Map());
    this.#name = `drafts ${userId}`;
    this.#signOutName = `signed out ${userId}`;
    this.#load();
    // The listener outlasts the account, because the tab may hear that the session has ended before it hears why.
    addEventListener("storage", ({ key }) => key === this.#signOutName && this.#load());
  }

  /** The drafts that no editor shows, oldest first. */
  stranded(): [string, KeptDraft][] {
    return [...this.current].filter(([key, draft]) => !this.#editors.has(key) && !draft.quiet && isChanged(draft));
  }

  put(key: string, draft?: KeptDraft): void {
    const next = new Map(this.current);
    if (draft) {
      next.set(key, draft);
    } else {
      next.delete(key);
    }
    this.set(next);
    const drafts = [...next].filter(([, each]) => isChanged(each));
    try {
      const saved: Saved = { signedOut: localStorage.getItem(this.#signOutName), drafts };
      sessionStorage.setItem(this.#name, JSON.stringify(saved));
    } catch {
      // The tab's storage is full. The draft stays in memory, so only a reload loses it.
    }
  }

  /** Notes that an editor shows a key, until the returned function is called. */
  show(key: string): () => void {
    this.#countEditors(key, 1);
    return () => {
      this.#countEditors(key, -1);
      const draft = this.current.get(key);
      if (draft && !isChanged(draft) && !this.#editors.has(key)) {
        this.put(key);
      }
    };
  }

  /** Other tabs erase their drafts at once. One that shows another site does so when it returns. */
  eraseInEveryTab(): void {
    localStorage.setItem(this.#signOutName, String(Date.now()));
    this.#load();
  }

  #countEditors(key: string, change: number): void {
    const editors = (this.#editors.get(key) ?? 0) + change;
    if (editors > 0) {
      this.#editors.set(key, editors);
    } else {
      this.#editors.delete(key);
    }
    if (this.current.has(key)) {
      this.set(new Map(this.current));
    }
  }

  #load(): void {
    const saved: Saved | null = JSON.parse(sessionStorage.getItem(this.#name) ?? "null");
    const isValid = saved?.signedOut === localStorage.getItem(this.#signOutName);
    if (!isValid) {
      sessionStorage.removeItem(this.#name);
    }
    this.set(new Map(isValid ? saved?.drafts : []));
  }
}
