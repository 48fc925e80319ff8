import type { SetRule } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { Button } from "../ui/buttons";
import { Form, focusOnMount } from "../ui/form";
import { Problem } from "../ui/states";
import { Backtest, useBacktest } from "./backtest";
import { useFailureWords } from "./failure";
import { addsCards, isComplete, type RuleForm, ruleOf, versionOf } from "./form";
import { actions, conditions, triggers } from "./menus";
import { StepFields, StepList } from "./step-fields";
import { DueInField, DueOffsetField, ScheduleFields } from "./time-fields";

/** A rule that is being written. Its id is picked at the start, so that saving it twice makes one rule. */
export interface RuleDraft {
  readonly ruleId: string;
  readonly form: RuleForm;
  /** The version of the saved rule that the form began with. Empty for a new rule. */
  readonly base: string;
}

interface Props {
  draft: RuleDraft;
  /** The board's rules, while they are known. */
  rules: readonly SetRule[] | undefined;
  onChange(draft?: RuleDraft): void;
  onSaved(): Promise<unknown>;
}

export function RuleEditor({ draft, rules, onChange, onSaved }: Props) {
  const { client } = useAccount();
  const { canEdit, edit } = useBoard();
  const inWords = useFailureWords();
  const { ruleId, form, base } = draft;
  const saved = rules?.find((each) => each.ruleId === ruleId);
  const set = (change: Partial<RuleForm>) => onChange({ ...draft, form: { ...form, ...change } });
  const cardTitle = form.actions.find(({ kind }) => kind === "add")?.values[1];
  const rule = isComplete(form) ? ruleOf(ruleId, { ...form, name: form.name || cardTitle || "" }) : undefined;
  const backtest = useBacktest(canEdit ? rule : undefined);
  const fields = useRef<HTMLFieldSetElement>(null);
  const save = useMutation({
    mutationFn: async (value: SetRule) => {
      const pending = edit({ setRule: { ...value, paused: !!saved?.paused } });
      if (!pending) {
        throw new Error("the rule was not saved");
      }
      await pending.answer.catch((error: unknown) => {
        // The draft keeps the rule, so the notices need not.
        const refused = client.outbox.current.refused.find(({ request }) => request === pending.request);
        if (refused && fields.current) {
          void client.outbox.discard(refused);
        }
        throw error;
      });
      await onSaved();
    },
  });
  const ready = canEdit && rules && backtest.state === "shown" ? rule : undefined;
  return (
    <Form className="rule-editor" onSubmit={() => ready && save.mutate(ready, { onSuccess: () => onChange() })}>
      <fieldset ref={fields} className="stack" disabled={save.isPending}>
        <label className="field">
          <span>Name</span>
          <input
            ref={focusOnMount}
            value={form.name}
            placeholder={cardTitle}
            required={!cardTitle}
            dir="auto"
            autoComplete="off"
            onChange={({ target }) => set({ name: target.value })}
          />
        </label>
        <fieldset className="stack tight">
          <legend>When</legend>
          <StepFields label="Trigger" menu={triggers} step={form.trigger} onChange={(trigger) => set({ trigger })}>
            {form.trigger.kind === "schedule" && (
              <ScheduleFields value={form.schedule} onChange={(schedule) => set({ schedule })} />
            )}
            {form.trigger.kind === "due" && (
              <DueOffsetField
                seconds={form.dueOffsetSeconds}
                onChange={(seconds) => set({ dueOffsetSeconds: seconds })}
              />
            )}
          </StepFields>
        </fieldset>
        {(form.trigger.kind !== "schedule" || form.conditions.length > 0) && (
          <fieldset className="stack tight">
            <legend>Only if</legend>
            <StepList
              noun="Condition"
              menu={conditions}
              steps={form.conditions}
              first="inList"
              onChange={(steps) => set({ conditions: steps })}
            />
          </fieldset>
        )}
        <fieldset className="stack tight">
          <legend>Then</legend>
          <StepList
            noun="Action"
            menu={actions}
            steps={form.actions}
            first={addsCards(form) ? "assign" : "move"}
            onChange={(steps) => set({ actions: steps })}
          />
          {addsCards(form) && (
            <DueInField seconds={form.dueInSeconds} onChange={(seconds) => set({ dueInSeconds: seconds })} />
          )}
        </fieldset>
      </fieldset>
      {canEdit && <Backtest backtest={backtest} />}
      <div className="stack tight foot">
        {!canEdit && <p className="banner">You cannot change this board's rules now. Your draft is kept.</p>}
        {base && rules && base !== versionOf(saved) && !save.isPending && (
          <p className="banner" role="alert">
            {saved
              ? "Someone has changed this rule since you began. Saving replaces their version."
              : "Someone has deleted this rule since you began. Saving brings it back."}
          </p>
        )}
        <Problem error={inWords(save.error)} />
        <div className="row wraps end">
          <small className="muted">The rule acts as you{saved?.paused && ", and stays paused"}.</small>
          <Button className="push" onClick={() => onChange()}>
            {save.isPending ? "Close" : "Cancel"}
          </Button>
          <Button type="submit" className="primary" disabled={!ready || save.isPending}>
            {save.isPending ? "Waiting for the server…" : "Save the rule"}
          </Button>
        </div>
      </div>
    </Form>
  );
}
