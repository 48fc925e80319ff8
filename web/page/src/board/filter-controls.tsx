import { ListFilter, Search, X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../ui/buttons";
import { Avatar, LabelChip, Name } from "../ui/chips";
import { Popover } from "../ui/layers";
import { setParams } from "../urls";
import { useBoard } from "./context";
import { dueChoices, type Filter } from "./filter";

export function FilterControls({ filter }: { filter: Filter }) {
  const chosen = filter.label.length + filter.assignee.length + filter.due.length;
  const clear = () => {
    filter.setText("");
    setParams({ label: "", assignee: "", due: "" });
  };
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
        <Button icon={X} className="quiet" onClick={clear}>
          Clear
        </Button>
      )}
    </div>
  );
}

function Choices({ filter }: { filter: Filter }) {
  const { board, people } = useBoard();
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
      {board.labels().length > 0 && <h2 className="caps">Labels</h2>}
      {board.labels().map((label) => choice("label", label.id, <LabelChip label={label} />))}
      <h2 className="caps">Assignees</h2>
      {[...new Set([...people, ...assigned])].map((id) =>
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
