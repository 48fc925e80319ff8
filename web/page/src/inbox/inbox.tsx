import { EmailSetting, type MarkNotificationsRequestSchema, type Notification as Notice } from "@boardlog/client/api";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { useMutation, useQuery } from "@tanstack/react-query";
import { AlarmClock, Check, CheckCheck, Inbox as InboxIcon, TriangleAlert, Undo2 } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";
import { useAccount } from "../account";
import { formatWhen } from "../dates";
import { count, shortened } from "../format";
import { withNames } from "../mentions/text";
import { messageOf } from "../messages";
import { queries, refresh, usePages } from "../queries";
import { useFailureWords } from "../rules/failure";
import { toast } from "../shell/toast";
import { Button, IconButton } from "../ui/buttons";
import { Age, Avatar, useNames } from "../ui/chips";
import { Options } from "../ui/form";
import { Empty, PagesEnd, Problem } from "../ui/states";
import { boardPath, cardPath, setParams, useParam } from "../urls";
import { inboxKey } from "./bell";

type Marking = MessageInitShape<typeof MarkNotificationsRequestSchema>;

const rereadMs = 5000;

export function Inbox() {
  const { client } = useAccount();
  const unreadOnly = useParam("show") === "unread";
  const query = usePages([...inboxKey, "list", unreadOnly], (pageToken) =>
    client.api.notification.listNotifications({ unreadOnly, pageToken }),
  );
  const notices = query.data?.pages.flatMap((page) => page.notifications);
  // The home channel reports new notifications. It does not report that a text in one was edited or redacted.
  useEffect(() => {
    const timer = setInterval(() => document.hidden || refresh([...inboxKey, "list"]), rereadMs);
    return () => clearInterval(timer);
  }, []);
  // A failure is a toast, because following a notification's link leaves this screen.
  const mark = (marking: Marking) =>
    client.api.notification.markNotifications(marking).then(
      () => queries.invalidateQueries({ queryKey: inboxKey }),
      (error) => toast(`Your inbox was not changed. ${messageOf(error)}`),
    );
  const unreadButton = useRef<HTMLButtonElement>(null);
  // The button that was pressed is about to go, so the focus moves to a neighbouring row, or else to the top.
  const moveFocus = (row?: Element | null) => {
    const neighbour = row?.nextElementSibling ?? row?.previousElementSibling;
    (neighbour?.querySelector("button") ?? unreadButton.current)?.focus();
  };
  return (
    <div className="stack narrow-page">
      <div className="row wraps">
        <h1 className="grow">Inbox</h1>
        <fieldset className="segments" aria-label="Show">
          <button type="button" aria-pressed={!unreadOnly} onClick={() => setParams({ show: "" })}>
            All
          </button>
          <button
            ref={unreadButton}
            type="button"
            aria-pressed={unreadOnly}
            onClick={() => setParams({ show: "unread" })}
          >
            Unread
          </button>
        </fieldset>
        <Button
          icon={CheckCheck}
          disabled={!query.data?.pages[0]?.unreadCount}
          onClick={() => {
            moveFocus();
            void mark({ throughId: notices?.[0]?.id });
          }}
        >
          Mark all read
        </Button>
      </div>
      <Problem error={query.error} />
      {notices?.length === 0 && !query.error && (
        <div className="panel">
          <Empty icon={InboxIcon} title={unreadOnly ? "You have read everything" : "Nothing here yet"}>
            Mentions, assignments, due dates and changes to what you watch show here.
          </Empty>
        </div>
      )}
      {!!notices?.length && (
        <ul className="panel inbox">
          {notices.map((notice) => (
            <Row
              key={notice.id}
              notice={notice}
              onMark={(unread) => mark({ ids: [notice.id], unread })}
              onLeave={unreadOnly ? moveFocus : undefined}
            />
          ))}
        </ul>
      )}
      {!query.error && <PagesEnd query={query} />}
      <EmailChoice />
    </div>
  );
}

interface RowProps {
  notice: Notice;
  onMark(unread: boolean): void;
  /** Set if marking the row takes it off the list. */
  onLeave?(row: Element | null): void;
}

