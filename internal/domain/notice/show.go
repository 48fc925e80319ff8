package notice

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/stored"
)

// Show returns an entry as its user sees it. Every text comes from the board as it is now, so nothing that has been
// redacted or deleted can appear.
func Show(entry *stored.InboxEntry, userID string, now *board.State) *boardlogv1.Notification {
	shown := &boardlogv1.Notification{
		Id: strconv.FormatUint(entry.GetId(), 10), Reason: entry.GetReason(), Read: entry.GetRead(), Time: entry.GetTime(),
		BoardId: entry.GetBoardId(), CardId: entry.GetCardId(), Key: entry.GetKey(), Count: entry.GetCount(), Due: entry.GetDue(),
		ActorId: entry.GetActorId(), EventType: entry.GetEventType(), Seq: entry.GetSeq(),
		BoardName: now.Board().GetName(), CardTitle: now.Get(api.CardKey(entry.GetCardId())).GetCard().GetTitle(),
	}
	if record := now.Get(entry.GetKey()); entry.GetKey() != api.BoardKey || entry.GetReason() == Mention {
		shown.Excerpt = excerpt(markdownOf(record)+record.GetItem().GetText(), userID)
	}
	if body := schema.Body(now.Get(entry.GetKey())); body != nil && entry.GetDue() != nil {
		if due := schema.Due.Get(body.Interface()); proto.Equal(due.At, entry.GetDue()) {
			shown.DueDay = due.Day
		}
	}
	if entry.GetReason() == RuleFailed {
		shown.Excerpt = excerpt(now.Get(api.RuleFailureKey(api.IDOf(entry.GetKey()))).GetRuleFailure().GetMessage(), userID)
	}
	return shown
}

// Sentence says what a notification is about, without its board's name. quote must make a user's text safe for the
// medium, and put it in quotation marks.
func Sentence(n *boardlogv1.Notification, actor string, quote func(string) string) string {
	subject := "the board"
	switch {
	case n.GetCardTitle() != "":
		subject = quote(n.GetCardTitle())
	case n.GetCardId() != "":
		subject = "a card"
	}
	part := subject
	if n.GetKey() != api.CardKey(n.GetCardId()) {
		part = "a checklist item on " + subject
	}
	switch reason := n.GetReason(); {
	case reason == Mention:
		return actor + " mentioned you on " + subject
	case reason == Assignment:
		return actor + " assigned you to " + part
	case reason == DueSoon:
		return "Due within a day: " + part
	case reason == Due:
		return "Due: " + part
	case reason == RuleFailed:
		return "Your rule " + quote(api.IDOf(n.GetKey())) + " failed"
	case n.GetCount() > 1:
		return fmt.Sprintf("%d changes to %s, the last by %s", n.GetCount(), subject, actor)
	}
	return actor + " " + verbOf(n.GetEventType()) + " " + subject
}

func verbOf(eventType string) string {
	switch eventType {
	case api.EventCommentAdded:
		return "commented on"
	case api.EventCardCreated:
		return "added"
	case api.EventCardMoved, api.EventCardMovedIn, api.EventCardMovedOut:
		return "moved"
	case api.EventCardCompleted:
		return "completed"
	case api.EventCardArchived:
		return "archived"
	case api.EventCardDeleted:
		return "deleted"
	}
	return "changed"
}
