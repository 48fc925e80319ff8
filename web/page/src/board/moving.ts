// Moves cards and lists by mouse, touch and keyboard. In each case a Spot holds the current position, and the
// board shows the card or list there. Dropping it sends one edit.

import {
  type CollisionDetection,
  type DndContextProps,
  MouseSensor,
  TouchSensor,
  useSensor,
  useSensors,
} from "@dnd-kit/core";
import { type FocusEvent, type KeyboardEvent, type RefObject, useEffect, useMemo, useRef, useState } from "react";
import { useBoard } from "./context";
import { isSameSpot, type Lane, moveTo, neighbour, type Spot, spotOf, stepped, withHeld } from "./layout";

type Thing = Pick<Spot, "kind" | "id">;
type Point = { x: number; y: number };

const byMouse = { activationConstraint: { distance: 5 } };
/** A touch starts a drag only after a delay, because a finger that moves at once is scrolling. */
const byTouch = { activationConstraint: { delay: 250, tolerance: 8 } };
const autoScroll = { threshold: { x: 0.08, y: 0.12 }, layoutShiftCompensation: false };
const silence = () => undefined;
const accessibility = {
  restoreFocus: false,
  announcements: { onDragStart: silence, onDragOver: silence, onDragEnd: silence, onDragCancel: silence },
};

function columnAt(area: HTMLElement | null, { x }: Point): { column?: HTMLElement; index: number } {
  const columns = [...(area?.querySelectorAll<HTMLElement>("[data-column]") ?? [])];
  const found = columns.findIndex((column) => x < column.getBoundingClientRect().right);
  const index = found < 0 ? columns.length - 1 : found;
  return { column: columns[index], index };
}

/**
 * Returns the drop position at a point. It reads each card's index from `data-index`, because only the visible
 * cards are in the DOM.
 */
function spotAt(area: HTMLElement | null, lanes: readonly Lane[], held: Spot, point: Point): Spot {
  const { column, index: columnIndex } = columnAt(area, point);
  if (!column || held.kind === "list") {
    return { ...held, index: columnIndex };
  }
  const listId = column.dataset.column ?? "";
  const own = lanes[columnIndex]?.cards.findIndex(({ id }) => id === held.id) ?? -1;
  let passed = -1;
  for (const slot of column.querySelectorAll<HTMLElement>(".slot")) {
    const { top, height } = slot.getBoundingClientRect();
    if (Number(slot.dataset.index) !== own && top + height / 2 < point.y) {
      passed = Math.max(passed, Number(slot.dataset.index));
    }
  }
  return { ...held, listId, index: own >= 0 && own < passed ? passed : passed + 1 };
}

function thingAt(target: EventTarget): Thing | undefined {
  const { card, list } = (target as HTMLElement).dataset;
  return card ? { kind: "card", id: card } : list ? { kind: "list", id: list } : undefined;
}

export function useMoving(resting: readonly Lane[], area: RefObject<HTMLElement | null>) {
  const { canEdit, edit } = useBoard();
  const [holding, setHeld] = useState<Spot>();
  const [dragged, setDragged] = useState<Thing>();
  const [focused, setFocused] = useState<Thing>();
  const [announcement, announce] = useState("");
  const point = useRef<Point | null>(null);
  /** The list that the held card was in when it was picked up. If a colleague moves it meanwhile, that is a conflict. */
  const origin = useRef("");
  // Another user may remove the card or list while it is held, so check that it still exists.
  const held = canEdit && holding && spotOf(resting, holding.kind, holding.id) ? holding : undefined;
  const lanes = useMemo(() => withHeld(resting, held), [resting, held]);

  const release = (spot?: Spot) => {
    const move = spot && moveTo(resting, spot, origin.current);
    if (move) {
      edit(move);
    }
    setHeld(undefined);
    setDragged(undefined);
  };

  // Only a key puts down what the keyboard holds. If the user turns to something else, it goes back.
  const byKeyboard = !!holding && !dragged;
  const isLost = !held;
  useEffect(() => {
    const putBack = () => {
      setHeld(undefined);
      announce("Left where it was.");
    };
    const listening = new AbortController();
    if (byKeyboard && isLost) {
      putBack();
    } else if (byKeyboard) {
      addEventListener("pointerdown", putBack, listening);
      addEventListener("blur", putBack, listening);
    }
    return () => listening.abort();
  }, [byKeyboard, isLost]);

  // The list under the pointer is the one that scrolls when the pointer nears its edge.
  const collisionDetection: CollisionDetection = ({ pointerCoordinates }) => {
    point.current = pointerCoordinates;
    const id = pointerCoordinates && columnAt(area.current, pointerCoordinates).column?.dataset.column;
    return id ? [{ id }] : [];
  };
  const underPointer = () => (held && point.current ? spotAt(area.current, lanes, held, point.current) : held);
  const pointer: DndContextProps = {
    ...{ collisionDetection, autoScroll, accessibility },
    sensors: useSensors(useSensor(MouseSensor, byMouse), useSensor(TouchSensor, byTouch)),
    onDragStart({ active }) {
      const thing = active.data.current as Thing;
      const spot = spotOf(resting, thing.kind, thing.id);
      point.current = null;
      origin.current = spot?.listId ?? "";
      setDragged(thing);
      setHeld(spot);
    },
    onDragMove() {
      const spot = underPointer();
      if (!isSameSpot(spot, held)) {
        setHeld(spot);
      }
    },
    onDragEnd: () => release(underPointer()),
    onDragCancel: () => release(),
  };

  const hold = (spot: Spot, prefix = "") => {
    const listName = resting.find(({ list }) => list.id === spot.listId)?.list.name;
    setHeld(spot);
    setFocused({ ...spot });
    announce(`${prefix}Position ${spot.index + 1}${spot.kind === "card" ? ` in ${listName}` : ""}.`);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const thing = thingAt(event.target);
    const spot = held ?? (thing && spotOf(resting, thing.kind, thing.id));
    if (!thing || !spot || dragged || event.altKey || event.ctrlKey || event.metaKey) {
      return;
    }
    const { key } = event;
    const next = held && stepped(lanes, held, key);
    const card = !held && spot.kind === "card" && neighbour(lanes, spot, key);
    if (next) {
      hold(next);
    } else if (held && [" ", "Enter", "Escape", "Tab"].includes(key)) {
      const cancels = key === "Escape" || key === "Tab";
      release(cancels ? undefined : held);
      setFocused(thing);
      announce(cancels ? "Left where it was." : "Put down.");
    } else if (key === " " && canEdit) {
      origin.current = spot.listId;
      hold(spot, "Picked up. ");
    } else if (card) {
      setFocused({ kind: "card", id: card.id });
    } else {
      return;
    }
    event.preventDefault();
  };
  const onBlur = ({ relatedTarget }: FocusEvent) => {
    if (held && !dragged && relatedTarget && thingAt(relatedTarget)?.id !== held.id) {
      release();
    }
  };

  return { lanes, held, dragged, focused, announcement, pointer, onKeyDown, onBlur };
}
