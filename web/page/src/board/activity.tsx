import type { Event as BoardEvent } from "@boardlog/client/api";
import { History, Undo2 } from "lucide-react";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { usePages } from "../queries";
import { IconButton } from "../ui/buttons";
import { Age, Avatar } from "../ui/chips";
import { PagesEnd } from "../ui/states";
import { boardPath, cardPath, setParams } from "../urls";
import { useBoard } from "./context";
import { Sentence } from "./sentence";
import { recoveryOf } from "./sentences";

/** Lists what has happened on the board or to one card, newest first. */
export function Activity({ cardId = "", onLeave }: { cardId?: string; onLeave?(): void }) {
  const { client } = useAccount();
  const { board, past, canEdit, announce } = useBoard();
  const [, navigate] = useLocation();
  const query = usePages(["board", board.id, "activity", cardId], (pageToken) =>
    client.api.query.listActivity({ boardId: board.id, cardId, pageToken, pageSize: cardId ? 10 : 30 }),
  );
  const events = query.data?.pages.flatMap((page) => page.activities.flatMap(({ event }) => event ?? [])) ?? [];
  const travel = ({ seq }: BoardEvent) => {
    navigate(`${cardId ? cardPath(board.id, cardId) : boardPath(board.id)}?at=${seq}`);
    onLeave?.();
  };
  const undo = (event: BoardEvent) => {
    const recoveryId = recoveryOf(event);
    if (recoveryId) {
      // A recovery may be many requests, and a plain undo would take back only one.
      setParams({ undo: recoveryId });
    } else {
      announce("That is undone.", { undo: { target: { case: "seq", value: event.seq } } });
    }
  };
  return (
    <>
      <ol className="activity">
        {events.map((event) => (
          <li key={event.seq} className={past && event.seq > board.seq ? "later" : undefined}>
            <Avatar userId={event.actorId} />
            <div className="grow">
              {past && event.seq > board.seq && <span className="badge soon">Later</span>}{" "}
              <Sentence event={event} onCard={!!cardId} /> <Age time={event.time} />
            </div>
            <div className="row on-hover">
              <IconButton icon={History} label="Show as it was then" onClick={() => travel(event)} />
              {canEdit && (
                <IconButton
                  icon={Undo2}
                  label="Undo this, with all that was done along with it"
                  onClick={() => undo(event)}
                />
              )}
            </div>
          </li>
        ))}
      </ol>
      <PagesEnd query={query} />
    </>
  );
}
