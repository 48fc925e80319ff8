import { Archive } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { count } from "../format";
import { Button } from "../ui/buttons";
import { Empty } from "../ui/states";
import { cardPath, useQueryString } from "../urls";
import { useBoard } from "./context";

const pageSize = 100;

export function Archived({ onLeave }: { onLeave(): void }) {
  const { board, canEdit, edit } = useBoard();
  const [limit, setLimit] = useState(pageSize);
  const query = useQueryString();
  const lists = board.lists().filter((list) => list.archived);
  const cards = board.lists().flatMap((list) => board.cards(list.id).filter((card) => card.archived));
  if (lists.length + cards.length === 0) {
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
      {cards.length > 0 && <h3 className="caps">{count(cards.length, "card")}</h3>}
      {cards.slice(0, limit).map(({ id, title }) => (
        <div key={id} className="row">
          <Link href={cardPath(board.id, id) + query} className="grow plain" dir="auto" onClick={onLeave}>
            {title}
          </Link>
          {canEdit && <Button onClick={() => edit({ updateCard: { cardId: id, archived: false } })}>Restore</Button>}
        </div>
      ))}
      {cards.length > limit && <Button onClick={() => setLimit(limit + pageSize)}>Show more</Button>}
    </>
  );
}
