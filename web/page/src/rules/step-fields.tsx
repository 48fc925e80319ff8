import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { openLists, useBoard } from "../board/context";
import { MentionField } from "../mentions/field";
import { Button, IconButton } from "../ui/buttons";
import { Options } from "../ui/form";
import { keptCommand, type Step } from "./form";
import type { Choice, Input } from "./menus";
import { describeKept, useValueNames } from "./words";

interface StepProps {
  label: string;
  menu: Record<string, Choice>;
  step: Step;
  onChange(step: Step): void;
  children?: ReactNode;
}

/** A menu, followed by the inputs that its choice needs. */
export function StepFields({ label, menu, step, onChange, children }: StepProps) {
  if (step.kind === keptCommand) {
    return <p className="step muted">{describeKept(step)}</p>;
  }
  const inputs = menu[step.kind]?.inputs ?? [];
  // A value stays if the new choice has the same input, so that a change of mind loses no typing.
  const choose = (kind: string) => {
    const values = menu[kind]?.inputs?.map(([input]) => step.values[inputs.findIndex(([old]) => old === input)] ?? "");
    onChange({ kind, values: values ?? [] });
  };
  const fill = (index: number, value: string) =>
    onChange({ ...step, values: inputs.map((_, each) => (each === index ? value : (step.values[each] ?? ""))) });
  return (
    <div className="step">
      <select aria-label={label} value={step.kind} onChange={({ target }) => choose(target.value)}>
        <Options of={Object.entries(menu).map(([kind, { words }]) => [kind, words])} />
      </select>
      {inputs.map(([input, name], index) => (
        <Value key={name} input={input} name={name} value={step.values[index] ?? ""} onChange={(v) => fill(index, v)} />
      ))}
      {children}
    </div>
  );
}

interface ValueProps {
  input: Input;
  name: string;
  value: string;
  onChange(value: string): void;
}

function Value({ input, name, value, onChange }: ValueProps) {
  const { board, people } = useBoard();
  const valueName = useValueNames([[input, value]]);
  const shared = { "aria-label": name, value, required: true };
  const change = ({ target }: { target: { value: string } }) => onChange(target.value);
  switch (input) {
    case "markdown":
      return <MentionField {...shared} placeholder={name} onChange={onChange} />;
    case "line":
      return <input {...shared} placeholder={name} dir="auto" autoComplete="off" onChange={change} />;
    case "lines":
    case "code":
      return (
        <textarea {...shared} className={input} placeholder={name} spellCheck={input !== "code"} onChange={change} />
      );
    default: {
      const ids =
        input === "person" ? people : (input === "list" ? openLists(board) : board.labels()).map(({ id }) => id);
      return (
        <select {...shared} onChange={change}>
          <option value="" disabled>
            {ids.length > 0 ? `Choose a ${input}…` : `This board has no ${input}s`}
          </option>
          <Options of={[...new Set([...ids, value])].filter(Boolean).map((id) => [id, valueName(input, id)])} />
        </select>
      );
    }
  }
}

interface ListProps {
  noun: "Condition" | "Action";
  menu: Record<string, Choice>;
  steps: readonly Step[];
  /** The choice that a new step starts with. */
  first: string;
  onChange(steps: Step[]): void;
}

export function StepList({ noun, menu, steps, first, onChange }: ListProps) {
  return (
    <>
      {steps.map((step, index) => {
        const label = `${noun} ${index + 1}`;
        return (
          <div key={label} className="row top">
            <StepFields label={label} menu={menu} step={step} onChange={(next) => onChange(steps.with(index, next))} />
            <IconButton
              icon={X}
              label={`Remove ${label.toLowerCase()}`}
              onClick={() => onChange(steps.toSpliced(index, 1))}
            />
          </div>
        );
      })}
      <Button icon={Plus} className="quiet adder" onClick={() => onChange([...steps, { kind: first, values: [] }])}>
        {noun === "Action" ? "Add an action" : "Add a condition"}
      </Button>
    </>
  );
}
