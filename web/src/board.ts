import type * as api from "./api.js";

/** The content of a record. `id` is the last part of the record's key. */
export type Identified<T> = T & { readonly id: string };

type Kind = NonNullable<api.Record["value"]["case"]>;
type Content<K extends Kind> = Extract<api.Record["value"], { case: K }>["value"];

export function seqOf(cursor: string): bigint {
  return BigInt(cursor.split("-")[0] ?? 0);
}

// An unchanged record has the same view object in every version of a board. A user interface can therefore
// compare by identity and skip rendering it.
const views = new WeakMap<api.Record, Identified<object>>();

function viewOf(record: api.Record): Identified<object> {
  let view = views.get(record);
  if (!view) {
    view = { ...record.value.value, id: record.key.slice(record.key.lastIndexOf("/") + 1) };
    views.set(record, view);
  }
  return view;
}

/**
 * Returns the name of the group in which a record is listed. A card's group is the cards of its list. Other
 * records share a group if their keys differ only in the id.
 */
export function groupOf(record: api.Record): string {
  const { key, value } = record;
  return value.case === "card" ? `lists/${value.value.listId}/cards` : key.slice(0, key.lastIndexOf("/"));
}

export function rankOf({ value: { value } }: api.Record): string {
  return value && "rank" in value ? value.rank : "";
}

function compare<T>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

function ageOf({ value: { value } }: api.Record): number {
  const time = value && "createdAt" in value ? value.createdAt : undefined;
  return time ? Number(time.seconds) + time.nanos / 1e9 : 0;
}

function inOrder(a: api.Record, b: api.Record): number {
  return compare(rankOf(a), rankOf(b)) || ageOf(a) - ageOf(b) || compare(a.key, b.key);
}

/** An immutable set of a board's records at one cursor. Archived lists and cards are included. */
export class Board {
  #groups: Map<string, api.Record[]> | undefined;
  readonly #sorted = new Map<string, Identified<object>[]>();

  constructor(
    readonly id: string,
    /** The point in the board's history that the records show. Empty until the board has been loaded. */
    readonly cursor: string = "",
    /** Every record by key, including records of kinds that this build doesn't know. */
    readonly records: ReadonlyMap<string, api.Record> = new Map(),
  ) {}

  /** The number of the last event that the board shows. */
  get seq(): bigint {
    return seqOf(this.cursor);
  }

  /** @internal Returns a new board with the changes applied. They come from events or from DiffBoard. */
  apply(changes: Iterable<api.Change>, cursor: string): Board {
    const records = new Map(this.records);
    for (const { key, after } of changes) {
      if (after) {
        records.set(key, after);
      } else {
        records.delete(key);
      }
    }
    return new Board(this.id, cursor, records);
  }

  settings(): api.Board | undefined {
    return this.#get("board", "board");
  }

  members(): readonly Identified<api.Member>[] {
    return this.#group<"member">("members");
  }

  labels(): readonly Identified<api.Label>[] {
    return this.#group<"label">("labels");
  }

  label(labelId: string): Identified<api.Label> | undefined {
    return this.#get("label", `labels/${labelId}`);
  }

  fields(): readonly Identified<api.Field>[] {
    return this.#group<"field">("fields");
  }

  lists(): readonly Identified<api.List>[] {
    return this.#group<"list">("lists");
  }

  list(listId: string): Identified<api.List> | undefined {
    return this.#get("list", `lists/${listId}`);
  }

  cards(listId: string): readonly Identified<api.Card>[] {
    return this.#group<"card">(`lists/${listId}/cards`);
  }

  card(cardId: string): Identified<api.Card> | undefined {
    return this.#get("card", `cards/${cardId}`);
  }

  description(cardId: string): string {
    return this.#get("description", `cards/${cardId}/description`)?.text ?? "";
  }

  /** Oldest first. */
  comments(cardId: string): readonly Identified<api.Comment>[] {
    return this.#group<"comment">(`cards/${cardId}/comments`);
  }

  /** Oldest first. */
  attachments(cardId: string): readonly Identified<api.Attachment>[] {
    return this.#group<"attachment">(`cards/${cardId}/attachments`);
  }

  checklists(cardId: string): readonly Identified<api.Checklist>[] {
    return this.#group<"checklist">(`cards/${cardId}/checklists`);
  }

  items(cardId: string, checklistId: string): readonly Identified<api.ChecklistItem>[] {
    return this.#group<"item">(`cards/${cardId}/checklists/${checklistId}/items`);
  }

  fieldValue(cardId: string, fieldId: string): api.FieldValue | undefined {
    return this.#get("fieldValue", `cards/${cardId}/fields/${fieldId}`);
  }

  /** Returns a record of application data. The card id `""` means the board itself. `Namespace` gives typed values. */
  data(cardId: string, namespace: string, key: string): Identified<api.Data> | undefined {
    return this.#get("data", `${dataGroup(cardId, namespace)}/${key}`);
  }

  /** By key. */
  allData(cardId: string, namespace: string): readonly Identified<api.Data>[] {
    return this.#group<"data">(dataGroup(cardId, namespace));
  }

  /** The namespaces of application data that an admin has declared. */
  namespaces(): readonly Identified<api.Namespace>[] {
    return this.#group<"namespace">("namespaces");
  }

  #get<K extends Kind>(kind: K, key: string): Identified<Content<K>> | undefined {
    const record = this.records.get(key);
    return record?.value.case === kind ? (viewOf(record) as Identified<Content<K>>) : undefined;
  }

  #group<K extends Kind>(name: string): readonly Identified<Content<K>>[] {
    this.#groups ??= grouped(this.records.values());
    let sorted = this.#sorted.get(name);
    if (!sorted) {
      sorted = this.#groups.get(name)?.sort(inOrder).map(viewOf) ?? [];
      this.#sorted.set(name, sorted);
    }
    return sorted as Identified<Content<K>>[];
  }
}

function dataGroup(cardId: string, namespace: string): string {
  return `${cardId && `cards/${cardId}/`}data/${namespace}`;
}

function grouped(records: Iterable<api.Record>): Map<string, api.Record[]> {
  const groups = new Map<string, api.Record[]>();
  for (const record of records) {
    if (record.value.case) {
      const name = groupOf(record);
      const group = groups.get(name) ?? [];
      group.push(record);
      groups.set(name, group);
    }
  }
  return groups;
}
