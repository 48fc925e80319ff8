import { type Generation, type Projection, type RebuildResponse, ServerRole } from "@boardlog/client/api";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { useMutation, useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useAccount } from "../account";
import { count, formatDuration } from "../format";
import { useSteadyError } from "../queries";
import { PlainScreen } from "../shell/screen";
import { Button } from "../ui/buttons";
import { Loading, Problem } from "../ui/states";

export function Operations() {
  const { client } = useAccount();
  const projections = useQuery({
    queryKey: ["projections"],
    queryFn: () => client.api.admin.listProjections({}),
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

/** Starts a rebuild and tracks its progress. If the user leaves the screen, the rebuild continues. */
function useRebuild(projection: string) {
  const { client } = useAccount();
  const [progress, setProgress] = useState<RebuildResponse>();
  const following = useRef<AbortController>(undefined);
  useEffect(() => () => following.current?.abort(), []);
  const rebuild = useMutation({
    mutationFn: async () => {
      following.current = new AbortController();
      setProgress(undefined);
      for await (const step of client.api.admin.rebuild({ projection }, { signal: following.current.signal })) {
        setProgress(step);
      }
    },
  });
  return { progress, rebuild };
}

/** Returns the number of commits up to a position, which is the number that the position starts with. */
function commitsAt(position: string): number {
  return Number.parseInt(position, 10) || 0;
}

function Lag({ live }: { live: Generation | undefined }) {
  if (!live?.lag) {
    return <span className={`badge ${live ? "good" : "overdue"}`}>{live ? "Up to date" : "Not ready"}</span>;
  }
  return (
    <span className="badge soon">
      {count(live.lag, "commit")} and {formatDuration(durationFromMs(live.lagSeconds * 1000))} behind
    </span>
  );
}

function ProjectionRow({ projection: { name, version, live, building, leaseHolder } }: { projection: Projection }) {
  const { user, client } = useAccount();
  const { progress, rebuild } = useRebuild(name);
  const cancel = useMutation({ mutationFn: () => client.api.admin.cancelRebuild({ projection: name }) });
  const retry = useMutation({ mutationFn: () => client.api.admin.retryParked({ projection: name }) });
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
      <Problem error={rebuild.error ?? cancel.error ?? retry.error} />
      {live?.parked.map(({ boardId, workspaceId, seq, cause }) => (
        <Problem key={boardId + workspaceId} error={`${boardId || workspaceId} is parked at event ${seq}: ${cause}`} />
      ))}
    </li>
  );
}
