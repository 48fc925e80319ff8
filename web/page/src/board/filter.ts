import type { Board } from "@boardlog/client";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useMemo } from "react";
import { useParam, useRapidParam } from "../urls";
import { textsOf } from "./card-texts";
import type { Card } from "./context";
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

export function useFilter(): Filter {
  const [text, setText] = useRapidParam("q");
  const [labels, assignees, dues] = [useParam("label"), useParam("assignee"), useParam("due")];
  return useMemo(() => {
    const split = (list: string) => list.split(/[\s,]+/).filter(Boolean);
    const [words, label, assignee, due] = [partsOf(text), split(labels), split(assignees), split(dues)];
    const anyOf = (choices: string[], test: (choice: string) => boolean) => choices.length === 0 || choices.some(test);
    return {
      ...{ text, label, assignee, due, setText },
      active: [words, label, assignee, due].flat().length > 0,
      matches: (board, card, now) =>
        anyOf(label, (id) => card.labelIds.includes(id)) &&
        anyOf(assignee, (id) => card.assigneeIds.includes(id)) &&
        anyOf(due, (name) => !!dueChoices.get(name)?.test(card, now)) &&
        (words.length === 0 || matches(words, textsOf(board, card))),
    };
  }, [text, setText, labels, assignees, dues]);
}
