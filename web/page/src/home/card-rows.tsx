import type { SearchCardsRequestSchema } from "@boardlog/client/api";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { Archive } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useAccount } from "../account";
import { shortened } from "../format";
import { usePages } from "../queries";
import { Due, LabelChip } from "../ui/chips";
import { PagesEnd } from "../ui/states";
import { cardPath } from "../urls";
import { AssignedItems } from "./assigned-items";

interface Props {
  request: MessageInitShape<typeof SearchCardsRequestSchema>;
  /** What to show if no card is found. */
  children: ReactNode;
}

/** Lists the cards that a search across boards finds. */
export function CardRows({ request, children }: Props) {
  const { client } = useAccount();
  const query = usePages(["home", "cards", request], (pageToken) =>
    client.api.query.searchCards({ ...request, pageToken }),
  );
  const cards = query.data?.pages.flatMap((page) => page.cards);
  return (
    <>
      {cards?.length === 0 && <div className="panel">{children}</div>}
      {!!cards?.length && (
        <ul className="panel rows">
          {cards.map((card) => (
            <li key={`${card.boardId}/${card.id}`}>
              <Link href={cardPath(card.boardId, card.id)}>
                <span className="title" dir="auto">
                  {card.title || "Untitled"}
                </span>
                <span className="row wraps">
                  <small className="muted">
                    <bdi>{shortened(card.boardName, 40)}</bdi> › <bdi>{shortened(card.listName, 40)}</bdi>
                  </small>
                  {card.labels.map((label) => (
                    <LabelChip key={label.id} label={label} />
                  ))}
                  {card.due && <Due due={{ at: card.due, day: card.dueDay }} done={card.done} />}
                  {(card.archived || card.listArchived || card.boardArchived) && (
                    <span className="badge">
                      <Archive />{" "}
                      {card.archived ? "Archived" : `In an archived ${card.listArchived ? "list" : "board"}`}
                    </span>
                  )}
                </span>
                <AssignedItems card={card} />
              </Link>
            </li>
          ))}
        </ul>
      )}
      <PagesEnd query={query} />
    </>
  );
}
