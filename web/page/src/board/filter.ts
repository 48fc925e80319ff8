import type { Board } from "@boardlog/client";
import { useMemo } from "react";
import { useClock } from "../clock";
import { comesWithin, dayMs, dueOf, isOverdue, type When } from "../dates";
import { setParams, useParam, useRapidParam } from "../urls";
import { textsOf } from "./card-texts";
import { type Card, useBoard } from "./context";
import { matches, partsOf } from "./text-match";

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
  clear(): void;
  matches(board: Board, card: Card, now: number): boolean;
}

/** Returns a test that only an open card with a due date can pass. */
const whenDue = (test: (due: When, now: number) => boolean) => (card: Card, now: number) => {
  const due = dueOf(card);
  return !!due && !card.done && test(due, now);
};

export const dueChoices = new Map<string, { name: string; test(card: Card, now: number): boolean }>([
  ["overdue", { name: "Overdue", test: whenDue(isOverdue) }],
  ["week", { name: "Due within a week", test: whenDue((due, now) => comesWithin(due, now, 7 * dayMs)) }],
  ["none", { name: "No due date", test: ({ due }) => !due }],
  ["done", { name: "Complete", test: ({ done }) => done }],
]);

export function useFilter(): Filter {
  const [text, setText] = useRapidParam("q");
  const [labels, assignees, dues] = [useParam("label"), useParam("assignee"), useParam("due")];
  return useMemo(() => {
    const split = (list: string) => list.split(/[\s,]+/).filter(Boolean);
    const [words, label, assignee, due] = [
      partsOf(text),
      split(labels),
      split(assignees),
      split(dues).filter((name) => dueChoices.has(name)),
    ];
    const anyOf = (choices: string[], test: (choice: string) => boolean) => choices.length === 0 || choices.some(test);
    return {
      ...{ text, label, assignee, due, setText },
      active: [words, label, assignee, due].flat().length > 0,
      clear() {
        setText("");
        setParams({ label: "", assignee: "", due: "" });
      },
      matches: (board, card, now) =>
        anyOf(label, (id) => card.labelIds.includes(id)) &&
        anyOf(assignee, (id) => card.assigneeIds.includes(id)) &&
        anyOf(due, (name) => !!dueChoices.get(name)?.test(card, now)) &&
        (words.length === 0 || matches(words, textsOf(board, card))),
    };
  }, [text, setText, labels, assignees, dues]);
}

/** Returns the time to give to `matches`. It follows the clock only while the filter looks at due dates. */
export function useFilterTime(filter: Filter): number {
  const { past } = useBoard();
  return useClock((now) => past?.time ?? (filter.due.length > 0 ? now : 0));
}
