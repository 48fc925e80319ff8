import { ConnectError } from "@connectrpc/connect";
import { useMessage } from "../ui/message";

/** The server's words that name a rule's fields, with those of the editor. */
const rewordings: [RegExp, string][] = [
  [/^(then|on)\[\d+\][.\w]*: /, ""],
  [/^when: /, "in the condition, "],
  [/^schedule: /, "in the schedule, "],
  [/^cardId is missing.*/, "this trigger has no card, so the first action has to add one"],
  [/^dueIn: (.*); make dueIn longer/, "$1; make new cards due later"],
  [/^the id of (the )?checklist .* is taken.*/, "the card has this rule's checklist already"],
  [/give a later since/, "choose a shorter period"],
];

/**
 * Returns a function that says why a rule failed or was refused, with names in place of ids. It takes the server's
 * message, or an error. Outside a board's screen it knows only people's names.
 */
export function useFailureWords(): (failure: unknown) => string {
  const message = useMessage();
  return (failure) => {
    if (!failure) {
      return "";
    }
    const { rawMessage } = ConnectError.from(failure);
    const reworded = rewordings.reduce((text, [pattern, words]) => text.replace(pattern, words), rawMessage);
    return message(reworded === rawMessage ? failure : reworded);
  };
}
