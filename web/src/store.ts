import { type IDBPDatabase, type IDBPObjectStore, openDB } from "idb";

/**
 * Keeps boards and unsent edits between runs, for one user of one server. Several clients may
 * share it. A call resolves once its effect is durable.
 */
export interface Store {
  get(key: string): Promise<Uint8Array | undefined>;
  /** Returns the entries whose keys start with prefix, in key order. */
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
type Writable = IDBPObjectStore<unknown, [typeof table], typeof table, "readwrite">;

/** Returns a store in the browser's IndexedDB. Use a different name for each user and server. */
export function indexedDbStore(name: string): Store {
  let opening: Promise<IDBPDatabase> | undefined;
  const forget = (): void => {
    opening?.then((database) => database.close()).catch(() => {});
    opening = undefined;
  };
  const open = (): Promise<IDBPDatabase> => {
    opening ??= openDB(name, 1, {
      upgrade: (database) => database.createObjectStore(table),
      blocking: forget,
      terminated: forget,
    }).catch((error: unknown) => {
      opening = undefined;
      throw error;
    });
    return opening;
  };
  // Strict durability is needed, because by default a browser reports success before a write reaches the disk.
  const write = async (change: (store: Writable) => Promise<unknown>): Promise<void> => {
    const { store, done } = (await open()).transaction(table, "readwrite", { durability: "strict" });
    await Promise.all([change(store), done]);
  };
  return {
    get: async (key) => (await open()).get(table, key),
    async list(prefix) {
      const range = IDBKeyRange.bound(prefix, `${prefix}\uffff`);
      const { store } = (await open()).transaction(table);
      const [keys, values] = await Promise.all([store.getAllKeys(range), store.getAll(range)]);
      return new Map(keys.map((key, index) => [String(key), values[index]]));
    },
    put: (key, value) => write((store) => store.put(value, key)),
    delete: (key) => write((store) => store.delete(key)),
  };
}
