import type { Event as BoardEvent } from "@boardlog/client/api";
import { Fragment } from "react";
import { roleNames, shortened } from "../format";
import { useFailureWords } from "../rules/failure";
import { useNames } from "../ui/chips";
import { nameOf, useBoard } from "./context";
import { useRecordNames } from "./former-names";
import { datesOf, templateOf } from "./sentences";

const longest = 48;

/** Returns the id that an event added to or removed from a card's labels or assignees. */
function toggled({ changes: [change] }: BoardEvent, set: "labelIds" | "assigneeIds"): string {
  const [before = [], after = []] = [change?.before, change?.after].map((record) =>
    record?.value.case === "card" ? record.value.value[set] : [],
  );
  return [...before, ...after].find((id) => before.includes(id) !== after.includes(id)) ?? "";
}

interface Props {
  event: BoardEvent;
  /** Says "this card" instead of the card's title. */
  onCard?: boolean;
  /** Leaves out who did it and why. */
  bare?: boolean;
}

/** Describes an event in a sentence. */
export function Sentence({ event, onCard, bare = false }: Props) {
  const { board, present } = useBoard();
  const person = useNames();
  const inWords = useFailureWords();
  const template = templateOf(event, bare);
  const [change] = event.changes;
  const path = change?.key.split("/") ?? [];
  const id = path.at(-1) ?? "";
  const keys = { label: `labels/${toggled(event, "labelIds")}`, field: `fields/${id}` };
  const recordName = useRecordNames(
    Object.entries(keys).flatMap(([part, key]) => (template.includes(`{${part}}`) ? key : [])),
  );
  const ruleKey = `rules/${event.cause?.ruleId}`;
  const after = change?.after?.value;
  const parts: Record<string, () => string | undefined> = {
    actor: () => person(event.actorId),
    rule: () => nameOf(board.records.get(ruleKey) ?? present.records.get(ruleKey)) || "(deleted or unnamed)",
    card: () => event.card?.title,
    list: () => event.card?.listName,
    from: () => event.card?.fromListName,
    name: () => nameOf(change?.after ?? change?.before),
    old: () => nameOf(change?.before),
    member: () => person(id),
    role: () => (after?.case === "member" ? roleNames.get(after.value.role)?.toLowerCase() : ""),
    assignee: () => person(toggled(event, "assigneeIds")),
    field: () => recordName(keys.field),
    label: () => recordName(keys.label),
    // A data record's own key is left out, because it is often an id.
    namespace: () => (path[0] === "namespaces" ? id : path.at(-2)),
  };
  const worded = template.replace("{dates}", () => datesOf(event));
  const pieces = (onCard ? worded.replace("{card}", "this card") : worded).matchAll(/\{(\w+)\}|[^{]+/g);
  const sentence = [...pieces].map(({ 0: words, 1: part, index }) => (
    <Fragment key={index}>
      {part ? <bdi className="named">{shortened(parts[part]?.() || "(no name)", longest)}</bdi> : words}
    </Fragment>
  ));
  return (
    <>
      {sentence}
      {event.type === "rule.failed" && after?.case === "ruleFailure" && <bdi>. {inWords(after.value.message)}</bdi>}
    </>
  );
}
