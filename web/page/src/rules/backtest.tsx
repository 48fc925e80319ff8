import type { RuleRun, SetRule } from "@boardlog/client/api";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { useInfiniteQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { redactedAt } from "../board/past";
import { Sentence } from "../board/sentence";
import { dayMs } from "../dates";
import { count, formatMoment } from "../format";
import { useSteadyError } from "../queries";
import { Button } from "../ui/buttons";
import { Options } from "../ui/form";
import { Loading, PagesEnd, Problem } from "../ui/states";
import { useFailureWords } from "./failure";
import { versionOf } from "./form";

const typingPauseMs = 350;

const periods = new Map([
  [7, "In the last 7 days"],
  [30, "In the last 30 days"],
  [365, "In the last year"],
  [0, "In all the board's history"],
]);

/** Tries a rule on the board's history once the user pauses. It never gives the result of an earlier version. */
export function useBacktest(rule: SetRule | undefined) {
  const { client } = useAccount();
  const { board } = useBoard();
  const [chosenDays, setDays] = useState<number>();
  // A schedule would run thousands of times in a long history.
  const days = chosenDays ?? (rule?.schedule ? 30 : 0);
  const version = versionOf(rule && { ...rule, name: "" });
  const [tried, setTried] = useState({ version, seq: board.seq, time: Date.now() });
  const again = () => setTried({ version, seq: board.seq, time: Date.now() });
  const isWaiting = tried.version !== version;
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a new version of the rule restarts the pause.
  useEffect(() => {
    const timer = isWaiting ? setTimeout(again, typingPauseMs) : 0;
    return () => clearTimeout(timer);
  }, [version]);
  const redacted = useMemo(() => redactedAt(board), [board]);
  const since = days ? timestampFromMs(tried.time - days * dayMs) : undefined;
  const query = useSteadyError(
    useInfiniteQuery({
      queryKey: ["backtest", board.id, tried.version, tried.time, days, String(redacted)],
      queryFn: ({ pageParam: pageToken, signal }) =>
        client.api.rule.backtestRule(
          { boardId: board.id, rule: rule && { ...rule, name: "" }, since, pageToken, pageSize: 20 },
          { signal, timeoutMs: 60_000 },
        ),
      initialPageParam: "",
      getNextPageParam: (page) => page.nextPageToken || undefined,
      enabled: !!rule && !isWaiting,
      staleTime: Number.POSITIVE_INFINITY,
    }),
  );
  const state = !rule ? "unfinished" : isWaiting || query.isPending ? "running" : "shown";
  return {
    state,
    query,
    days,
    setDays,
    again,
    isBehind: board.seq > tried.seq,
    isOnlyTimed: !!rule?.schedule && !rule.when,
  };
}

export function Backtest({ backtest }: { backtest: ReturnType<typeof useBacktest> }) {
  const { state, query, days, setDays, again, isBehind, isOnlyTimed } = backtest;
  const inWords = useFailureWords();
  const runs = query.data?.pages.flatMap((page) => page.runs);
  const failures = runs?.filter((run) => run.failure).length;
  return (
    <section className="backtest stack tight" aria-label="Backtest">
      <h3>What it would have done</h3>
      <select aria-label="Period" value={days} onChange={({ target }) => setDays(Number(target.value))}>
        <Options of={periods} />
      </select>
      {state === "unfinished" && <p className="muted">Finish the rule, and it is tried on the board's past.</p>}
      {state === "running" && <Loading>Trying it…</Loading>}
      {state === "shown" && !runs && <Problem error={inWords(query.error)} />}
      {state === "shown" && runs && (
        <>
          <p role="status">
            {runs.length === 0
              ? `It would not have run${isOnlyTimed ? ", because the board is too new or the period too short" : ""}.`
              : `It would have run ${query.hasNextPage ? "more than " : ""}${count(runs.length, "time")}`}
            {runs.length > 0 && (failures ? `, with ${count(failures, "failure")}.` : ".")}{" "}
            <span className="muted">Saving it changes nothing in the past.</span>
          </p>
          {isBehind && (
            <div className="row muted">
              <small className="grow">The board has changed since.</small>
              <Button onClick={again}>Try it again</Button>
            </div>
          )}
          <ol tabIndex={runs.length > 0 ? 0 : undefined} aria-label="Runs">
            {runs.map((run, index) => (
              // biome-ignore lint/suspicious/noArrayIndexKey: runs have no ids, and keep their order.
              <Run key={index} run={run} />
            ))}
          </ol>
          <PagesEnd query={query} />
        </>
      )}
    </section>
  );
}

function Run({ run: { time, card, events, failure } }: { run: RuleRun }) {
  const inWords = useFailureWords();
  const effects = events.filter((event) => !event.housekeeping);
  return (
    <li>
      <small className="muted">{time && formatMoment(time)}</small>
      {effects.map((event) => (
        <div key={event.seq}>
          <Sentence event={event} bare />
        </div>
      ))}
      {effects.length === 0 && !failure && (
        <div>
          Nothing to change
          {card && (
            <>
              {" "}
              on <bdi className="named">{card.title}</bdi>
            </>
          )}
        </div>
      )}
      {failure && (
        <div className="failure">
          Would have failed
          {card && (
            <>
              {" "}
              on <bdi className="named">{card.title}</bdi>
            </>
          )}
          . {inWords(failure).replace(/does not exist\.$/, "did not exist then.")}
        </div>
      )}
    </li>
  );
}
