import { newId } from "@boardlog/client";
import type { ReactNode } from "react";
import { Assignee } from "../board/assignee";
import { type Card, labelsOf, useBoard } from "../board/context";
import { unusedColor } from "../board/settings";
import { dueOf, startOf, type When } from "../dates";
import { byName, LabelChip, useNames } from "../ui/chips";
import { Adder } from "../ui/editors";
import { Options } from "../ui/form";
import { type Chosen, DatePicker, FieldInput, Picker } from "./pickers";

export function Properties({ card }: { card: Card }) {
  const { board, canEdit, edit } = useBoard();
  const cardId = card.id;
  const lists = board.lists().filter(({ id, archived }) => !archived || id === card.listId);
  const setStart = (start?: Chosen, seen?: When) => {
    const base = seen?.day ? { startDay: seen.day } : { start: seen?.at, noStart: !seen };
    edit({ updateCard: { cardId, start: start?.at, startDay: start?.day, clearStart: !start, base } });
  };
  const setDue = (due?: Chosen, seen?: When) => {
    const base = seen?.day ? { dueDay: seen.day } : { due: seen?.at, noDue: !seen };
    edit({ updateCard: { cardId, due: due?.at, dueDay: due?.day, clearDue: !due, base } });
  };
  return (
    <>
      <Property name="List">
        <select
          aria-label="List"
          value={card.listId}
          disabled={!canEdit}
          onChange={({ target }) => edit({ moveCard: { cardId, listId: target.value } })}
        >
          <Options of={lists.map(({ id, name }) => [id, name])} />
        </select>
      </Property>
      <Property name="Status">
        <label className="choice">
          <input
            type="checkbox"
            checked={card.done}
            disabled={!canEdit}
            onChange={({ target }) => edit({ updateCard: { cardId, done: target.checked } })}
          />
          Complete
        </label>
      </Property>
      <Property name="Assignees">
        <Assignees card={card} />
      </Property>
      <Property name="Labels">
        <Labels card={card} />
      </Property>
      <Property name="Start">
        <DatePicker name="Start" value={startOf(card)} offersAllDay onChange={setStart} />
      </Property>
      <Property name="Due">
        <DatePicker name="Due" value={dueOf(card)} offersAllDay onChange={setDue} />
      </Property>
      {board.fields().map((field) => (
        <Property key={field.id} name={field.name}>
          <FieldInput cardId={cardId} field={field} />
        </Property>
      ))}
    </>
  );
}

/** A longer name gets a line of its own. */
const longestBeside = 12;

function Property({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div className={name.length > longestBeside ? "property stacked" : "property"}>
      <bdi>{name}</bdi>
      {children}
    </div>
  );
}

function Assignees({ card: { id: cardId, assigneeIds } }: { card: Card }) {
  const { people, edit } = useBoard();
  const nameOf = useNames();
  return (
    <Picker
      name="Assignees"
      shown={assigneeIds.length > 0 && assigneeIds.map((id) => <Assignee key={id} userId={id} named />)}
    >
      {byName([...people, ...assigneeIds], nameOf).map((userId) => (
        <label key={userId} className="choice">
          <input
            type="checkbox"
            checked={assigneeIds.includes(userId)}
            onChange={({ target }) =>
              edit(target.checked ? { addAssignee: { cardId, userId } } : { removeAssignee: { cardId, userId } })
            }
          />
          <Assignee userId={userId} named />
        </label>
      ))}
    </Picker>
  );
}

function Labels({ card }: { card: Card }) {
  const { board, edit } = useBoard();
  const cardId = card.id;
  const labels = labelsOf(board, card);
  const create = (name: string) => {
    const labelId = newId();
    return edit(
      { createLabel: { labelId, name, color: unusedColor(board.labels()) } },
      { addCardLabel: { cardId, labelId } },
    );
  };
  return (
    <Picker
      name="Labels"
      shown={labels.length > 0 && labels.map((label) => <LabelChip key={label.id} label={label} />)}
    >
      {board.labels().map(({ id: labelId, ...label }) => (
        <label key={labelId} className="choice">
          <input
            type="checkbox"
            checked={card.labelIds.includes(labelId)}
            onChange={({ target }) =>
              edit(target.checked ? { addCardLabel: { cardId, labelId } } : { removeCardLabel: { cardId, labelId } })
            }
          />
          <LabelChip label={label} />
        </label>
      ))}
      <Adder label="New label" draftKey={`cards/${cardId}/labels`} placeholder="Label name" onAdd={create} />
    </Picker>
  );
}
