// Says in words what a rule does.

import { useRecordNames } from "../board/former-names";
import { shortened } from "../format";
import { withNames } from "../mentions/text";
import { useNames } from "../ui/chips";
import { addsCards, commandIn, type RuleForm, type Step } from "./form";
import { actions, type Choice, conditions, type Input, triggers } from "./menus";
import { describeSchedule } from "./schedule";

const timeUnits = new Map([
  [86_400, "day"],
  [3600, "hour"],
  [60, "minute"],
  [1, "second"],
]);

/** Returns the largest unit that measures a length of time exactly. */
function unitOf(seconds: number): number {
  return [...timeUnits.keys()].find((unit) => seconds % unit === 0) ?? 1;
}

export function describeLength(seconds: number): string {
  const amount = Math.abs(seconds) / unitOf(seconds);
  return `${amount} ${timeUnits.get(unitOf(seconds))}${amount === 1 ? "" : "s"}`;
}

/** Names a command that no menu offers, such as "Copy card". */
export function describeKept(step: Step): string {
  const words = (commandIn(step).kind.case ?? "something new").replace(/[A-Z]/g, " $&").toLowerCase();
  return `${words.charAt(0).toUpperCase()}${words.slice(1)} (set through the API)`;
}

/** An input, and what has been filled in. */
type Filled = readonly [input: Input, value: string];

/** Returns a function that gives the text for an input's value, such as a list's name for its id. */
export function useValueNames(shown: readonly Filled[]): (...filled: Filled) => string {
  const recordName = useRecordNames(
    shown.flatMap(([input, id]) => (id && (input === "list" || input === "label") ? `${input}s/${id}` : [])),
  );
  const nameOf = useNames();
  return (input, value) => {
    switch (input) {
      case "list":
      case "label":
        return recordName(`${input}s/${value}`);
      case "person":
        return nameOf(value);
      case "lines":
        return value.replaceAll("\n", ", ");
      default:
        return withNames(value, nameOf);
    }
  };
}

const uncapitalized = (text: string) => text.charAt(0).toLowerCase() + text.slice(1);

const inputsOf = (menu: Record<string, Choice>) => (step: Step) =>
  (menu[step.kind]?.inputs ?? []).map(([input], index): Filled => [input, step.values[index] ?? ""]);

export function useDescription(form: RuleForm): string {
  const valueName = useValueNames([
    ...inputsOf(triggers)(form.trigger),
    ...form.conditions.flatMap(inputsOf(conditions)),
    ...form.actions.flatMap(inputsOf(actions)),
  ]);
  const say = (menu: Record<string, Choice>) => (step: Step) => {
    const choice = menu[step.kind];
    const values = inputsOf(menu)(step).map((filled) => `“${shortened(valueName(...filled), 60)}”`);
    return uncapitalized(choice ? `${choice.words} ${values.join(": ")}`.trim() : describeKept(step));
  };
  const offset = form.dueOffsetSeconds;
  const when =
    form.trigger.kind === "schedule"
      ? describeSchedule(form.schedule)
      : form.trigger.kind === "due" && offset
        ? `${describeLength(offset)} ${offset < 0 ? "before" : "after"} a card is due`
        : `When ${say(triggers)(form.trigger)}`;
  const only = form.conditions.length > 0 ? `, if ${form.conditions.map(say(conditions)).join(" and ")}` : "";
  const due =
    form.dueInSeconds && addsCards(form) ? ` New cards are due after ${describeLength(form.dueInSeconds)}.` : "";
  return `${when}${only}: ${form.actions.map(say(actions)).join(", ")}.${due}`;
}
