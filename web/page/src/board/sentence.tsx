import type { Event as BoardEvent, Record as BoardRecord } from "@boardlog/client/api";
import { Fragment } from "react";
import { roleNames } from "../format";
import { useFailureWords } from "../rules/failure";
import { useNames } from "../ui/chips";
import { useBoard } from "./context";

const longest = 48;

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
  "card.updated": "changed the dates of {card}",
  "card.renamed": "renamed {old} to {name}",
  "card.moved": "moved {card} from {from} to {list}",
  "card.reordered": "moved {card} within {list}",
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
  "ranks.respread": "made room among cards, keeping their order",
  "rule.failed": "failed",
  "record.redacted": "redacted some text",
};

function templateOf({ type, card, changes: [change] }: BoardEvent): string {
  if (type === "card.moved" && !card?.fromListId) {
    return sentences["card.reordered"] as string;
  }
  if (type === "card.updated" && nameOf(change?.before) !== nameOf(change?.after)) {
    return sentences["card.renamed"] as string;
  }
  const [noun, verb = "changed"] = type.replaceAll("_", " ").split(".");
  return sentences[type] ?? `${verb} ${noun} {name}${card ? " on {card}" : ""}`;
}

function nameOf(record: BoardRecord | undefined): string {
  const { title, name, text, url } = (record?.value.value ?? {}) as Record<string, string | undefined>;
  return title || name || text || url || "";
}

/** Returns the id that an event added to or removed from a card's labels or assignees. */
function toggled({ changes: [change] }: BoardEvent, set: "labelIds" | "assigneeIds"): string {
  const [before = [], after = []] = [change?.before, change?.after].map((record) =>
    record?.value.case === "card" ? record.value.value[set] : [],
  );
  return [...before, ...after].find((id) => before.includes(id) !== after.includes(id)) ?? "";
}

/** Describes an event in a sentence. With `onCard`, it says "this card" instead of the card's title. */
export function Sentence({ event, onCard }: { event: BoardEvent; onCard?: boolean }) {
  const { board } = useBoard();
  const person = useNames();
  const inWords = useFailureWords();
  const [change] = event.changes;
  const id = change?.key.split("/").at(-1) ?? "";
  const after = change?.after?.value;
  const parts: Record<string, () => string | undefined> = {
    actor: () => person(event.actorId),
    rule: () => nameOf(board.records.get(`rules/${event.cause?.ruleId}`)) || "(deleted or unnamed)",
    card: () => event.card?.title,
    list: () => event.card?.listName,
    from: () => event.card?.fromListName,
    name: () => nameOf(change?.after ?? change?.before),
    old: () => nameOf(change?.before),
    member: () => person(id),
    role: () => (after?.case === "member" ? roleNames.get(after.value.role)?.toLowerCase() : ""),
    assignee: () => person(toggled(event, "assigneeIds")),
    field: () => board.fields().find((field) => field.id === id)?.name ?? "a field",
    label: () => {
      const label = board.label(toggled(event, "labelIds"));
      return label?.name || label?.color;
    },
  };
  const doer = event.cause ? (event.actorId ? "{actor}, by the rule {rule}," : "The rule {rule}") : "{actor}";
  const template = `${doer} ${templateOf(event)}${event.undoesSeq ? ", as an undo" : ""}`;
  const pieces = (onCard ? template.replace("{card}", "this card") : template).matchAll(/\{(\w+)\}|[^{]+/g);
  const sentence = [...pieces].map(({ 0: words, 1: part, index }) => {
    const value = [...((part && parts[part]?.()) ?? "").slice(0, 200)];
    return (
      <Fragment key={index}>
        {part ? (
          <bdi className="named">
            {value.length > longest ? `${value.slice(0, longest).join("").trimEnd()}…` : value.join("")}
          </bdi>
        ) : (
          words
        )}
      </Fragment>
    );
  });
  return (
    <>
      {sentence}
      {after?.case === "ruleFailure" && <bdi>. {inWords(after.value.message)}</bdi>}
    </>
  );
}
