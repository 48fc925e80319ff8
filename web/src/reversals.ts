// Predicts an undo from the changes of the request that it names. Like any prediction, it is dropped if the server
// refuses the undo, and applying it twice is harmless.

import { create, type DescMessage, equals } from "@bufbuild/protobuf";
import * as api from "./api.js";
import type { Fields } from "./targets.js";

type Records = Map<string, api.Record>;
type Change = Pick<api.Change, "key" | "before" | "after">;

const rememberedRequests = 500;

/** Returns the id of the request that a command undoes, if it names one. */
export function undoneBy({ kind }: api.Command): string | undefined {
  return kind.case === "undo" && kind.value.target.case === "requestId" ? kind.value.target.value : undefined;
}

/** The changes that the user's latest requests made, by request id. */
export class Reversals {
  readonly #changes = new Map<string, readonly Change[]>();

  /** Notes what the server says that a request changed. It replaces what was predicted. */
  noteEvents(requestId: string, events: readonly api.Event[]): void {
    const own = events.filter((event) => event.requestId === requestId && !event.housekeeping);
    this.#note(
      requestId,
      own.flatMap((event) => event.changes),
    );
  }

  /** Notes what a request is predicted to change. */
  notePrediction(requestId: string, before: Records, after: Records): void {
    const keys = [...new Set([...before.keys(), ...after.keys()])].filter((key) => before.get(key) !== after.get(key));
    this.#note(
      requestId,
      keys.map((key) => ({ key, before: before.get(key), after: after.get(key) })),
    );
  }

  clear(): void {
    this.#changes.clear();
  }

  /** Takes a request's changes back, in place. It does nothing for a request that it does not know. */
  reverse(records: Records, requestId: string): void {
    for (const { key, before, after } of [...(this.#changes.get(requestId) ?? [])].reverse()) {
      const current = records.get(key);
      if (!before) {
        records.delete(key);
      } else if (!after) {
        records.set(key, current ?? before);
      } else if (current) {
        records.set(key, reverted(current, before, after));
      }
    }
  }

  #note(requestId: string, changes: readonly Change[]): void {
    this.#changes.set(requestId, changes);
    const [oldest] = this.#changes.keys();
    if (oldest && this.#changes.size > rememberedRequests) {
      this.#changes.delete(oldest);
    }
  }
}

/** Restores only the fields that changed, so that others' later edits to the record stay. */
function reverted(current: api.Record, before: api.Record, after: api.Record): api.Record {
  const schema = api.RecordSchema.fields.find((field) => field.localName === current.value.case)?.message;
  if (!schema) {
    return current;
  }
  const was: Fields = { ...before.value.value };
  const became: Fields = { ...after.value.value };
  const content: Fields = { ...current.value.value };
  for (const { localName: name } of schema.members) {
    if (!isSame(schema, name, was, became)) {
      content[name] = was[name];
    }
  }
  return { ...current, value: { case: current.value.case, value: content } as api.Record["value"] };
}

function isSame(schema: DescMessage, name: string, a: Fields, b: Fields): boolean {
  return equals(schema, create(schema, { [name]: a[name] }), create(schema, { [name]: b[name] }));
}
