import type { Board } from "@boardlog/client";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useMemo } from "react";
import { useParam, useRapidParam } from "../urls";
import { type Card, itemsOf } from "./context";

/**
 * Selects the cards to show, and is stored in the URL. A card must contain every word of the text. For each of
 * label, assignee and due date, it must also match at least one of the chosen values, if there are any.
 */
export interface Filter {
  readonly text: string;
  readonly label: string[];
  readonly assignee: string[];
  readonly due: string[];
  readonly active: boolean;
  setText(text: string): void;
  matches(board: Board, card: Card, now: number): boolean;
}

const weekMs = 7 * 24 * 3_600_000;

export const dueChoices = new Map<string, { name: string; test(card: Card, now: number): boolean }>([
  ["overdue", { name: "Overdue", test: ({ due, done }, now) => !!due && !done && timestampMs(due) < now }],
  [
    "week",
    { name: "Due within a week", test: ({ due, done }, now) => !!due && !done && timestampMs(due) < now + weekMs },
  ],
  ["none", { name: "No due date", test: ({ due }) => !due }],
  ["done", { name: "Complete", test: ({ done }) => done }],
]);

function fold(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
}

// Caches each record's text without case and accents. Records are immutable, so the cache is never out of date.
const folded = new WeakMap<object, string>();

function textsOf(board: Board, card: Card): string[] {
  const description = board.records.get(`cards/${card.id}/description`)?.value;
  const parts = [card, ...board.comments(card.id), ...itemsOf(board, card.id)];
  return [...parts, ...(description?.case === "description" ? [description.value] : [])].map((part) => {
    const text = folded.get(part) ?? fold("title" in part ? part.title : part.text);
    folded.set(part, text);
    return text;
  });
}

export function useFilter(): Filter {
  const [text, setText] = useRapidParam("q");
  const [labels, assignees, dues] = [useParam("label"), useParam("assignee"), useParam("due")];
  return useMemo(() => {
    const split = (list: string) => list.split(/[\s,]+/).filter(Boolean);
    const [words, label, assignee, due] = [split(fold(text)), split(labels), split(assignees), split(dues)];
    const anyOf = (choices: string[], test: (choice: string) => boolean) => choices.length === 0 || choices.some(test);
    const hasWords = (texts: string[]) => words.every((word) => texts.some((each) => each.includes(word)));
    return {
      ...{ text, label, assignee, due, setText },
      active: [words, label, assignee, due].flat().length > 0,
      matches: (board, card, now) =>
        anyOf(label, (id) => card.labelIds.includes(id)) &&
        anyOf(assignee, (id) => card.assigneeIds.includes(id)) &&
        anyOf(due, (name) => !!dueChoices.get(name)?.test(card, now)) &&
        (words.length === 0 || hasWords(textsOf(board, card))),
    };
  }, [text, setText, labels, assignees, dues]);
}
