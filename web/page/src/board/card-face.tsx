import { CircleCheck, Link2, type LucideIcon, MessageSquare, SquareCheck, Text } from "lucide-react";
import { Avatar, Due, LabelChip } from "../ui/chips";
import { Assignee } from "./assignee";
import { type Card, itemsOf, labelsOf, useBoard } from "./context";

const shownAssignees = 3;

export function CardFace({ card }: { card: Card }) {
  const { board, others, past } = useBoard();
  const labels = labelsOf(board, card);
  const items = itemsOf(board, card.id);
  const ticked = items.filter((item) => item.done).length;
  const [comments, links] = [board.comments(card.id).length, board.attachments(card.id).length];
  const viewers = [...new Set(others.filter(({ cardId }) => cardId === card.id).map(({ userId }) => userId))];
  const assignees = card.assigneeIds.filter((id) => !viewers.includes(id));
  return (
    <>
      {labels.length > 0 && (
        <span className="labels">
          {labels.map((label) => (
            <LabelChip key={label.id} label={label} />
          ))}
        </span>
      )}
      <span className="title" dir="auto">
        {card.done && <CircleCheck className="done" role="img" aria-label="Complete" />}
        {card.title || "Untitled"}
      </span>
      <span className="badges">
        {card.due && <Due due={card.due} done={card.done} now={past?.time} />}
        {board.description(card.id) && <Badge icon={Text} name="Has a description" />}
        {comments > 0 && <Badge icon={MessageSquare} name="Comments" value={comments} />}
        {links > 0 && <Badge icon={Link2} name="Links" value={links} />}
        {items.length > 0 && (
          <Badge
            icon={SquareCheck}
            name="Checklist"
            value={`${ticked}/${items.length}`}
            good={ticked === items.length}
          />
        )}
        {viewers.length + assignees.length > 0 && (
          <span className="avatars push">
            {viewers.slice(0, shownAssignees).map((id) => (
              <Avatar key={id} userId={id} className="here" note=" has this card open" />
            ))}
            {assignees.slice(0, shownAssignees).map((id) => (
              <Assignee key={id} userId={id} />
            ))}
            {assignees.length > shownAssignees && <span className="avatar">+{assignees.length - shownAssignees}</span>}
          </span>
        )}
      </span>
    </>
  );
}

function Badge(props: { icon: LucideIcon; name: string; value?: string | number; good?: boolean }) {
  return (
    <span className={`badge ${props.good ? "good" : ""}`} title={props.name}>
      <props.icon />
      <span className="hidden">{props.name}</span>
      {props.value}
    </span>
  );
}
