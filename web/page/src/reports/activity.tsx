import { type Bucket, GroupBy } from "@boardlog/client/api";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { useRecordNames } from "../board/former-names";
import { count } from "../format";
import { useSteadyError } from "../queries";
import { useNames } from "../ui/chips";
import { Empty, Problem } from "../ui/states";
import { useParam } from "../urls";
import { StackedChart } from "./chart";
import { Choice } from "./choice";
import type { Series } from "./legend";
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

/** Returns a function that names the groups with the given keys. */
function useGroupNames(groupBy: GroupBy, keys: string[]): (key: string) => string {
  const person = useNames();
  const prefix = groupBy === GroupBy.LIST ? "lists/" : groupBy === GroupBy.LABEL ? "labels/" : "";
  const recordName = useRecordNames(prefix ? keys.filter(Boolean).map((key) => prefix + key) : []);
  return (key) => {
    if (!key) {
      return groupBy ? "None" : "Events";
    }
    if (groupBy === GroupBy.TYPE) {
      return key.charAt(0).toUpperCase() + key.slice(1).replace(/[._]/g, " ");
    }
    return prefix ? recordName(prefix + key) : person(key);
  };
}

/** Makes one series for each group, largest first. Groups beyond `mostSeries` are summed as "Others". */
function seriesOf(buckets: Bucket[], periods: string[], nameOf: (key: string) => string): Series[] {
  const sum = (some: Bucket[]) => some.reduce((total, bucket) => total + Number(bucket.count), 0);
  const series = (key: string, name: string, group: Bucket[]) => {
    const byPeriod = Map.groupBy(group, (bucket) => bucket.period);
    return { key, name, values: periods.map((period) => sum(byPeriod.get(period) ?? [])) };
  };
  const groups = [...Map.groupBy(buckets, (bucket) => bucket.key)].sort(([, a], [, b]) => sum(b) - sum(a));
  const rest = groups.splice(mostSeries).flatMap(([, group]) => group);
  const named = groups.map(([key, group]) => series(key, nameOf(key), group));
  return rest.length > 0 ? [...named, series("*", "Others", rest)] : named;
}

export function ActivityReport({ span }: { span: Span }) {
  const { client } = useAccount();
  const boardId = useBoard().board.id;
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
  const nameOf = useGroupNames((data?.request ?? request).groupBy, data?.buckets.map(({ key }) => key) ?? []);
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
          series={data ? seriesOf(data.buckets, periods, nameOf) : []}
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
  const { data } = useQuery({
    queryKey: ["board", boardId, "criterion", groupBy],
    queryFn: () => client.api.query.countEvents({ boardId, groupBy }),
  });
  const keys = [...new Set([...(data?.buckets.map(({ key }) => key) ?? []), useParam(param)])].filter(Boolean);
  const nameOf = useGroupNames(groupBy, keys);
  const options = keys.map((key) => [key, nameOf(key)] as const).sort((a, b) => a[1].localeCompare(b[1]));
  return <Choice param={param} label={label} none="Any" options={options} />;
}
