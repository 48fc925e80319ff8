import type { Board, Edit, Identified, Pending } from "@boardlog/client";
import type {
  Record as BoardRecord,
  Card as CardRecord,
  List as ListRecord,
  Role,
  Visitor,
} from "@boardlog/client/api";
import { createContext, use } from "react";

export type Card = Identified<CardRecord>;
export type List = Identified<ListRecord>;

/** The board being shown, and what the user may do with it. A past version is always read-only. */
export interface Shown {
  readonly board: Board;
  /** The board as it is now. It differs from `board` only while a past version is shown. */
  readonly present: Board;
  readonly role: Role;
  readonly canEdit: boolean;
  readonly canComment: boolean;
  /** Set while a past version is shown. It holds the time (in milliseconds) and card of that version's last event. */
  readonly past?: { readonly time?: number; readonly cardId?: string };
  /** Every other window that has this board open, including the user's own other windows. */
  readonly others: readonly Visitor[];
  /** Everyone who may be assigned a card. */
  readonly people: readonly string[];
  /** Returns false if the edit could not even be queued. The user has then been told. */
  edit(...edits: [Edit, ...Edit[]]): Pending | false;
  /** Makes an edit, and says `said` with an Undo button, but only if the edit takes effect. */
  announce(said: string, edit: Edit): void;
}

export const BoardContext = createContext<Shown | undefined>(undefined);

export function useBoard(): Shown {
  return use(BoardContext) as Shown;
}

/** Returns the text by which people know a record, or "". A label with no name goes by its colour. */
export function nameOf(record: BoardRecord | undefined): string {
  const { title, name, text, url, color } = (record?.value.value ?? {}) as Record<string, string | undefined>;
  return title || name || text || url || color || "";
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
