import type { Identified } from "@boardlog/client";
import type { Checklist } from "@boardlog/client/api";
import { Trash2, X } from "lucide-react";
import { Assignee } from "../board/assignee";
import { useBoard } from "../board/context";
import { dueOf } from "../dates";
import { IconButton } from "../ui/buttons";
import { Due } from "../ui/chips";
import { Adder, Line } from "../ui/editors";

export function Checklists({ cardId }: { cardId: string }) {
  const { board, canEdit, edit } = useBoard();
  return (
    <>
      {board.checklists(cardId).map((checklist) => (
        <Items key={checklist.id} cardId={cardId} checklist={checklist} />
      ))}
      {canEdit && (
        <div className="add-part">
          <Adder
            label="Add a checklist"
            draftKey={`cards/${cardId}/checklists`}
            placeholder="Checklist name"
            onAdd={(name) => edit({ addChecklist: { cardId, name } })}
          />
        </div>
      )}
    </>
  );
}

function Items({ cardId, checklist }: { cardId: string; checklist: Identified<Checklist> }) {
  const { board, past, canEdit, edit, announce } = useBoard();
  const where = { cardId, checklistId: checklist.id };
  const items = board.items(cardId, checklist.id);
  const ticked = items.filter((item) => item.done).length;
  return (
    <section className="checklist">
      <div className="section-head">
        <h3 className="grow">
          <Line
            value={checklist.name}
            label="Checklist name"
            draftKey={`cards/${cardId}/checklists/${checklist.id}`}
            readOnly={!canEdit}
            onSave={(name, base) => edit({ renameChecklist: { ...where, name, base: { name: base } } })}
          />
        </h3>
        <span className="muted numbers">
          {ticked}/{items.length}
        </span>
        {canEdit && (
          <IconButton
            icon={Trash2}
            label={`Delete checklist ${checklist.name}`}
            onClick={() => announce("The checklist is deleted.", { deleteChecklist: where })}
          />
        )}
      </div>
      <progress aria-label={checklist.name} value={ticked} max={items.length || 1} />
      <ul>
        {items.map(({ id: itemId, text, done, assigneeId, ...dates }) => (
          <li key={itemId} className={done ? "ticked" : ""}>
            <input
              type="checkbox"
              aria-label={text}
              checked={done}
              disabled={!canEdit}
              onChange={({ target }) => edit({ updateItem: { ...where, itemId, done: target.checked } })}
            />
            <Line
              value={text}
              label="Item"
              draftKey={`cards/${cardId}/checklists/${checklist.id}/items/${itemId}`}
              readOnly={!canEdit}
              onSave={(typed, base) => edit({ updateItem: { ...where, itemId, text: typed, base: { text: base } } })}
            />
            <Due due={dueOf(dates)} done={done} now={past?.time} />
            {assigneeId && <Assignee userId={assigneeId} />}
            {canEdit && (
              <IconButton
                icon={X}
                className="on-hover"
                label={`Delete item ${text}`}
                onClick={() => announce("The item is deleted.", { deleteItem: { ...where, itemId } })}
              />
            )}
          </li>
        ))}
      </ul>
      {canEdit && (
        <Adder
          label="Add an item"
          draftKey={`cards/${cardId}/checklists/${checklist.id}/items`}
          placeholder="Item"
          onAdd={(text) => edit({ addItem: { ...where, text } })}
        />
      )}
    </section>
  );
}
