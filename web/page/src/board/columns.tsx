import { DndContext, DragOverlay } from "@dnd-kit/core";
import { Columns3 } from "lucide-react";
import { useEffect, useMemo, useRef } from "react";
import { Adder } from "../ui/editors";
import { Empty } from "../ui/states";
import { CardFace } from "./card-face";
import { Column } from "./column";
import { openCards, openLists, useBoard } from "./context";
import { type Filter, useFilterTime } from "./filter";
import type { Lane } from "./layout";
import { useMoving } from "./moving";

export function Columns({ filter }: { filter: Filter }) {
  const { board, past, canEdit, edit } = useBoard();
  const area = useRef<HTMLElement>(null);
  const now = useFilterTime(filter);
  const resting = useMemo(
    () =>
      openLists(board).map((list): Lane => {
        const all = openCards(board, list.id);
        const cards = filter.active ? all.filter((card) => filter.matches(board, card, now)) : all;
        return { list, cards, total: all.length };
      }),
    [board, filter, now],
  );
  const { lanes, held, focused, announcement, onKeyDown, onBlur, pointer, dragged } = useMoving(resting, area);

  useEffect(() => {
    if (focused) {
      const target = area.current?.querySelector<HTMLElement>(`[data-${focused.kind}="${focused.id}"]`);
      target?.focus({ preventScroll: true });
      target?.closest(".slot, .column")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
  }, [focused]);

  const draggedCard = dragged?.kind === "card" ? board.card(dragged.id) : undefined;
  return (
    <DndContext {...pointer}>
      <section
        ref={area}
        className={`columns ${held ? "holding" : ""}`}
        aria-label="Lists"
        tabIndex={lanes.length > 0 && !canEdit ? 0 : undefined}
        onKeyDown={onKeyDown}
        onBlur={onBlur}
      >
        {lanes.map((lane) => (
          <Column
            key={lane.list.id}
            lane={lane}
            filtered={filter.active}
            heldCardId={held?.kind === "card" ? held.id : undefined}
            isHeld={held?.kind === "list" && held.id === lane.list.id}
            focusedCardId={focused?.kind === "card" ? focused.id : undefined}
          />
        ))}
        {canEdit && (
          <div className="column new">
            <Adder
              label="Add a list"
              draftKey="lists"
              placeholder="List name"
              onAdd={(name) => edit({ createList: { name } })}
            />
          </div>
        )}
        {lanes.length === 0 && (
          <Empty icon={Columns3} title={past ? "There were no lists then" : "No lists yet"}>
            {canEdit && "A list is a stage of the work, such as To do or Done."}
          </Empty>
        )}
      </section>
      <p id="moving-help" hidden>
        Press Space to pick it up, the arrow keys to move it, and Space again to put it down. Escape cancels.
      </p>
      <p className="hidden" aria-live="assertive">
        {announcement}
      </p>
      <DragOverlay dropAnimation={null}>
        {draggedCard && (
          <div className="card lifted">
            <CardFace card={draggedCard} />
          </div>
        )}
        {dragged?.kind === "list" && <div className="card lifted list-ghost">{board.list(dragged.id)?.name}</div>}
      </DragOverlay>
    </DndContext>
  );
}
