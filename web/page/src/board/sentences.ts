// Chooses the words for an event. A name in braces stands for something that `Sentence` fills in.

import type { Event as BoardEvent, Record as BoardRecord } from "@boardlog/client/api";
import { dueOf, formatWhen, startOf, type When } from "../dates";
import { nameOf } from "./context";

/**
 * The sentence for each event type. For any other type, such as one from a newer server, a sentence is built
 * from the two parts of the type's name.
 */
const sentences: Record<string, string> = {
  "board.created": "created the board",
  "board.updated": "changed the board's settings",
  "board.archived": "archived the board",
  "board.restored": "restored the board",
  "board.transferred": "moved the board to another workspace",
  "board.imported": "imported the board",
  "board.copied": "copied the board",
  "member.added": "added {member} as {role}",
  "member.role_changed": "made {member} {role}",
  "member.removed": "removed {member}",
  "list.renamed": "renamed list {old} to {name}",
  "card.created": "added {card} to {list}",
  "card.copied": "added {card} to {list} as a copy",
  "card.moved": "moved {card} from {from} to {list}",
  "card.completed": "completed {card}",
  "card.reopened": "reopened {card}",
  "card.archived": "archived {card}",
  "card.restored": "restored {card}",
  "card.deleted": "deleted {card}",
  "card.moved_out": "moved {card} to another board",
  "card.moved_in": "moved {card} to {list} from another board",
  "card.label_added": "put the label {label} on {card}",
  "card.label_removed": "took the label {label} off {card}",
  "card.assignee_added": "assigned {card} to {assignee}",
  "card.assignee_removed": "took {assignee} off {card}",
  "card.description_edited": "edited the description of {card}",
  "card.field_set": "set {field} on {card}",
  "comment.added": "commented on {card}",
  "comment.edited": "edited a comment on {card}",
  "comment.deleted": "deleted a comment on {card}",
  "namespace.created": "declared the application data {namespace}",
  "namespace.updated": "changed the declaration of the application data {namespace}",
  "namespace.deleted": "removed the declaration of the application data {namespace}",
  "ranks.respread": "made room among cards, keeping their order",
  "rule.failed": "failed",
  "rule.skipped": "had nothing to change",
  "record.redacted": "redacted some text",
};

/** The words for a record, by its kind. */
const things: Record<string, string> = {
  board: "the board's settings",
  card: "{card}",
  description: "the description of {card}",
  fieldValue: "{field} on {card}",
  comment: "a comment on {card}",
  movedCard: "the note of a moved card",
  ruleFailure: "the note of a rule's failure",
  namespace: "the declaration of the application data {namespace}",
};

function thingOf({ card, changes: [change] }: BoardEvent, preposition = "on"): string {
  const { case: kind = "record", value } = (change?.after ?? change?.before)?.value ?? {};
  const onCard = card ? ` ${preposition} {card}` : "";
  if (kind === "attachment") {
    return `the ${value && "url" in value && value.url ? "link" : "file"} {name}${onCard}`;
  }
  return things[kind] ?? (kind === "data" ? `the application data {namespace}${onCard}` : `${kind} {name}${onCard}`);
}

/** Says how an event changed the start and the due date of a card or an item, such as "due Mar 1, 2030". */
export function datesOf({ changes: [change] }: BoardEvent): string {
  const read = (record: BoardRecord | undefined) => {
    const { value } = record ?? {};
    const shown = (when?: When) => when && formatWhen(when);
    const due = value?.case === "card" || value?.case === "item" ? dueOf(value.value) : undefined;
    return { start: shown(value?.case === "card" ? startOf(value.value) : undefined), due: shown(due) };
  };
  const [before, { start, due }] = [read(change?.before), read(change?.after)];
  return [
    start !== before.start && (start ? `starts ${start}` : "no start date"),
    due !== before.due && (due ? `due ${due}` : "no due date"),
  ]
    .filter(Boolean)
    .join(", ");
}

function actionOf(event: BoardEvent): string {
  const { type, card, undoesSeq, changes } = event;
  const { before, after } = changes[0] ?? {};
  const [noun, verb = "changed"] = type.replaceAll("_", " ").split(".");
  if (type === "card.moved" && !card?.fromListId) {
    return "moved {card} within {list}";
  }
  if (type === "card.updated" && nameOf(before) !== nameOf(after)) {
    return `renamed {old} to {name}${datesOf(event) && " and changed its dates: {dates}"}`;
  }
  if (type === "card.updated" || type === "item.updated") {
    return datesOf(event) ? `changed the dates of ${thingOf(event)}: {dates}` : `changed ${thingOf(event)}`;
  }
  if (type === "card.field_set" && !after) {
    return "cleared {field} on {card}";
  }
  if (verb === "created" && (noun === "card" || noun === "list") && (undoesSeq || recoveryOf(event))) {
    return noun === "card" ? "brought {card} back to {list}" : "brought back list {name}";
  }
  if (type === "record.rewound" && card?.fromListId) {
    return "moved {card} from {from} back to {list}";
  }
  if (type === "record.rewound") {
    return `${!after ? "removed" : before ? "reverted" : "brought back"} ${thingOf(event)}`;
  }
  if (noun === "attachment" || noun === "data") {
    const [did, preposition] = !after ? ["removed", "from"] : before ? ["changed", "on"] : ["added", "to"];
    return `${did} ${thingOf(event, preposition)}`;
  }
  return sentences[type] ?? `${verb} ${noun} {name}${card ? " on {card}" : ""}`;
}

/** Returns the id of the bulk undo or the restore of a board that made an event, if one did. */
export function recoveryOf({ requestId }: BoardEvent): string | undefined {
  return /^recovery-[a-z2-7]{16}/.exec(requestId)?.[0];
}

function occasionOf(event: BoardEvent, action: string): string {
  // Both kinds of recovery move a card back to its board in the same way, so that is only called an undo.
  if (recoveryOf(event) && !event.otherHalf) {
    return event.undoesSeq ? ", in a bulk undo" : ", in restoring the board";
  }
  return event.undoesSeq && !action.startsWith("brought") ? ", as an undo" : "";
}

/** With `bare`, the sentence leaves out who did it and why. */
export function templateOf(event: BoardEvent, bare: boolean): string {
  const action = actionOf(event);
  if (bare) {
    return action.charAt(0).toUpperCase() + action.slice(1);
  }
  const doer = event.cause ? (event.actorId ? "{actor}, by the rule {rule}," : "The rule {rule}") : "{actor}";
  return `${doer} ${action}${occasionOf(event, action)}`;
}
