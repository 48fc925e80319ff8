// Pure functions that compute where cards and lists are on the board, and where a moved one would be dropped.

import type { Edit } from "@boardlog/client";
import type { Card, List } from "./context";

/** A list that is not archived, with the cards in it that match the filter. */
export interface Lane {
  readonly list: List;
  readonly cards: readonly Card[];
  /** The number of unarchived cards in the list, including those that the filter hides. */
  readonly total: number;
}

/** A card and its position in a list, or a list and its position on the board. */
export interface Spot {
  readonly kind: "card" | "list";
  readonly id: string;
  /** For a card, the list that contains it. */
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

/** Returns the lanes as they would be if the held card or list were dropped. */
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

/**
 * Returns the edit that moves the held card or list to its new position, or undefined if it has not moved. A card was
 * picked up in the list `fromListId`.
 */
export function moveTo(lanes: readonly Lane[], held: Spot, fromListId: string): Edit | undefined {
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
  const place = afterCardId ? { afterCardId } : { first: true };
  return { moveCard: { cardId: to.id, listId: to.listId, ...place, base: { listId: fromListId } } };
}

const arrows = new Map([
  ["ArrowLeft", { across: -1, down: 0 }],
  ["ArrowRight", { across: 1, down: 0 }],
  ["ArrowUp", { across: 0, down: -1 }],
  ["ArrowDown", { across: 0, down: 1 }],
]);

const clamp = (value: number, most: number) => Math.max(0, Math.min(value, most));

/** Returns the position to which an arrow key moves the held card or list. */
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

/** Returns the card to which an arrow key moves the focus from `spot`. Empty lists are skipped. */
export function neighbour(lanes: readonly Lane[], spot: Spot, key: string): Card | undefined {
  const arrow = arrows.get(key);
  const filled = lanes.filter(({ cards }) => cards.length > 0);
  const lane = arrow && filled[filled.findIndex(({ list }) => list.id === spot.listId) + arrow.across];
  return lane?.cards[clamp(spot.index + (arrow?.down ?? 0), lane.cards.length - 1)];
}
