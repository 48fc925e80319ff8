// Predicts the effect of commands, so that it can be shown until the server responds. Commands are not
// validated: if the server refuses one, its prediction is dropped. Applying a prediction twice must be
// harmless, because a reloaded board may already contain an edit whose response was lost.

import { create, type DescMessage } from "@bufbuild/protobuf";
import type { Timestamp, Value } from "@bufbuild/protobuf/wkt";
import * as api from "./api.js";
import { groupOf, rankOf } from "./board.js";
import { merged, sameValue } from "./data.js";
import { dateEdits, isDatePart } from "./dates.js";
import { type Fields, parentOf, sets, type Target, targetOf } from "./targets.js";

type Records = Map<string, api.Record>;

export interface Author {
  readonly userId: string;
  readonly time: Timestamp;
}

/** Applies a command's predicted effect to `records`, in place. */
export function predict(records: Records, command: api.Command, author: Author): void {
  const target = targetOf(command);
  if (!target || !isPossible(records, target)) {
    return;
  }
  const { kind } = command;
  const empties =
    (kind.case === "editDescription" && !kind.value.text) || (kind.case === "setFieldValue" && !kind.value.value);
  if (target.effect === "delete" || empties) {
    for (const record of under(records, target.key)) {
      records.delete(record.key);
    }
    return;
  }
  if (kind.case === "copyCard" && !copyCard(records, `cards/${kind.value.cardId}`, target.key)) {
    return;
  }
  if (kind.case === "createCard" && kind.value.description) {
    const key = `${target.key}/description`;
    records.set(key, recordOf(key, "description", { text: kind.value.description }));
  }
  const record = recordOf(destinationOf(records, command, target), target.kind, edit(records, command, target, author));
  records.delete(target.key);
  if (target.effect === "create" || target.effect === "move") {
    place(records, record, kind.value as Fields);
  }
  records.set(record.key, record);
}

function isPossible(records: Records, target: Target): boolean {
  const { key, effect } = target;
  const parent = parentOf(target);
  return (!parent || records.has(parent)) && (effect === "put" || records.has(key) === (effect !== "create"));
}

function under(records: Records, key: string): api.Record[] {
  const prefix = `${key}/`;
  return [...records.values()].filter((record) => record.key === key || record.key.startsWith(prefix));
}

function schemaOf(kind: Target["kind"]): DescMessage {
  return api.RecordSchema.fields.find((field) => field.localName === kind)?.message as DescMessage;
}

function recordOf(key: string, kind: Target["kind"], content: Fields): api.Record {
  const value = { case: kind, value: create(schemaOf(kind), content) } as api.Record["value"];
  return create(api.RecordSchema, { key, value });
}

/** A card's copy has no comments, and no data that only its author may change. */
function isCopied(records: Records, { key, value }: api.Record): boolean {
  const declared = value.case === "data" ? records.get(`namespaces/${key.split("/").at(-2)}`)?.value : undefined;
  return value.case !== "comment" && !(declared?.case === "namespace" && declared.value.authorOnly);
}

function copyCard(records: Records, from: string, to: string): boolean {
  for (const record of under(records, from).filter((each) => isCopied(records, each))) {
    const key = to + record.key.slice(from.length);
    records.set(key, { ...record, key });
  }
  return records.has(to);
}

function destinationOf(records: Records, { kind }: api.Command, target: Target): string {
  if (kind.case !== "moveItem") {
    return target.key;
  }
  const checklist = `cards/${kind.value.cardId}/checklists/${kind.value.toChecklistId}`;
  return records.has(checklist) ? `${checklist}/items/${kind.value.itemId}` : target.key;
}

/** Returns the content of the target after the command. */
function edit(records: Records, { kind }: api.Command, target: Target, { userId, time }: Author): Fields {
  const body = kind.value as Fields;
  const before: Fields = { ...records.get(target.key)?.value.value };
  const board = records.get("board")?.value;
  const after = { ...before, ...dateEdits(body, board?.case === "board" ? board.value.timeZone : "UTC") };
  const stamps: Fields = target.effect === "create" ? { createdAt: time, creatorId: userId, authorId: userId } : {};
  for (const { localName: name } of schemaOf(target.kind).fields) {
    if ((sets(body, name) && !isDatePart(name)) || name in stamps) {
      after[name] = body[name] ?? stamps[name];
    }
  }
  const toggled = (name: string, id: string, on: boolean): Fields => {
    const ids = before[name] as string[];
    return { ...after, [name]: on ? [...new Set([...ids, id])] : ids.filter((each) => each !== id) };
  };
  switch (kind.case) {
    case "addCardLabel":
    case "removeCardLabel":
      return toggled("labelIds", kind.value.labelId, kind.case === "addCardLabel");
    case "addAssignee":
    case "removeAssignee":
      return toggled("assigneeIds", kind.value.userId, kind.case === "addAssignee");
    case "createBoard":
      return {
        ...after,
        timeZone: kind.value.timeZone || "UTC",
        visibility: kind.value.visibility || api.Visibility.PRIVATE,
        workspaceId: kind.value.workspaceId || userId,
      };
    case "copyCard":
      return { ...after, title: kind.value.title || before.title, archived: false, shortLink: "" };
    case "editComment":
      return { ...after, editedAt: time };
    case "updateAttachment":
      return kind.value.fileId ? { ...after, url: "" } : after;
    case "updateField":
      return { ...after, options: kind.value.options?.options ?? before.options };
    case "setFieldValue":
      return { ...kind.value.value };
    case "putData": {
      const [current, { base, value: proposed }] = [before.value as Value | undefined, kind.value];
      const value = base && proposed ? merged(base.value, current, proposed) : proposed;
      return sameValue(value, current) ? before : { ...before, value, authorId: userId };
    }
    case "setNamespace":
      return { ...after, schema: kind.value.schema, role: kind.value.role || api.Role.EDITOR };
    default:
      return after;
  }
}

/** Gives a record a rank that sorts it where the command asks. The record must not be in `records` yet. */
function place(records: Records, record: api.Record, body: Fields): void {
  const content = record.value.value;
  if (!content || !("rank" in content)) {
    return;
  }
  const group = groupOf(record);
  const siblings = [...records.values()].filter(
    (each) => each.value.case === record.value.case && groupOf(each) === group,
  );
  const ranks = siblings.map(rankOf).sort();
  const indexOf = (side: string): number => {
    const id = Object.entries(body).find(([name]) => name.startsWith(side))?.[1];
    const neighbour = siblings.find(({ key }) => key.endsWith(`/${id}`));
    return neighbour ? ranks.indexOf(rankOf(neighbour)) : -1;
  };
  const [after, before] = [indexOf("after"), indexOf("before")];
  const index = body.first ? 0 : after >= 0 ? after + 1 : before >= 0 ? before : ranks.length;
  content.rank = between(ranks[index - 1] ?? "", ranks[index]);
}

/** Returns a string that sorts between two ranks. It is never sent to the server, so it may use any characters. */
function between(low: string, high: string | undefined): string {
  const top = 0x7f;
  let rank = "";
  for (let index = 0, open = high === undefined; ; index++) {
    const floor = low.charCodeAt(index) || 0;
    const ceiling = open || index >= (high?.length ?? 0) ? top : (high?.charCodeAt(index) ?? top);
    if (ceiling - floor > 1) {
      return rank + String.fromCharCode((floor + ceiling) >> 1);
    }
    rank += String.fromCharCode(floor);
    open ||= ceiling > floor;
  }
}
