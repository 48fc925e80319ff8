import type { Board, Edit, Identified } from "@boardlog/client";
import type { Card as CardRecord, List as ListRecord, Role, Visitor } from "@boardlog/client/api";
import { createContext, use } from "react";

export type Card = Identified<CardRecord>;
export type List = Identified<ListRecord>;

/** The board on show, and what the user may do with it. Nobody may change its past. */
export interface Shown {
  readonly board: Board;
  readonly role: Role;
  readonly canEdit: boolean;
  readonly canComment: boolean;
  /** Set while the past is shown: its time in milliseconds, and the card that its last event was about. */
  readonly past?: { readonly time?: number; readonly cardId?: string };
  /** Every other window that is here, the user's own too. */
  readonly others: readonly Visitor[];
  /** Everyone who may be assigned a card. */
  readonly people: readonly string[];
  edit(...edits: [Edit, ...Edit[]]): void;
  /** Makes an edit that takes something away, and says so with an offer to undo it. */
  remove(said: string, edit: Edit): void;
}

export const BoardContext = createContext<Shown | undefined>(undefined);

export function useBoard(): Shown {
  return use(BoardContext) as Shown;
}

export function openLists(board: Board): List[] {
  return board.lists().filter((list) => !list.archived);
}

export function openCards(board: Board, listId: string): Card[] {
  return board.cards(listId).filter((card) => !card.archived);
}

export function labelsOf(board: Board, card: Card) {
  return card.labelIds.flatMap((id) => board.label(id) ?? []);
}

export function itemsOf(board: Board, cardId: string) {
  return board.checklists(cardId).flatMap((checklist) => board.items(cardId, checklist.id));
}
