import type { Board } from "@boardlog/client";
import { use } from "react";
import { BoardContext } from "../board/context";
import type { NameOf } from "../mentions/text";
import { messageOf } from "../queries";
import { useNames } from "../ui/chips";

/** The server's words that name a rule's fields, with those of the editor. */
const rewordings: [RegExp, string][] = [
  [/^(then|on)\[\d+\][.\w]*: /, ""],
  [/^when: /, "in the condition, "],
  [/^schedule: /, "in the schedule, "],
  [/^cardId is missing.*/, "this trigger has no card, so the first action has to add one"],
  [/^dueIn: (.*); make dueIn longer/, "$1; make new cards due later"],
  [/give a later since/, "choose a shorter period"],
];

function nameIn(board: Board | undefined, kind: string, id: string): string | undefined {
  const record = board?.records.get(kind === "board" && id === board.id ? kind : `${kind}s/${id}`);
  const { name, title, color } = (record?.value.value ?? {}) as Record<string, string | undefined>;
  return name || title || color;
}

function inWords(message: string, board: Board | undefined, nameOf: NameOf): string {
  const reworded = rewordings.reduce((text, [pattern, words]) => text.replace(pattern, words), message);
  return reworded.replace(
    /\b(board|workspace|list|card|label|field|checklist|item|comment|user) "([\w-]+)"/g,
    (_, kind: string, id: string) => {
      const name = kind === "user" ? nameOf(id) : nameIn(board, kind, id);
      return name ? `the ${kind} “${name}”` : `the ${kind}`;
    },
  );
}

/**
 * Returns a function that says why a rule failed or was refused, with names in place of ids. It takes the server's
 * message, or an error. Outside a board's screen it knows only people's names.
 */
export function useFailureWords(): (failure: unknown) => string {
  const board = use(BoardContext)?.board;
  const nameOf = useNames();
  return (failure) => {
    if (!failure) {
      return "";
    }
    const message = typeof failure === "string" ? failure : messageOf(failure);
    return messageOf(new Error(inWords(message.charAt(0).toLowerCase() + message.slice(1), board, nameOf)));
  };
}
