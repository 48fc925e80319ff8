// Converts between a rule and the editor's form. What the menus cannot express is kept as it is.

import { type Command, CommandSchema, type SetRule, SetRuleSchema } from "@boardlog/client/api";
import { create, createRegistry, equals, fromBinary, toBinary } from "@bufbuild/protobuf";
import { base64Decode, base64Encode } from "@bufbuild/protobuf/wire";
import { actions, type Choice, conditions, triggers } from "./menus";
import { cronOf, mondayMorning, type Schedule, scheduleOf } from "./schedule";

/** A choice from a menu, with the values of its inputs. */
export interface Step {
  readonly kind: string;
  readonly values: readonly string[];
}

/** The kind of an action that no menu offers. Its value is the encoded command. */
export const keptCommand = "kept";

export interface RuleForm {
  readonly name: string;
  readonly trigger: Step;
  readonly schedule: Schedule;
  readonly dueOffsetSeconds: number;
  readonly conditions: readonly Step[];
  readonly actions: readonly Step[];
  /** When the cards that the rule adds are due. Zero gives them no date. */
  readonly dueInSeconds: number;
}

export const newRule: RuleForm = {
  name: "",
  trigger: { kind: "movedTo", values: [] },
  schedule: mondayMorning,
  dueOffsetSeconds: 0,
  conditions: [],
  actions: [{ kind: "complete", values: [] }],
  dueInSeconds: 0,
};

export function newRecurringCard(listId: string): RuleForm {
  return { ...newRule, trigger: { kind: "schedule", values: [] }, actions: [{ kind: "add", values: [listId] }] };
}

/** Returns a text that changes whenever the rule does, unless it is only paused or resumed. */
export function versionOf(rule: SetRule | undefined): string {
  return rule ? base64Encode(toBinary(SetRuleSchema, { ...rule, paused: false })) : "";
}

export function commandIn({ values: [encoded = ""] }: Step): Command {
  return fromBinary(CommandSchema, base64Decode(encoded));
}

export function addsCards(form: RuleForm): boolean {
  const copies = (step: Step) => ["createCard", "copyCard"].includes(commandIn(step).kind.case ?? "");
  return form.actions.some((step) => step.kind === "add" || (step.kind === keptCommand && copies(step)));
}

/** Whether every input that the rule needs has a value. */
export function isComplete(form: RuleForm): boolean {
  const filledIn = (menu: Record<string, Choice>) => (step: Step) =>
    (menu[step.kind]?.inputs ?? []).every((_, index) => step.values[index]?.trim());
  return (
    filledIn(triggers)(form.trigger) &&
    (form.trigger.kind !== "schedule" || !!cronOf(form.schedule)) &&
    form.conditions.every(filledIn(conditions)) &&
    form.actions.length > 0 &&
    form.actions.every(filledIn(actions))
  );
}

/** `place` is the number of commands before the action. An id has at most 64 characters. */
const actionId = (ruleId: string, place: number) => `${ruleId.slice(-60)}-${place}`;

export function ruleOf(ruleId: string, form: RuleForm): SetRule {
  const { kind, values } = form.trigger;
  const commands: Command[] = [];
  for (const step of form.actions) {
    commands.push(...(actions[step.kind]?.write(step.values, actionId(ruleId, commands.length)) ?? [commandIn(step)]));
  }
  const rule = create(SetRuleSchema, {
    ruleId,
    name: form.name.trim(),
    on: (kind === "events" ? values[0] : triggers[kind]?.on)?.match(/[^\s,]+/g) ?? [],
    schedule: kind === "schedule" ? cronOf(form.schedule) : "",
    dueOffset: kind === "due" ? { seconds: BigInt(form.dueOffsetSeconds) } : undefined,
    dueIn: form.dueInSeconds && addsCards(form) ? { seconds: BigInt(form.dueInSeconds) } : undefined,
    when: conditionOf(form),
  });
  rule.then.push(...commands);
  return rule;
}

