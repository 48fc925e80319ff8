// Where things stand on the board, and where something that is being moved would land. All pure.

import type { Edit } from "@boardlog/client";
import type { Card, List } from "./context";

/** An open list with the cards of it that the filter shows. */
export interface Lane {
  readonly list: List;
  readonly cards: readonly Card[];
  /** How many open cards it has, shown or not. */
  readonly total: number;
}

/** A card or a list, and its place among the others of its kind. */
export interface Spot {
  readonly kind: "card" | "list";
  readonly id: string;
  /** The list that holds a card. */
  readonly listId: string;
  readonly index: number;
}

export function spotOf(lanes: readonly Lane[], kind: Spot["kind"], id: string): Spot | undefined {
  for (const [at, { list, cards }] of lanes.entries()) {
    const index = kind === "card" ? cards.findIndex((card) => card.id === id) : list.id === id ? at : -1;
    if (index >= 0) {
      return { kind, id, listId: list.id, index };
    }
  }
  return undefined;
}

export function isSameSpot(a: Spot | undefined, b: Spot | undefined): boolean {
  return a?.id === b?.id && a?.listId === b?.listId && a?.index === b?.index;
}

/** Returns the lanes as they would be with the held card or list put down. */
export function withHeld(lanes: readonly Lane[], held: Spot | undefined): readonly Lane[] {
  const from = held && spotOf(lanes, held.kind, held.id);
  const source = lanes.find(({ list }) => list.id === from?.listId);
  if (!held || !from || !source || !lanes.some(({ list }) => list.id === held.listId)) {
    return lanes;
  }
  if (held.kind === "list") {
    return lanes.toSpliced(from.index, 1).toSpliced(held.index, 0, source);
  }
  const card = source.cards[from.index] as Card;
  return lanes.map((lane) => {
    const others = lane === source ? lane.cards.toSpliced(from.index, 1) : lane.cards;
    const cards = lane.list.id === held.listId ? others.toSpliced(held.index, 0, card) : others;
    return cards === lane.cards ? lane : { ...lane, cards };
  });
}

/** Returns the edit that puts something down, or nothing if it has not moved. */
export function moveTo(lanes: readonly Lane[], held: Spot): Edit | undefined {
  const moved = withHeld(lanes, held);
  const to = spotOf(moved, held.kind, held.id);
  if (!to || isSameSpot(to, spotOf(lanes, held.kind, held.id))) {
    return undefined;
  }
  if (to.kind === "list") {
    const afterListId = moved[to.index - 1]?.list.id;
    return { moveList: { listId: to.id, ...(afterListId ? { afterListId } : { first: true }) } };
  }
  const afterCardId = moved.find(({ list }) => list.id === to.listId)?.cards[to.index - 1]?.id;
  return { moveCard: { cardId: to.id, listId: to.listId, ...(afterCardId ? { afterCardId } : { first: true }) } };
}

const arrows = new Map([
  ["ArrowLeft", { across: -1, down: 0 }],
  ["ArrowRight", { across: 1, down: 0 }],
  ["ArrowUp", { across: 0, down: -1 }],
  ["ArrowDown", { across: 0, down: 1 }],
]);

const clamp = (value: number, most: number) => Math.max(0, Math.min(value, most));

/** Returns where an arrow key takes something that is held. */
export function stepped(lanes: readonly Lane[], spot: Spot, key: string): Spot | undefined {
  const arrow = arrows.get(key);
  const at = clamp(lanes.findIndex(({ list }) => list.id === spot.listId) + (arrow?.across ?? 0), lanes.length - 1);
  const lane = lanes[at];
  if (!arrow || !lane) {
    return undefined;
  }
  if (spot.kind === "list") {
    return { ...spot, index: at };
  }
  const others = lane.cards.filter(({ id }) => id !== spot.id).length;
  return { ...spot, listId: lane.list.id, index: clamp(spot.index + arrow.down, others) };
}

/** Returns the card that an arrow key leads to from another, passing over empty lists. */
export function neighbour(lanes: readonly Lane[], spot: Spot, key: string): Card | undefined {
  const arrow = arrows.get(key);
  const filled = lanes.filter(({ cards }) => cards.length > 0);
  const lane = arrow && filled[filled.findIndex(({ list }) => list.id === spot.listId) + arrow.across];
  return lane?.cards[clamp(spot.index + (arrow?.down ?? 0), lane.cards.length - 1)];
}
