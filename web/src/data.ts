import { create, equals, fromJsonString, type JsonValue, toJson } from "@bufbuild/protobuf";
import { StructSchema, type Value, ValueSchema } from "@bufbuild/protobuf/wkt";
import type { Board } from "./board.js";
import type { Edit } from "./edits.js";

/** A record of a `Namespace`. */
export interface Data<T> {
  readonly key: string;
  readonly value: T;
  /** Who last changed the value. */
  readonly authorId: string;
}

/** A kind of application data, whose values are of type `T`. In every method, the card id `""` means the board itself. */
export class Namespace<T = JsonValue> {
  readonly #parse: (json: JsonValue) => T;

  /** `parse` checks each value that is read. Without it, values are trusted to be of type `T`. */
  constructor(
    readonly name: string,
    parse: (json: JsonValue) => T = (json) => json as T,
  ) {
    this.#parse = parse;
  }

  get(board: Board, cardId: string, key: string): T | undefined {
    const value = board.data(cardId, this.name, key)?.value;
    return value && this.decode(value);
  }

  /** Returns the records on a card, by key. */
  all(board: Board, cardId: string): Data<T>[] {
    return board
      .allData(cardId, this.name)
      .flatMap(({ id, value, authorId }) => (value ? [{ key: id, value: this.decode(value), authorId }] : []));
  }

  /** Returns the edit that stores a whole value. */
  put(cardId: string, key: string, value: T): Edit {
    return { putData: { cardId, namespace: this.name, key, value: this.encode(value) } };
  }

  /**
   * Returns the edit that sets some top-level fields of the value that `board` shows, and removes those given as
   * `undefined`. Other fields stay as they are on the server.
   */
  update(board: Board, cardId: string, key: string, fields: Partial<T>): Edit {
    const shown = board.data(cardId, this.name, key)?.value;
    const kept = shown?.kind.case === "structValue" ? toJson(StructSchema, shown.kind.value) : {};
    const value = encode({ ...(kept as object), ...fields });
    return { putData: { cardId, namespace: this.name, key, value, base: { value: shown } } };
  }

  delete(cardId: string, key: string): Edit {
    return { deleteData: { cardId, namespace: this.name, key } };
  }

  /** Converts a value for the API. It throws for a number that JSON cannot hold. */
  encode(value: T): Value {
    return encode(value);
  }

  /** Converts a value from a record, an event or a card's view. */
  decode(value: Value): T {
    return this.#parse(toJson(ValueSchema, value));
  }
}

function encode(value: unknown): Value {
  const text = JSON.stringify(value, (name, part) => {
    if (typeof part === "number" && !Number.isFinite(part)) {
      throw new RangeError(`JSON cannot hold the number ${part}${name && ` in ${JSON.stringify(name)}`}`);
    }
    return part;
  });
  if (text === undefined) {
    throw new TypeError("a data value must be JSON; to remove a record, use delete");
  }
  return fromJsonString(ValueSchema, text);
}

export function sameValue(a: Value | undefined, b: Value | undefined): boolean {
  return a && b ? equals(ValueSchema, a, b) : a === b;
}

/**
 * Returns `current` with the top-level fields that differ between `base` and `proposed`, as the server merges them.
 * Where the server would find a conflict, `proposed` wins.
 */
export function merged(base: Value | undefined, current: Value | undefined, proposed: Value): Value {
  const [was, is, wanted] = [base ? fieldsOf(base) : new Map<string, Value>(), fieldsOf(current), fieldsOf(proposed)];
  if (!was || !is || !wanted) {
    return proposed;
  }
  for (const name of new Set([...was.keys(), ...wanted.keys()])) {
    const field = wanted.get(name);
    if (!field) {
      is.delete(name);
    } else if (!sameValue(was.get(name), field)) {
      is.set(name, field);
    }
  }
  const value = create(StructSchema);
  value.fields = Object.fromEntries(is);
  return create(ValueSchema, { kind: { case: "structValue", value } });
}

// A Map, because a field may be called "constructor" or "__proto__".
function fieldsOf(value: Value | undefined): Map<string, Value> | undefined {
  return value?.kind.case === "structValue" ? new Map(Object.entries(value.kind.value.fields)) : undefined;
}
