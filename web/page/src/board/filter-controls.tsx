import { Archive, ListFilter, Search, X } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { count } from "../format";
import { Button } from "../ui/buttons";
import { Avatar, byName, LabelChip, Name, useNames } from "../ui/chips";
import { Popover } from "../ui/layers";
import { setParams } from "../urls";
import { archivedCards } from "./archived";
import { useBoard } from "./context";
import { dueChoices, type Filter, useFilterTime } from "./filter";
import { useRecordNames } from "./former-names";

export function FilterControls({ filter, onArchive }: { filter: Filter; onArchive(): void }) {
  const { board } = useBoard();
  const chosen = filter.label.length + filter.assignee.length + filter.due.length;
  const now = useFilterTime(filter);
  const archived = useMemo(() => (filter.active ? archivedCards(board, filter, now).length : 0), [board, filter, now]);
  const trigger = (
    <Button icon={ListFilter} className={chosen ? "quiet on" : "quiet"}>
      {chosen ? `Filter · ${chosen}` : "Filter"}
    </Button>
  );
  return (
    <div className="row filters">
      <label className="search">
        <Search />
        <input
          type="search"
          aria-label="Search this board"
          placeholder="Search this board"
          value={filter.text}
          onChange={(event) => filter.setText(event.target.value)}
        />
      </label>
      <Popover label="Filter" trigger={trigger}>
        <Choices filter={filter} />
      </Popover>
      {filter.active && (
        <Button icon={X} className="quiet" onClick={filter.clear}>
          Clear
        </Button>
      )}
      {archived > 0 && (
        <Button icon={Archive} className="quiet" onClick={onArchive}>
          {count(archived, "more card")} in the archive
        </Button>
      )}
    </div>
  );
}

function Choices({ filter }: { filter: Filter }) {
  const { board, people } = useBoard();
  const nameOf = useNames();
  // Whatever was ticked is offered, even if it is no longer on the board, so that it can be unticked.
  const [ticked] = useState(filter);
  const deleted = [...new Set([...ticked.label, ...filter.label])].filter((id) => !board.label(id));
  const recordName = useRecordNames(deleted.map((id) => `labels/${id}`));
  const assigned = board.lists().flatMap(({ id }) => board.cards(id).flatMap((card) => card.assigneeIds));
  const choice = (kind: "label" | "assignee" | "due", id: string, content: ReactNode) => {
    const others = filter[kind].filter((each) => each !== id);
    return (
      <label key={id} className="choice">
        <input
          type="checkbox"
          checked={filter[kind].includes(id)}
          onChange={({ target }) => setParams({ [kind]: (target.checked ? [...others, id] : others).join(",") })}
        />
        {content}
      </label>
    );
  };
  return (
    <>
      <h2 className="caps">Dates</h2>
      {[...dueChoices].map(([id, { name }]) => choice("due", id, name))}
      {board.labels().length + deleted.length > 0 && <h2 className="caps">Labels</h2>}
      {board.labels().map((label) => choice("label", label.id, <LabelChip label={label} />))}
      {deleted.map((id) => choice("label", id, <LabelChip label={{ name: recordName(`labels/${id}`), color: "" }} />))}
      <h2 className="caps">Assignees</h2>
      {byName([...people, ...assigned, ...ticked.assignee], nameOf).map((id) =>
        choice(
          "assignee",
          id,
          <>
            <Avatar userId={id} /> <Name userId={id} />
          </>,
        ),
      )}
    </>
  );
}