function conditionOf({ trigger, conditions: steps }: RuleForm): string {
  const fill = (clause: string | undefined, { values: [value] }: Step) =>
    clause?.replaceAll("$", () => JSON.stringify(value ?? "")) ?? [];
  const clauses = [
    fill(triggers[trigger.kind]?.clause, trigger),
    ...steps.map((step) => fill(conditions[step.kind]?.clause, step)),
  ].flat();
  const expressions = steps.filter(({ kind }) => kind === "expression").map(({ values: [text = ""] }) => text);
  // The line breaks end any comment in an expression.
  const alone = clauses.length + expressions.length === 1;
  return [...clauses, ...expressions.map((text) => (alone ? text : `(\n${text}\n)`))].join(" && ");
}

export function formOf(rule: SetRule): RuleForm {
  return {
    name: rule.name,
    ...readTrigger(rule),
    schedule: rule.schedule ? scheduleOf(rule.schedule) : mondayMorning,
    dueOffsetSeconds: Number(rule.dueOffset?.seconds ?? 0),
    actions: readActions(rule),
    dueInSeconds: Number(rule.dueIn?.seconds ?? 0),
  };
}

function readTrigger({ on, when, schedule, dueOffset }: SetRule): Pick<RuleForm, "trigger" | "conditions"> {
  const fitting = Object.entries(triggers).filter(([, trigger]) => trigger.on === on.join());
  for (const [kind, { clause }] of fitting) {
    const found = clause && readClause(clause, when);
    const rest = found ? readConditions(found.rest) : undefined;
    if (found && rest) {
      return { trigger: { kind, values: found.values }, conditions: rest };
    }
  }
  const plain = fitting.find(([, { clause }]) => !clause)?.[0];
  const kind = schedule ? "schedule" : dueOffset ? "due" : (plain ?? "events");
  return {
    trigger: { kind, values: kind === "events" ? [on.join(", ")] : [] },
    conditions: readConditions(when) ?? [{ kind: "expression", values: [when] }],
  };
}

/** Returns undefined unless the whole text has the form that `conditionOf` gives. */
function readConditions(text: string): Step[] | undefined {
  if (!text) {
    return [];
  }
  const expression = /^\(\n(.*)\n\)$/s.exec(text)?.[1];
  if (expression) {
    return [{ kind: "expression", values: [expression] }];
  }
  for (const [kind, { clause }] of Object.entries(conditions)) {
    const found = clause && readClause(clause, text);
    if (found) {
      const rest = readConditions(found.rest);
      return rest && [{ kind, values: found.values }, ...rest];
    }
  }
  return undefined;
}

/** Matches a clause at the start of a text. It reads only the string literals that mean the same in CEL and JSON. */
function readClause(clause: string, text: string): { values: string[]; rest: string } | undefined {
  const literal = String.raw`("(?:[^"\\\p{Cc}]|\\["\\])*")`;
  const [head, ...tails] = clause.split("$").map((part) => part.replace(/[.()[\]]/g, "\\$&"));
  const pattern = head + tails.map((tail, index) => (index === 0 ? literal : "\\1") + tail).join("");
  const found = new RegExp(`^${pattern}(?: && |$)`, "u").exec(text);
  return found ? { values: found[1] ? [JSON.parse(found[1])] : [], rest: text.slice(found[0].length) } : undefined;
}

function readActions({ ruleId, then: commands }: SetRule): Step[] {
  const steps: Step[] = [];
  for (let place = 0; place < commands.length; ) {
    const rest = commands.slice(place);
    const guesses = Object.entries(actions).map(([kind, action]) => {
      const values = action.read(rest);
      return { step: { kind, values }, written: action.write(values, actionId(ruleId, place)) };
    });
    const exact = guesses.find(
      ({ step, written }) =>
        step.values.every(Boolean) &&
        written.every((each, index) => rest[index] && equals(CommandSchema, each, rest[index], strictly)),
    );
    const encoded = base64Encode(toBinary(CommandSchema, rest[0] as Command));
    steps.push(exact?.step ?? { kind: keptCommand, values: [encoded] });
    place += exact?.written.length ?? 1;
  }
  return steps;
}

/** Also compares the fields that this build does not know, so that saving a rule never drops them. */
const strictly = { registry: createRegistry(), unknown: true };
