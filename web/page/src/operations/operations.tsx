import { type Generation, type Projection, type RebuildResponse, ServerRole } from "@boardlog/client/api";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { useMutation, useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useAccount } from "../account";
import { count, formatDuration } from "../format";
import { checkSessionAfter, useSteadyError } from "../queries";
import { PlainScreen } from "../shell/screen";
import { Button } from "../ui/buttons";
import { Loading, Problem } from "../ui/states";

export function Operations() {
  const { client } = useAccount();
  const projections = useQuery({
    queryKey: ["projections"],
    queryFn: () => client.api.admin.listProjections({}, { timeoutMs: 10_000 }),
    refetchInterval: 1000,
  });
  const { data, error, isPending } = useSteadyError(projections);
  return (
    <PlainScreen title="Operations">
      <div className="stack narrow-page">
        <h1>Projections</h1>
        <p className="muted">
          Search, activity and reports read documents that are made from the log. A rebuild fills a new set beside the
          one in use and then switches, so everything keeps working meanwhile.
        </p>
        <Problem error={error} />
        {isPending && <Loading />}
        {data && (
          <ul className="panel projections">
            {data.projections.map((projection) => (
              <ProjectionRow key={projection.name} projection={projection} />
            ))}
          </ul>
        )}
      </div>
    </PlainScreen>
  );
}

/**
 * Starts a rebuild and tracks its progress. If the user leaves the screen, the rebuild continues. Only the outcome of
 * the last action is kept, and only until someone else begins a newer generation.
 */
function useActions({ name: projection, live, building }: Projection) {
  const { client } = useAccount();
  const [progress, setProgress] = useState<RebuildResponse>();
  const [failure, setFailure] = useState<{ error: unknown; generation: string }>();
  const following = useRef<AbortController>(undefined);
  useEffect(() => () => following.current?.abort(), []);
  const newest = [live?.id ?? "", building?.id ?? ""].sort()[1] as string;
  const reporting = {
    onMutate: () => setFailure(undefined),
    onError(error: unknown) {
      checkSessionAfter(error);
      setFailure({ error, generation: [newest, progress?.generation ?? ""].sort()[1] as string });
    },
  };
  const rebuild = useMutation({
    ...reporting,
    mutationFn: async () => {
      following.current = new AbortController();
      setProgress(undefined);
      for await (const step of client.api.admin.rebuild({ projection }, { signal: following.current.signal })) {
        setProgress(step);
      }
    },
  });
  const cancel = useMutation({ ...reporting, mutationFn: () => client.api.admin.cancelRebuild({ projection }) });
  const retry = useMutation({ ...reporting, mutationFn: () => client.api.admin.retryParked({ projection }) });
  if (progress?.done && newest > progress.generation) {
    setProgress(undefined);
  }
  if (failure && newest > failure.generation) {
    setFailure(undefined);
  }
  return { progress, error: failure?.error, rebuild, cancel, retry };
}

/** Returns the number of commits up to a position, which is the number that the position starts with. */
function commitsAt(position: string): number {
  return Number.parseInt(position, 10) || 0;
}

function Lag({ live }: { live: Generation | undefined }) {
  if (live?.parkedCount) {
    return <span className="badge overdue">{count(live.parkedCount, "board")} parked</span>;
  }
  if (!live?.lag) {
    return <span className={`badge ${live ? "good" : "overdue"}`}>{live ? "Up to date" : "Not ready"}</span>;
  }
  return (
    <span className="badge soon">
      {count(live.lag, "commit")} and {formatDuration(durationFromMs(live.lagSeconds * 1000))} behind
    </span>
  );
}

function ProjectionRow({ projection }: { projection: Projection }) {
  const { name, version, live, building, leaseHolder } = projection;
  const { user } = useAccount();
  const { progress, error, rebuild, cancel, retry } = useActions(projection);
  const isOperator = user.role === ServerRole.OPERATOR;
  // Only a rebuild started here streams its progress. For any other, progress comes from the list of projections.
  const own = rebuild.isPending ? progress : undefined;
  const done = Number(own?.commitsDone ?? commitsAt(building?.position ?? ""));
  const total = Number(own?.commitsTotal ?? done + Number(building?.lag ?? 0));
  const running = rebuild.isPending || (!!building && !(progress?.done && building.id === progress.generation));
  return (
    <li className="stack tight">
      <div className="row">
        <div className="grow">
          <div className="row wraps">
            <h2>{name}</h2>
            <Lag live={live} />
          </div>
          <small className="muted">
            Version {version} · {count(live?.events ?? 0, "event")} ·{" "}
            {leaseHolder ? `run by ${leaseHolder}` : "no runner"}
          </small>
        </div>
        {isOperator && !!live?.parkedCount && <Button onClick={() => retry.mutate()}>Retry parked</Button>}
        {isOperator && running && live && <Button onClick={() => cancel.mutate()}>Cancel</Button>}
        {isOperator && !running && (
          <Button icon={RefreshCw} aria-label={`Rebuild ${name}`} onClick={() => rebuild.mutate()}>
            Rebuild
          </Button>
        )}
      </div>
      {running && <progress aria-label={`Rebuild of ${name}`} value={done} max={total || 1} />}
      <small role="status">
        {running && `Rebuilding: ${done.toLocaleString()} of ${count(total, "commit")}`}
        {own?.timeLeft && `, about ${formatDuration(own.timeLeft)} left`}
        {!running &&
          progress?.done &&
          (progress.cancelled ? "The rebuild was cancelled." : `Rebuilt from ${count(progress.events, "event")}.`)}
      </small>
      <Problem error={error} />
      {live?.parked.map(({ boardId, workspaceId, seq, cause }) => (
        <Problem key={boardId + workspaceId} error={`${boardId || workspaceId} is parked at event ${seq}: ${cause}`} />
      ))}
    </li>
  );
}
