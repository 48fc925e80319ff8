import type { Board } from "@boardlog/client";
import { Archive } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { count } from "../format";
import { Button } from "../ui/buttons";
import { Empty } from "../ui/states";
import { cardPath, useQueryString } from "../urls";
import { type Card, useBoard } from "./context";
import { type Filter, useFilterTime } from "./filter";

const pageSize = 100;

/** Returns the cards that match a filter, and that the board does not show because they or their lists are archived. */
export function archivedCards(board: Board, filter: Filter, now: number): Card[] {
  return board
    .lists()
    .flatMap((list) => board.cards(list.id).filter((card) => card.archived || list.archived))
    .filter((card) => filter.matches(board, card, now));
}

export function Archived({ filter, onLeave }: { filter: Filter; onLeave(): void }) {
  const { board, canEdit, edit } = useBoard();
  const [limit, setLimit] = useState(pageSize);
  const query = useQueryString();
  const lists = board.lists().filter((list) => list.archived);
  const cards = archivedCards(board, filter, useFilterTime(filter));
  if (lists.length + cards.length === 0 && !filter.active) {
    return (
      <Empty icon={Archive} title="Nothing is archived">
        Archived lists and cards wait here until they are restored.
      </Empty>
    );
  }
  return (
    <>
      {lists.length > 0 && <h3 className="caps">{count(lists.length, "list")}</h3>}
      {lists.map(({ id, name }) => (
        <div key={id} className="row">
          <bdi className="grow">{name}</bdi>
          {canEdit && <Button onClick={() => edit({ updateList: { listId: id, archived: false } })}>Restore</Button>}
        </div>
      ))}
      {(cards.length > 0 || filter.active) && (
        <div className="section-head">
          <h3 className="caps">
            {count(cards.length, "card")}
            {filter.active && " found by the filter"}
          </h3>
          {filter.active && (
            <Button className="quiet" onClick={filter.clear}>
              Show all
            </Button>
          )}
        </div>
      )}
      {cards.slice(0, limit).map(({ id, title, listId, archived }) => (
        <div key={id} className="row">
          <Link href={cardPath(board.id, id) + query} className="grow plain" onClick={onLeave}>
            <span className="title" dir="auto">
              {title || "Untitled"}
            </span>
            <small className="muted">
              In {board.list(listId)?.archived && "the archived list "}
              <bdi>{board.list(listId)?.name}</bdi>
            </small>
          </Link>
          {canEdit && archived && (
            <Button onClick={() => edit({ updateCard: { cardId: id, archived: false } })}>Restore</Button>
          )}
        </div>
      ))}
      {cards.length > limit && <Button onClick={() => setLimit(limit + pageSize)}>Show more</Button>}
    </>
  );
}
