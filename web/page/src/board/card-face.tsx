import type { Board, Identified } from "@boardlog/client";
import { type Field, FieldType } from "@boardlog/client/api";
import {
  CalendarArrowUp,
  CircleCheck,
  Link2,
  type LucideIcon,
  MessageSquare,
  Paperclip,
  SquareCheck,
  Text,
} from "lucide-react";
import { dueOf, formatWhen, formatWhenBriefly, startOf } from "../dates";
import { formatDay, shortened } from "../format";
import { formatNumber } from "../numbers";
import { Avatar, Due, LabelChip } from "../ui/chips";
import { Assignee } from "./assignee";
import { type Card, itemsOf, labelsOf, useBoard } from "./context";

const shownAssignees = 3;
const shownFields = 4;

/** Returns a card's value for a custom field as text, with the field's name, or "" if it has none that fits. */
function fieldText(board: Board, cardId: string, { id, name, type, options }: Identified<Field>): string {
  const held = board.fieldValue(cardId, id)?.value;
  const named = (value: string | false | undefined) =>
    value ? `${shortened(name, 20)}: ${shortened(value, 200)}` : "";
  switch (type) {
    case FieldType.CHECKBOX:
      return held?.value === true ? `✓ ${name}` : "";
    case FieldType.NUMBER:
      return named(held?.case === "number" && formatNumber(held.value));
    case FieldType.DATE:
      return named(held?.case === "date" && formatDay(held.value));
    case FieldType.CHOICE:
      return named(held?.case === "optionId" && options.find((option) => option.id === held.value)?.name);
    default:
      return named(held?.case === "text" && held.value);
  }
}

export function CardFace({ card }: { card: Card }) {
  const { board, others, past } = useBoard();
  const labels = labelsOf(board, card);
  const items = itemsOf(board, card.id);
  const ticked = items.filter((item) => item.done).length;
  const comments = board.comments(card.id).length;
  const links = board.attachments(card.id).filter(({ url }) => url).length;
  const files = board.attachments(card.id).length - links;
  const start = startOf(card);
  const fields = board
    .fields()
    .map((field) => ({ id: field.id, text: fieldText(board, card.id, field) }))
    .filter(({ text }) => text);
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
      {fields.length > 0 && (
        <span className="field-values">
          {fields.slice(0, shownFields).map(({ id, text }) => (
            <bdi key={id} className="clipped" title={text}>
              {text}
            </bdi>
          ))}
          {fields.length > shownFields && <span title="More custom fields">+{fields.length - shownFields}</span>}
        </span>
      )}
      <span className="badges">
        {start && (
          <span className="badge" title={`Starts ${formatWhen(start)}`}>
            <CalendarArrowUp />
            <span className="hidden">Starts</span> {formatWhenBriefly(start)}
          </span>
        )}
        <Due due={dueOf(card)} done={card.done} now={past?.time} />
        {board.description(card.id) && <Badge icon={Text} name="Has a description" />}
        {comments > 0 && <Badge icon={MessageSquare} name="Comments" value={comments} />}
        {links > 0 && <Badge icon={Link2} name="Links" value={links} />}
        {files > 0 && <Badge icon={Paperclip} name="Files" value={files} />}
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
