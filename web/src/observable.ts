/** Holds an immutable value, and notifies listeners when the value is replaced. */
export class Observable<T> {
  #current: T;
  readonly #listeners = new Set<(current: T) => void>();

  constructor(initial: T) {
    this.#current = initial;
  }

  /** The newest value. It is the same object until something changes. */
  get current(): T {
    return this.#current;
  }

  /** Calls listener after each change, until the returned function is called. */
  readonly subscribe = (listener: (current: T) => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  /** Resolves with the first value that passes `test`, starting with the current value. */
  until(test: (current: T) => boolean): Promise<T> {
    return new Promise((resolve) => {
      const check = (current: T): void => {
        if (test(current)) {
          unsubscribe();
          resolve(current);
        }
      };
      const unsubscribe = this.subscribe(check);
      check(this.#current);
    });
  }

  protected update(change: Partial<T>): void {
    this.#current = { ...this.#current, ...change };
    for (const listener of [...this.#listeners]) {
      try {
        listener(this.#current);
      } catch (error) {
        // Rethrow later as an uncaught error, so that it does not interrupt the code that made the change.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}
