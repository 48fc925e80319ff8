import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { Archive, ArchiveRestore, Copy, SearchX, Trash2 } from "lucide-react";
import { Link, useLocation } from "wouter";
import { Activity } from "../board/activity";
import { type Card, useBoard } from "../board/context";
import { LongText } from "../board/long-text";
import { Files } from "../files/files";
import { formatMoment } from "../format";
import { WatchCard } from "../inbox/watch";
import { Button } from "../ui/buttons";
import { Avatar } from "../ui/chips";
import { Line } from "../ui/editors";
import { Dialog } from "../ui/layers";
import { Empty } from "../ui/states";
import { boardPath, cardPath, useQueryString } from "../urls";
import { Checklists } from "./checklists";
import { Comments } from "./comments";
import { Links } from "./links";
import { MoveToBoard } from "./move";
import { Properties } from "./properties";

export function CardDialog({ cardId }: { cardId: string }) {
  const { board, past, others, canEdit, edit } = useBoard();
  const [, navigate] = useLocation();
  const query = useQueryString();
  const close = () => navigate(boardPath(board.id) + query);
  const card = board.card(cardId);
  if (!card) {
    const moved = board.records.get(`moved/${cardId}`)?.value;
    return (
      <Dialog title="Card" shape="wide" onClose={close}>
        <Empty icon={SearchX} title={past ? "This card was not here then" : "This card is not on this board"}>
          {moved?.case === "movedCard" ? (
            <Link href={cardPath(moved.value.boardId, cardId)}>Follow it to its new board</Link>
          ) : (
            !past && "If it was deleted, it is in the trash, which the board's menu opens."
          )}
        </Empty>
        <Activity cardId={cardId} />
      </Dialog>
    );
  }
  const list = board.list(card.listId);
  const viewers = new Set(others.filter((visitor) => visitor.cardId === cardId).map(({ userId }) => userId));
  const title = (
    <Line
      value={card.title}
      label="Title"
      draftKey={`cards/${cardId}`}
      readOnly={!canEdit}
      onSave={(text, base) => edit({ updateCard: { cardId, title: text, base: { title: base } } })}
    />
  );
  return (
    <Dialog title={title} shape="wide" onClose={close}>
      {past && (
        <p className="banner">
          This is the card as it was{past.time ? ` on ${formatMoment(timestampFromMs(past.time))}` : ""}.
          <Link href={cardPath(board.id, cardId)}>Back to now</Link>
        </p>
      )}
      {card.archived && <p className="banner">This card is archived.</p>}
      {list?.archived && (
        <p className="banner">
          Its list is archived, so the board does not show this card.
          {canEdit && (
            <Button onClick={() => edit({ updateList: { listId: list.id, archived: false } })}>Restore the list</Button>
          )}
        </p>
      )}
      <div className="card-details" data-open-card={cardId}>
        <div className="stack loose">
          <LongText
            draftKey={`cards/${cardId}/description`}
            title="Description"
            text={board.description(cardId)}
            readOnly={!canEdit}
            onSave={(text, baseText) => edit({ editDescription: { cardId, text, baseText } })}
          />
          <Checklists cardId={cardId} />
          <Links cardId={cardId} />
          <Files cardId={cardId} />
          <Comments cardId={cardId} />
          <section className="stack tight">
            <h3>History</h3>
            <Activity cardId={cardId} />
          </section>
        </div>
        <div className="side">
          <Properties card={card} />
          {!past && <WatchCard cardId={cardId} />}
          {viewers.size > 0 && (
            <div className="property">
              <span>Also here</span>
              <span className="avatars">
                {[...viewers].map((id) => (
                  <Avatar key={id} userId={id} className="here" />
                ))}
              </span>
            </div>
          )}
          {canEdit && <Actions card={card} onGone={close} />}
        </div>
      </div>
    </Dialog>
  );
}

function Actions({ card: { id: cardId, archived }, onGone }: { card: Card; onGone(): void }) {
  const { edit, announce } = useBoard();
  const copy = () => announce("A copy is next to this card.", { copyCard: { cardId, afterCardId: cardId } });
  const takeAway: typeof announce = (said, removal) => {
    announce(said, removal);
    onGone();
  };
  return (
    <div className="card-actions">
      <Button icon={Copy} className="quiet" onClick={copy}>
        Copy
      </Button>
      {archived ? (
        <Button
          icon={ArchiveRestore}
          className="quiet"
          onClick={() => edit({ updateCard: { cardId, archived: false } })}
        >
          Restore
        </Button>
      ) : (
        <Button
          icon={Archive}
          className="quiet"
          onClick={() => takeAway("The card is archived.", { updateCard: { cardId, archived: true } })}
        >
          Archive
        </Button>
      )}
      <Button
        icon={Trash2}
        className="quiet danger"
        onClick={() => takeAway("The card is deleted.", { deleteCard: { cardId } })}
      >
        Delete
      </Button>
      <MoveToBoard cardId={cardId} onGone={onGone} />
    </div>
  );
}
