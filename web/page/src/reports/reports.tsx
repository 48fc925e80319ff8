import type { Client } from "@boardlog/client";
import { GroupBy, Period } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { useClock } from "../clock";
import { useSteadyError } from "../queries";
import { Loading, Problem } from "../ui/states";
import { setParams, useParam } from "../urls";
import { ActivityReport } from "./activity";
import { FlowReports } from "./flow";
import { daysBefore, spanOf, today } from "./periods";

const presets = new Map([
  ["7 days", 7],
  ["30 days", 30],
  ["90 days", 90],
]);

const isDate = (text: string) => /^[12]\d{3}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

/** Returns the first and last day with an event other than `board.imported`, or empty strings if there is none. */
async function activeDays(client: Client, boardId: string): Promise<{ first: string; last: string }> {
  const periods = async (period: Period, year = "") => {
    const dates = year ? { fromDate: `${year}-01-01`, toDate: `${year}-12-31` } : {};
    const { buckets } = await client.api.query.countEvents({ boardId, period, groupBy: GroupBy.TYPE, ...dates });
    return buckets.filter(({ key }) => key !== "board.imported").map((bucket) => bucket.period);
  };
  const years = await periods(Period.YEAR);
  const ends = new Set([...years.slice(0, 1), ...years.slice(-1)]);
  const days = (await Promise.all([...ends].map((year) => periods(Period.DAY, year)))).flat();
  return { first: days[0] ?? "", last: days.at(-1) ?? "" };
}

export function Reports() {
  const { client } = useAccount();
  const { board } = useBoard();
  const timeZone = board.settings()?.timeZone ?? "UTC";
  const [from, to] = [useParam("from"), useParam("to")];
  const query = useQuery({ queryKey: ["board", board.id, "active-days"], queryFn: () => activeDays(client, board.id) });
  const { data: active, error } = useSteadyError(query);
  const date = useClock(() => today(timeZone));
  // An event keeps the day that the board had then. After the time zone moves west, that can be later than today.
  const now = active && active.last > date ? active.last : date;
  // For a board that has long been inactive, such as an imported one, the range ends on its last active day.
  // Otherwise the empty years could squeeze its history into one bar.
  const dormant = !from && active?.last && active.last < daysBefore(now, 90);
  const toDate = isDate(to) ? to : dormant ? active.last : now;
  // The default range is at least a week, so that a new board's charts have more than one point.
  const fromDate = isDate(from) ? from : ([active?.first || toDate, daysBefore(toDate, 6)].sort()[0] ?? toDate);
  const span = spanOf(fromDate, toDate);
  const preset = (name: string, first: string) => (
    <button
      key={name}
      type="button"
      aria-pressed={from === first && !to}
      onClick={() => setParams({ from: first, to: "" })}
    >
      {name}
    </button>
  );
  return (
    <div className="scrolls">
      <div className="page stack">
        <div className="row wraps">
          <fieldset className="segments" aria-label="Range">
            {[...presets].map(([name, days]) => preset(name, daysBefore(now, days - 1)))}
            {preset("All time", "")}
          </fieldset>
          <div className="row">
            <DateField label="First day" param="from" value={fromDate} />
            –
            <DateField label="Last day" param="to" value={toDate} />
          </div>
          <small className="muted push">
            {span.period !== Period.DAY && "Click a chart to zoom in. "}Time zone: {timeZone}
          </small>
        </div>
        {fromDate > toDate ? (
          <Problem error="The first day lies after the last." />
        ) : active ? (
          <>
            <ActivityReport span={span} />
            <FlowReports span={span} />
          </>
        ) : error ? (
          <Problem error={error} />
        ) : (
          <Loading />
        )}
      </div>
    </div>
  );
}

/** A date input that updates the URL only when the typed date is complete. */
function DateField({ label, param, value }: { label: string; param: string; value: string }) {
  const [typed, setTyped] = useState<string>();
  return (
    <input
      type="date"
      aria-label={label}
      value={typed ?? value}
      onBlur={() => setTyped(undefined)}
      onChange={({ target }) => {
        setTyped(target.value);
        if (isDate(target.value)) {
          setParams({ [param]: target.value });
        }
      }}
    />
  );
}
