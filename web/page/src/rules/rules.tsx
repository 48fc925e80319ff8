import { newId } from "@boardlog/client";
import type { RuleStatus, SetRule } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { Pause, Pencil, Play, Plus, Repeat, Trash2, Zap } from "lucide-react";
import { useAccount } from "../account";
import { openLists, useBoard } from "../board/context";
import { formatMoment } from "../format";
import { useSteadyError } from "../queries";
import { Button, IconButton } from "../ui/buttons";
import { Name } from "../ui/chips";
import { useFormDraft } from "../ui/form-draft";
import { Empty, Loading, Problem } from "../ui/states";
import { type RuleDraft, RuleEditor } from "./editor";
import { useFailureWords } from "./failure";
import { formOf, newRecurringCard, newRule, type RuleForm, versionOf } from "./form";
import { useDescription } from "./words";

/** Lists a board's rules, or shows the one that is being written. A recurring card is a rule with a schedule. */
export function Rules() {
  const { client } = useAccount();
  const { board, canEdit } = useBoard();
  const [draft, setDraft] = useFormDraft<RuleDraft>("rule");
  const query = useSteadyError(
    useQuery({
      queryKey: ["board", board.id, "rules"],
      queryFn: () => client.api.rule.listRules({ boardId: board.id }),
    }),
  );
  const rules = query.data?.rules.flatMap((status) => (status.rule ? { status, rule: status.rule } : []));
  if (draft) {
    return (
      <>
        <Problem error={query.error} />
        <RuleEditor draft={draft} rules={rules?.map(({ rule }) => rule)} onChange={setDraft} onSaved={query.refetch} />
      </>
    );
  }
  const start = (form: RuleForm) => setDraft({ ruleId: newId(), form, base: "" });
  const change = (rule: SetRule) => setDraft({ ruleId: rule.ruleId, form: formOf(rule), base: versionOf(rule) });
  return (
    <>
      {canEdit && rules && (
        <div className="row wraps">
          <Button icon={Plus} className="primary" onClick={() => start(newRule)}>
            New rule
          </Button>
          <Button icon={Repeat} onClick={() => start(newRecurringCard(openLists(board)[0]?.id ?? ""))}>
            New recurring card
          </Button>
        </div>
      )}
      <Problem error={query.error} />
      {query.isPending && <Loading />}
      {rules?.length === 0 && (
        <Empty icon={Zap} title="No rules yet">
          A rule does routine work, such as completing the cards that reach Done, or adding a card every Monday.
        </Empty>
      )}
      <ul className="entries">
        {rules
          ?.toSorted((a, b) => a.rule.name.localeCompare(b.rule.name))
          .map(({ rule, status }) => (
            <Row key={rule.ruleId} rule={rule} status={status} onEdit={() => change(rule)} />
          ))}
      </ul>
    </>
  );
}

function Row({ rule, status, onEdit }: { rule: SetRule; status: RuleStatus; onEdit(): void }) {
  const { canEdit, edit, announce } = useBoard();
  const { ruleId, paused } = rule;
  const { authorId, nextTime, failure } = status;
  const name = rule.name || "Unnamed rule";
  const inWords = useFailureWords();
  const description = useDescription(formOf(rule));
  return (
    <li className="stack tight">
      <div className="row top">
        <div className="row wraps grow heading">
          {rule.schedule ? <Repeat /> : <Zap />}
          <h3 dir="auto">{name}</h3>
          {paused && <span className="badge soon">Paused</span>}
        </div>
        {canEdit && (
          <div className="row tools">
            <IconButton icon={Pencil} label={`Edit ${name}`} onClick={onEdit} />
            <IconButton
              icon={paused ? Play : Pause}
              label={paused ? `Resume ${name}, acting as you` : `Pause ${name}`}
              onClick={() => edit(paused ? { resumeRule: { ruleId } } : { pauseRule: { ruleId } })}
            />
            <IconButton
              icon={Trash2}
              label={`Delete ${name}`}
              onClick={() => announce("The rule is deleted.", { deleteRule: { ruleId } })}
            />
          </div>
        )}
      </div>
      <p>{rule.then.length > 0 ? description : "This rule has been redacted, and never runs."}</p>
      <small className="muted">
        Acts as <Name userId={authorId} />
        {nextTime && ` · Runs next on ${formatMoment(nextTime)}`}
      </small>
      <Problem error={failure?.time && `It failed on ${formatMoment(failure.time)}. ${inWords(failure.message)}`} />
    </li>
  );
}
