import { newId } from "@boardlog/client";
import { useDraggable, useDroppable } from "@dnd-kit/core";
import { defaultRangeExtractor, type Range, useVirtualizer } from "@tanstack/react-virtual";
import { Archive, Ellipsis, GripVertical, Trash2 } from "lucide-react";
import { memo, useCallback, useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import { count } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { Adder, Line } from "../ui/editors";
import { Form } from "../ui/form";
import { MenuItem, Popover } from "../ui/layers";
import { cardPath, useQueryString } from "../urls";
import { CardFace } from "./card-face";
import { type Card, type List, useBoard } from "./context";
import type { Lane } from "./layout";

interface Props {
  lane: Lane;
  filtered: boolean;
  isHeld: boolean;
  heldCardId: string | undefined;
  focusedCardId: string | undefined;
}

const typicalCardHeight = 72;

/** Shows one list. Only the visible cards are in the DOM, so a long list renders as fast as a short one. */
export const Column = memo(({ lane, filtered, isHeld, heldCardId, focusedCardId }: Props) => {
  const { list, cards } = lane;
  const { canEdit, edit } = useBoard();
  const scroller = useRef<HTMLDivElement>(null);
  const [addedId, setAddedId] = useState<string>();
  const { setNodeRef } = useDroppable({ id: list.id });
  const indexOf = (id?: string) => (id ? cards.findIndex((card) => card.id === id) : -1);
  const pinned = indexOf(heldCardId ?? focusedCardId);
  const rows = useVirtualizer({
    count: cards.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => cards[index]?.id ?? index, [cards]),
    estimateSize: () => typicalCardHeight,
    overscan: 6,
    useFlushSync: false,
    rangeExtractor: useCallback(
      (range: Range) =>
        [...new Set([...defaultRangeExtractor(range), ...(pinned < 0 ? [] : [pinned])])].sort((a, b) => a - b),
      [pinned],
    ),
  });

  const added = indexOf(addedId);
  useEffect(() => {
    if (added >= 0) {
      rows.scrollToIndex(added);
      setAddedId(undefined);
    }
  }, [added, rows]);
  const add = (title: string) => {
    const cardId = newId();
    setAddedId(cardId);
    return edit({ createCard: { cardId, listId: list.id, title } });
  };

  return (
    <div className={`column ${isHeld ? "held" : ""}`} data-column={list.id}>
      <Heading lane={lane} filtered={filtered} />
      <div ref={scroller} className="cards">
        <ul ref={setNodeRef} aria-label={list.name} style={{ height: rows.getTotalSize() }}>
          {rows.getVirtualItems().map(({ key, index, start }) => (
            <li
              key={key}
              ref={rows.measureElement}
              className="slot"
              data-index={index}
              aria-posinset={index + 1}
              aria-setsize={cards.length}
              style={{ transform: `translateY(${start}px)` }}
            >
              <CardLink card={cards[index] as Card} isHeld={key === heldCardId} />
            </li>
          ))}
        </ul>
        {cards.length === 0 && (filtered || !canEdit) && (
          <p className="muted nothing">{lane.total > 0 ? "No card matches" : "No cards"}</p>
        )}
      </div>
      {canEdit && (
        <div className="column-foot">
          <Adder label="Add a card" draftKey={`lists/${list.id}/cards`} placeholder="Card title" onAdd={add} />
        </div>
      )}
    </div>
  );
});

const CardLink = memo(({ card, isHeld }: { card: Card; isHeld: boolean }) => {
  const { board, canEdit, past } = useBoard();
  const { setNodeRef, listeners } = useDraggable({
    id: `card ${card.id}`,
    data: { kind: "card", id: card.id },
    disabled: !canEdit,
  });
  return (
    <Link
      ref={setNodeRef}
      href={cardPath(board.id, card.id) + useQueryString()}
      className={`card ${isHeld ? "held" : ""} ${past?.cardId === card.id ? "touched" : ""}`}
      draggable={false}
      data-card={card.id}
      aria-describedby={canEdit ? "moving-help" : undefined}
      {...listeners}
    >
      <CardFace card={card} />
    </Link>
  );
});

function Heading({ lane: { list, cards, total }, filtered }: { lane: Lane; filtered: boolean }) {
  const { canEdit, edit } = useBoard();
  const { setNodeRef, listeners } = useDraggable({
    id: `list ${list.id}`,
    data: { kind: "list", id: list.id },
    disabled: !canEdit,
  });
  // Don't start a drag from the name's editor, where dragging selects text. Don't start one from a popover
  // either, whose events React bubbles up to this element.
  const start = (name: string) => (event: { target: EventTarget }) =>
    (event.target as Element).closest("[data-editor], .popover") || listeners?.[name]?.(event);
  const handlers = { onMouseDown: start("onMouseDown"), onTouchStart: start("onTouchStart") };
  const isFull = list.wipLimit > 0 && total >= list.wipLimit;
  return (
    <div ref={setNodeRef} className="column-head" {...handlers}>
      {canEdit && (
        <IconButton
          icon={GripVertical}
          className="grip"
          label={`Move list ${list.name}`}
          data-list={list.id}
          aria-describedby="moving-help"
        />
      )}
      <h2>
        <Line
          value={list.name}
          label="List name"
          draftKey={`lists/${list.id}`}
          readOnly={!canEdit}
          onSave={(name, base) => edit({ renameList: { listId: list.id, name, base: { name: base } } })}
        />
      </h2>
      <span
        className={`badge ${isFull ? "soon" : ""}`}
        title={list.wipLimit ? `At most ${list.wipLimit} cards` : "Cards"}
      >
        {filtered && `${cards.length.toLocaleString()} of `}
        {total.toLocaleString()}
        {list.wipLimit > 0 && ` / ${list.wipLimit}`}
      </span>
      {canEdit && (
        <Popover label="List menu" trigger={<IconButton icon={Ellipsis} label={`Menu of list ${list.name}`} />}>
          <ListMenu list={list} />
        </Popover>
      )}
    </div>
  );
}

function ListMenu({ list: { id: listId, wipLimit } }: { list: List }) {
  const { board, edit, announce } = useBoard();
  const cards = board.cards(listId);
  const archived = cards.filter((card) => card.archived).length;
  // The limit that the field started from, so that a colleague's newer one is a conflict.
  const [seen, setSeen] = useState(wipLimit);
  const setLimit = (limit: number) => {
    edit({ updateList: { listId, wipLimit: limit, base: { wipLimit: seen } } });
    setSeen(limit);
  };
  return (
    <>
      <MenuItem
        icon={Archive}
        onClick={() => announce("The list is archived.", { updateList: { listId, archived: true } })}
      >
        Archive the list
      </MenuItem>
      <MenuItem
        icon={Trash2}
        disabled={cards.length > 0}
        onClick={() => announce("The list is deleted.", { deleteList: { listId } })}
      >
        Delete the list
      </MenuItem>
      {cards.length > 0 && (
        <small className="menu-reason muted">
          Only an empty list can be deleted. This one holds {count(cards.length, "card")}
          {archived > 0 && `, counting ${archived.toLocaleString()} in the archive`}.
        </small>
      )}
      <Form className="row menu-note bottom" onSubmit={(field) => setLimit(Number(field("limit")))}>
        <label className="field grow">
          <span>Most cards at once</span>
          <input name="limit" type="number" min={0} max={100_000} placeholder="No limit" defaultValue={seen || ""} />
        </label>
        <Button type="submit">Set</Button>
      </Form>
    </>
  );
}
