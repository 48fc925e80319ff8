import { refusalOf } from "@boardlog/client";
import { Reason } from "@boardlog/client/api";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { useLocation } from "wouter";
import { useBoard } from "../board/context";
import { Sentence } from "../board/sentence";
import { count } from "../format";
import { checkSessionAfter, useSteadyError } from "../queries";
import { toast } from "../shell/toast";
import { Button } from "../ui/buttons";
import { useMessage } from "../ui/message";
import { Loading, Problem } from "../ui/states";
import { boardPath } from "../urls";
import { newRecoveryId, type Outcome, outcomeOf, type Steps, summaryOf } from "./outcome";

interface Props {
  /** Tells this recovery from the others that could be previewed. Use it as the component's key too. */
  name: string;
  /** The words on the button. */
  verb: string;
  /** What to say when it is done. */
  said: string;
  dryRun(signal: AbortSignal): Steps;
  /** Must do no more than `preview` showed. */
  run(recoveryId: string, preview: Outcome): Steps;
  onDone(): void;
  onCancel(): void;
}

/** Shows what a bulk undo or a restore of the board would do, and does it if the user agrees. */
export function Preview({ name, verb, said, dryRun, run, onDone, onCancel }: Props) {
  const { board } = useBoard();
  const [, navigate] = useLocation();
  const message = useMessage();
  // A retry keeps the id, so that it does what is left and one undo takes back the whole.
  const [recoveryId] = useState(newRecoveryId);
  const [made, setMade] = useState(0);
  const buttons = useRef<HTMLDivElement>(null);
  const inWords = (error: unknown) =>
    refusalOf(error)?.reason === Reason.SEQ_MISMATCH
      ? "Nothing was done, because the board has just changed. Check the new preview."
      : `That did not finish. ${message(error)} Doing it again does what is left.`;
  const recovery = useMutation({
    onMutate: () => setMade(0),
    mutationFn: (preview: Outcome) => outcomeOf(run(recoveryId, preview), ({ changes }) => setMade(changes)),
    // These two also run if the dialog has been closed meanwhile.
    onSuccess({ changes, conflictCount }) {
      const left = conflictCount > 0 ? ` ${count(conflictCount, "change")} could not be taken back.` : "";
      const undo = { name: "Undo", run: () => navigate(`${boardPath(board.id)}?undo=${recoveryId}`) };
      toast(changes > 0 ? said + left : `Nothing was left to change.${left}`, changes > 0 ? undo : undefined);
    },
    onError(error) {
      checkSessionAfter(error);
      if (!buttons.current) {
        toast(inWords(error));
      }
    },
  });
  const { data, error } = useSteadyError(
    useQuery({
      queryKey: ["board", board.id, "preview", name],
      queryFn: ({ signal }) => outcomeOf(dryRun(signal)),
      enabled: recovery.isIdle || recovery.isError,
    }),
  );
  return (
    <>
      <Problem error={recovery.error ? inWords(recovery.error) : error} />
      {recovery.isPending ? (
        <Loading>{made > 0 ? `${count(made, "change")} so far…` : "Working…"}</Loading>
      ) : data ? (
        <Plan outcome={data} />
      ) : (
        !error && <Loading>Working out what would change…</Loading>
      )}
      <div ref={buttons} className="row end pinned">
        <Button onClick={onCancel}>{recovery.isPending ? "Close" : "Cancel"}</Button>
        <Button
          className="primary"
          disabled={!data?.changes || recovery.isPending || recovery.isSuccess}
          onClick={() => data && recovery.mutate(data, { onSuccess: onDone })}
        >
          {verb}
        </Button>
      </div>
    </>
  );
}

function Plan({ outcome }: { outcome: Outcome }) {
  const { events, conflicts, changes, conflictCount } = outcome;
  const message = useMessage();
  const more = (amount: number) => amount > 0 && <li>And {amount.toLocaleString()} more</li>;
  return (
    <section className="plan stack tight" aria-label="Preview">
      <p role="status">{summaryOf(outcome)}</p>
      {conflictCount > 0 && (
        <>
          <h3 className="caps">{count(conflictCount, "change")} cannot be taken back</h3>
          <ol aria-label="Conflicts">
            {conflicts.map(({ event, key, failure }) => (
              <li key={`${event?.seq} ${key}`}>
                {event && <Sentence event={event} />}
                <div className="reason">{message(new Error(failure?.message))}</div>
              </li>
            ))}
            {more(conflictCount - conflicts.length)}
          </ol>
        </>
      )}
      {changes > 0 && (
        <>
          <h3 className="caps">The history would then say</h3>
          <ol aria-label="Changes">
            {events.map((event) => (
              <li key={event.seq}>
                <Sentence event={event} bare />
              </li>
            ))}
            {more(changes - events.length)}
          </ol>
        </>
      )}
    </section>
  );
}
