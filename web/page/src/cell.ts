import { useSyncExternalStore } from "react";

interface Source<T> {
  readonly current: T;
  subscribe(listener: () => void): () => void;
}

/** Returns the current value of a Cell, a live board or the outbox, and renders again when it changes. */
export function useCurrent<T>(source: Source<T>): T {
  return useSyncExternalStore(source.subscribe, () => source.current);
}

/** A value that lives outside any component. */
export class Cell<T> implements Source<T> {
  readonly #listeners = new Set<() => void>();

  constructor(public current: T) {}

  readonly subscribe = (listener: () => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  set(value: T): void {
    this.current = value;
    for (const listener of this.#listeners) {
      listener();
    }
  }
}
