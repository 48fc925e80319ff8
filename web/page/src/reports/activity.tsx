import { type Bucket, GroupBy } from "@boardlog/client/api";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { count } from "../format";
import { useSteadyError } from "../queries";
import { useNames } from "../ui/chips";
import { Empty, Problem } from "../ui/states";
import { useParam } from "../urls";
import { type Series, StackedChart } from "./chart";
import { Choice } from "./choice";
import { periodsOf, type Span } from "./periods";

/** The five criteria for filtering or splitting events, keyed by their URL parameters. */
const criteria = new Map([
  ["type", { label: "Event", groupBy: GroupBy.TYPE }],
  ["actor", { label: "Done by", groupBy: GroupBy.ACTOR }],
  ["list", { label: "List", groupBy: GroupBy.LIST }],
  ["label", { label: "Label", groupBy: GroupBy.LABEL }],
  ["assignee", { label: "Assignee", groupBy: GroupBy.ASSIGNEE }],
]);

const mostSeries = 8;

function useBucketNames(): (groupBy: GroupBy, bucket: Pick<Bucket, "key" | "name">) => string {
  const { board } = useBoard();
  const person = useNames();
  return (groupBy, { key, name }) => {
    if (!key) {
      return groupBy ? "None" : "Events";
    }
    if (groupBy === GroupBy.TYPE) {
      return key.charAt(0).toUpperCase() + key.slice(1).replace(/[._]/g, " ");
    }
    if (groupBy === GroupBy.ACTOR || groupBy === GroupBy.ASSIGNEE) {
      return person(key);
    }
    const label = groupBy === GroupBy.LABEL ? board.label(key) : undefined;
    return name || (label ? `Unnamed ${label.color}` : "Deleted");
  };
}

/** Makes one series for each group, largest first. Groups beyond `mostSeries` are summed as "Others". */
function seriesOf(buckets: Bucket[], periods: string[], nameOf: (bucket: Bucket) => string): Series[] {
  const sum = (some: Bucket[]) => some.reduce((total, bucket) => total + Number(bucket.count), 0);
  const series = (name: string, group: Bucket[]) => {
    const byPeriod = Map.groupBy(group, (bucket) => bucket.period);
    return { name, values: periods.map((period) => sum(byPeriod.get(period) ?? [])) };
  };
  const groups = [...Map.groupBy(buckets, (bucket) => bucket.key).values()].sort((a, b) => sum(b) - sum(a));
  const rest = groups.splice(mostSeries).flat();
  const named = groups.map((group) => series(nameOf(group[0] as Bucket), group));
  return rest.length > 0 ? [...named, series("Others", rest)] : named;
}

export function ActivityReport({ span }: { span: Span }) {
  const { client } = useAccount();
  const boardId = useBoard().board.id;
  const nameOf = useBucketNames();
  const request = {
    ...{ boardId, ...span, groupBy: criteria.get(useParam("by"))?.groupBy ?? GroupBy.UNSPECIFIED },
    ...{ type: useParam("type"), actorId: useParam("actor"), listId: useParam("list") },
    ...{ labelId: useParam("label"), assigneeId: useParam("assignee") },
  };
  const counts = useQuery({
    queryKey: ["board", boardId, "counts", request],
    queryFn: async () => ({ ...(await client.api.query.countEvents(request)), request }),
    placeholderData: keepPreviousData,
  });
  const { data, error } = useSteadyError(counts);
  const periods = periodsOf(data?.request ?? span);
  const summary = data ? count(data.total, "event") : "";
  return (
    <section className="panel report">
      <div className="section-head">
        <h2>Activity</h2>
        <span className="muted">{summary}</span>
      </div>
      <div className="choices">
        {[...criteria].map(([param, criterion]) => (
          <Criterion key={param} param={param} {...criterion} />
        ))}
        <Choice
          param="by"
          label="Split by"
          none="Nothing"
          options={[...criteria].map(([param, { label }]) => [param, label])}
        />
      </div>
      <Problem error={error} />
      {error ? null : data?.total === 0n ? (
        <Empty icon={ChartColumn} title="Nothing like that happened in these days" />
      ) : (
        <StackedChart
          kind="bar"
          summary={`Activity over time: ${summary}`}
          periods={periods}
          series={data ? seriesOf(data.buckets, periods, (bucket) => nameOf(data.request.groupBy, bucket)) : []}
          legend={!!request.groupBy}
        />
      )}
    </section>
  );
}

/** A filter for one criterion. Its options are the values that occur in the board's events. */
function Criterion({ param, label, groupBy }: { param: string; label: string; groupBy: GroupBy }) {
  const { client } = useAccount();
  const boardId = useBoard().board.id;
  const nameOf = useBucketNames();
  const { data } = useQuery({
    queryKey: ["board", boardId, "criterion", groupBy],
    queryFn: () => client.api.query.countEvents({ boardId, groupBy }),
  });
  const options = data?.buckets
    .filter(({ key }) => key)
    .map((bucket) => [bucket.key, nameOf(groupBy, bucket)] as const);
  return (
    <Choice param={param} label={label} none="Any" options={options?.sort((a, b) => a[1].localeCompare(b[1])) ?? []} />
  );
}
