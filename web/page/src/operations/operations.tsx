import { type Projection, type RebuildResponse, ServerRole } from "@boardlog/client/api";
import { useMutation, useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useAccount } from "../account";
import { count } from "../format";
import { PlainScreen } from "../shell/screen";
import { Button } from "../ui/buttons";
import { Loading, Problem } from "../ui/states";

export function Operations() {
  const { client } = useAccount();
  const { data, error, isPending } = useQuery({
    queryKey: ["projections"],
    queryFn: () => client.api.admin.listProjections({}),
    refetchInterval: 1000,
  });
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

/** Starts a rebuild and follows it. Leaving the screen stops only the following. */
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

/** A position starts with its number in the log. */
function commitsAt(position: string): number {
  return Number.parseInt(position, 10) || 0;
}

function ProjectionRow({ projection: { name, version, live, building, leaseHolder } }: { projection: Projection }) {
  const { user } = useAccount();
  const { progress, rebuild } = useRebuild(name);
  // Someone else's rebuild shows in the list of projections.
  const done = Number((rebuild.isPending && progress?.commitsDone) || commitsAt(building?.position ?? ""));
  const total = Number((rebuild.isPending && progress?.commitsTotal) || done + Number(building?.lag ?? 0));
  const running = rebuild.isPending || (!!building && building.id !== progress?.generation);
  const [tone, state] = !live
    ? ["overdue", "Not ready"]
    : live.lag > 0
      ? ["soon", `${count(live.lag, "commit")} behind`]
      : ["good", "Up to date"];
  return (
    <li className="stack tight">
      <div className="row">
        <div className="grow">
          <div className="row wraps">
            <h2>{name}</h2>
            <span className={`badge ${tone}`}>{state}</span>
          </div>
          <small className="muted">
            Version {version} · {count(live?.events ?? 0, "event")} ·{" "}
            {leaseHolder ? `run by ${leaseHolder}` : "no runner"}
          </small>
        </div>
        {user.role === ServerRole.OPERATOR && (
          <Button icon={RefreshCw} aria-label={`Rebuild ${name}`} disabled={running} onClick={() => rebuild.mutate()}>
            Rebuild
          </Button>
        )}
      </div>
      {running && <progress aria-label={`Rebuild of ${name}`} value={done} max={total || 1} />}
      {running && (
        <small>
          Rebuilding: {done.toLocaleString()} of {count(total, "commit")}
        </small>
      )}
      {!running && progress?.done && <small role="status">Rebuilt from {count(progress.events, "event")}.</small>}
      <Problem error={rebuild.error} />
      {live?.parked.map(({ boardId, workspaceId, seq, cause }) => (
        <Problem key={boardId + workspaceId} error={`${boardId || workspaceId} is parked at event ${seq}: ${cause}`} />
      ))}
    </li>
  );
}
