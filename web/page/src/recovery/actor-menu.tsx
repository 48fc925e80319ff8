import { GroupBy } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { useAccount } from "../account";
import { nameOf, useBoard } from "../board/context";
import { useSteadyError } from "../queries";
import { byName, useNames } from "../ui/chips";
import { Options } from "../ui/form";
import { Problem } from "../ui/states";

/** How many of the newest events are searched for deleted rules. */
const recentEvents = 200;

/**
 * Offers whoever may have acted on the board, as `users/ID` or `rules/ID`. That includes removed members and
 * recently deleted rules, because people stop the cause of a mess before they clean it up.
 */
export function ActorMenu({ value, onChange }: { value: string; onChange(value: string): void }) {
  const { query } = useAccount().client.api;
  const { board, people } = useBoard();
  const person = useNames();
  const { data: former, error } = useSteadyError(
    useQuery({
      queryKey: ["board", board.id, "actors"],
      queryFn: async () => {
        const [{ buckets }, { activities }] = await Promise.all([
          query.countEvents({ boardId: board.id, groupBy: GroupBy.ACTOR }),
          query.listActivity({ boardId: board.id, pageSize: recentEvents }),
        ]);
        const changes = activities.flatMap(({ event }) => event?.changes ?? []);
        return {
          userIds: buckets.map(({ key }) => key),
          rules: changes.flatMap(({ before, after }) => (!after && before?.value.case === "rule" ? before : [])),
        };
      },
    }),
  );
  const userIds = [...people, ...(former?.userIds ?? [])].filter(Boolean);
  const users = byName(userIds, person).map((id) => [`users/${id}`, person(id)] as const);
  const rules = [...(former?.rules.toReversed() ?? []), ...board.records.values()]
    .filter((record) => record.value.case === "rule")
    .map((rule) => {
      const mark = board.records.has(rule.key) ? "" : " (deleted)";
      return [rule.key, `The rule “${nameOf(rule) || "Unnamed"}”${mark}`] as const;
    });
  const choices = new Map<string, string>([...users, ...rules]);
  return (
    <>
      <label className="field">
        <span>Done by</span>
        <select value={value} data-first onChange={({ target }) => onChange(target.value)}>
          <option value="" disabled>
            Choose…
          </option>
          <Options of={choices} />
          {value && !choices.has(value) && <option value={value}>What you chose earlier</option>}
        </select>
      </label>
      <Problem error={error && "Removed members and deleted rules cannot be listed just now."} />
    </>
  );
}
