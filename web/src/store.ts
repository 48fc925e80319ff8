import { type IDBPDatabase, openDB } from "idb";

/**
 * Keeps boards and unsent edits between runs, for one user of one server. Several clients may
 * share it. A call resolves once its effect is durable.
 */
export interface Store {
  get(key: string): Promise<Uint8Array | undefined>;
  /** Returns the values whose keys start with prefix, by key, in key order. */
  list(prefix: string): Promise<Map<string, Uint8Array>>;
  put(key: string, value: Uint8Array): Promise<void>;
  delete(key: string): Promise<void>;
}

export const noStore: Store = {
  get: async () => undefined,
  list: async () => new Map(),
  put: async () => {},
  delete: async () => {},
};

const table = "values";

/** Returns a store in the browser's IndexedDB. The name should tell users and servers apart. */
export function indexedDbStore(name: string): Store {
  let opening: Promise<IDBPDatabase> | undefined;
  const forget = (): void => {
    void opening?.then((database) => database.close());
    opening = undefined;
  };
  const open = (): Promise<IDBPDatabase> => {
    opening ??= openDB(name, 1, {
      upgrade: (database) => database.createObjectStore(table),
      blocking: forget,
      terminated: forget,
    });
    return opening;
  };
  return {
    get: async (key) => (await open()).get(table, key),
    async list(prefix) {
      const range = IDBKeyRange.bound(prefix, `${prefix}\uffff`);
      const { store } = (await open()).transaction(table);
      const [keys, values] = await Promise.all([store.getAllKeys(range), store.getAll(range)]);
      return new Map(keys.map((key, index) => [String(key), values[index]]));
    },
    put: async (key, value) => void (await (await open()).put(table, value, key)),
    delete: async (key) => (await open()).delete(table, key),
  };
}
