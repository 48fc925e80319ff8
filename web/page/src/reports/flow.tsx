import type { GetFlowResponse } from "@boardlog/client/api";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartArea, CircleCheckBig } from "lucide-react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { useRecordNames } from "../board/former-names";
import { count, formatDuration } from "../format";
import { useSteadyError } from "../queries";
import { Empty, Problem } from "../ui/states";
import { useParam } from "../urls";
import { StackedChart } from "./chart";
import { Choice } from "./choice";
import type { Span } from "./periods";

export function FlowReports({ span }: { span: Span }) {
  const { client } = useAccount();
  const { board } = useBoard();
  const [start, done] = [useParam("start"), useParam("done")];
  const workflow = { startListIds: start ? [start] : [], doneListIds: done ? [done] : [] };
  const request = { boardId: board.id, ...span, ...workflow, keepFinished: useParam("finished") === "keep" };
  const query = useQuery({
    queryKey: ["board", board.id, "flow", request],
    queryFn: () => client.api.query.getFlow(request),
    placeholderData: keepPreviousData,
  });
  const { data: flow, error } = useSteadyError(query);
  const periods = flow?.periods ?? [];
  const held = flow?.lists.filter(({ cards }) => cards.some(Boolean)) ?? [];
  const finished = flow?.throughput.reduce((sum, cards) => sum + cards, 0) ?? 0;
  const listIds = [
    ...new Set([...board.lists().map(({ id }) => id), ...(flow?.lists.map(({ listId }) => listId) ?? []), start, done]),
  ].filter(Boolean);
  const recordName = useRecordNames(listIds.map((id) => `lists/${id}`));
  const nameOf = (id: string) => `${recordName(`lists/${id}`)}${board.list(id)?.archived ? " (archived)" : ""}`;
  const inLists = listIds.map((id) => [id, `In ${nameOf(id)}`] as const);
  if (error) {
    return <Problem error={error} />;
  }
  return (
    <>
      <section className="panel report">
        <div className="section-head">
          <h2>Cumulative flow</h2>
          <span className="muted">Cards in each list</span>
        </div>
        <Choice
          param="finished"
          label="A finished card that is archived"
          none="Leaves the chart"
          options={[["keep", "Stays in its list"]]}
        />
        {flow && held.length === 0 ? (
          <Empty icon={ChartArea} title="The board had no cards in these days" />
        ) : (
          <StackedChart
            kind="line"
            summary={`Cards in each list over time. At the end: ${held.map((list) => `${nameOf(list.listId)} ${list.cards.at(-1)}`).join(", ")}`}
            periods={periods}
            series={held.map((list) => ({ key: list.listId, name: nameOf(list.listId), values: list.cards })).reverse()}
            legend
          />
        )}
      </section>
      <div className="report-pair">
        <section className="panel report">
          <div className="section-head">
            <h2>Throughput</h2>
            <span className="muted">{flow && `${count(finished, "card")} finished`}</span>
          </div>
          <Choice param="done" label="A card is finished" none="When it is marked complete" options={inLists} />
          {flow && finished === 0 ? (
            <Empty icon={CircleCheckBig} title="No card was finished in these days">
              If finished cards go to a list, choose it above.
            </Empty>
          ) : (
            <StackedChart
              kind="bar"
              summary={`Throughput over time: ${flow ? count(finished, "card") : "loading"}`}
              periods={periods}
              series={[{ key: "", name: "Finished", values: flow?.throughput ?? [] }]}
            />
          )}
        </section>
        <section className="panel report">
          <div className="section-head">
            <h2>Cycle time</h2>
            <span className="muted">From start to finish</span>
          </div>
          <Choice param="start" label="A card starts" none="When it comes to the board" options={inLists} />
          {flow && <Times flow={flow} nameOf={nameOf} />}
        </section>
      </div>
    </>
  );
}

function Times({ flow: { cycleTime, lists }, nameOf }: { flow: GetFlowResponse; nameOf(listId: string): string }) {
  const left = lists.filter(({ timeInList }) => timeInList?.count);
  const figures = { Median: cycleTime?.p50, "85% within": cycleTime?.p85, "95% within": cycleTime?.p95 };
  return (
    <>
      <dl className="figures">
        {Object.entries(figures).map(([name, duration]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{formatDuration(duration)}</dd>
          </div>
        ))}
      </dl>
      {left.length > 0 && (
        <table>
          <thead>
            <tr>
              <th>Time in list</th>
              <th>Stays</th>
              <th>Median</th>
              <th>85%</th>
            </tr>
          </thead>
          <tbody>
            {left.map((list) => (
              <tr key={list.listId}>
                <td>{nameOf(list.listId)}</td>
                <td>{list.timeInList?.count.toLocaleString()}</td>
                <td>{formatDuration(list.timeInList?.p50)}</td>
                <td>{formatDuration(list.timeInList?.p85)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </>
  );
}