function Row({ notice, onMark, onLeave }: RowProps) {
  const { boardId, cardId, actorId, reason, read, excerpt } = notice;
  const nameOf = useNames();
  const inWords = useFailureWords();
  const failed = reason === "rule_failed";
  return (
    <li className={read ? "" : "unread"}>
      <Link
        href={failed ? `${boardPath(boardId)}?panel=rules` : cardId ? cardPath(boardId, cardId) : boardPath(boardId)}
        onClick={() => read || onMark(false)}
      >
        {actorId && !failed ? (
          <Avatar userId={actorId} />
        ) : (
          <span className="avatar">{failed ? <TriangleAlert /> : <AlarmClock />}</span>
        )}
        <span className="grow">
          {!read && <span className="hidden">Unread: </span>}
          <span className="headline">{headline(notice, <bdi className="named">{nameOf(actorId)}</bdi>)}</span>
          {excerpt && (
            <span className="title muted" dir="auto">
              {failed ? inWords(excerpt) : withNames(excerpt, nameOf)}
            </span>
          )}
          <small className="row muted">
            <bdi className="clipped">{notice.boardName}</bdi>
            {notice.count > 1 && <span>{count(notice.count, failed ? "failure" : "change")}</span>}
            <Age time={notice.time} />
          </small>
        </span>
      </Link>
      <IconButton
        icon={read ? Undo2 : Check}
        label={read ? "Mark unread" : "Mark read"}
        onClick={({ currentTarget }) => {
          onLeave?.(currentTarget.closest("li"));
          onMark(read);
        }}
      />
    </li>
  );
}

const verbs: Record<string, string> = {
  "card.created": "added",
  "card.copied": "added",
  "card.moved": "moved",
  "card.moved_in": "moved",
  "card.moved_out": "moved",
  "card.completed": "completed",
  "card.reopened": "reopened",
  "card.archived": "archived",
  "card.restored": "restored",
  "card.deleted": "deleted",
  "comment.added": "commented on",
};

/** What a change is to, by its kind of event, if it is not to a card. */
const boardParts: Record<string, string> = {
  list: "the lists",
  label: "the labels",
  field: "the custom fields",
  member: "the members",
  rule: "the rules",
};

function headline({ reason, cardId, cardTitle, eventType, key, due, dueDay }: Notice, actor: ReactNode): ReactNode {
  const untitled = cardId ? "a card" : (boardParts[eventType.split(".")[0] ?? ""] ?? "the board");
  const card = cardTitle ? <bdi className="named">{shortened(cardTitle, 100)}</bdi> : untitled;
  const isItem = key.includes("/items/");
  switch (reason) {
    case "mention":
      return (
        <>
          {actor} mentioned you on {card}
        </>
      );
    case "assignment":
      return (
        <>
          {actor} assigned you {isItem ? "an item on" : "to"} {card}
        </>
      );
    case "due_soon":
    case "due":
      return (
        <>
          {isItem && "An item on "}
          {card} {reason === "due" ? "fell due" : "falls due"}
          {due && ` on ${formatWhen({ at: due, day: dueDay })}`}
        </>
      );
    case "rule_failed":
      return "One of your rules failed";
    default:
      return (
        <>
          {actor} {verbs[eventType] ?? "changed"} {card}
        </>
      );
  }
}

const emailChoices = new Map([
  [EmailSetting.ALL, "Everything"],
  [EmailSetting.DIRECT, "Mentions, assignments and reminders"],
  [EmailSetting.OFF, "Nothing"],
]);

/** Is shown only if the server can send this user e-mail. */
function EmailChoice() {
  const { notification } = useAccount().client.api;
  const query = useQuery({ queryKey: ["email-setting"], queryFn: () => notification.getNotificationSettings({}) });
  const update = useMutation({
    mutationFn: async (email: EmailSetting) => {
      await notification.updateNotificationSettings({ email });
      await query.refetch();
    },
  });
  const settings = query.data?.settings;
  return (
    settings?.emailAvailable && (
      <>
        <label className="row wraps muted">
          Also send by e-mail
          <select
            value={settings.email || EmailSetting.ALL}
            onChange={({ target }) => update.mutate(Number(target.value))}
          >
            <Options of={emailChoices} />
          </select>
        </label>
        <Problem error={update.error} />
      </>
    )
  );
}
