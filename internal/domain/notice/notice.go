// Package notice decides who is told about an event or a due date, and what that does to their inbox. It does no
// I/O, and does not check access: the caller must do that for every notice.
package notice

import (
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

// The reasons for a notification. They are stored.
const (
	Mention    = "mention"
	Assignment = "assignment"
	Watching   = "watching"
	DueSoon    = "due_soon"
	Due        = "due"
	RuleFailed = "rule_failed"
)

// Notice is an entry for one user's inbox. The entry has no id yet.
type Notice struct {
	UserID string
	Entry  *stored.InboxEntry
}

// Watchers holds what each user watches on one board, by user id.
type Watchers map[string]*stored.BoardWatches

// Of returns the users who have watched a card since before an event, in order. The empty id is the whole board.
func (w Watchers) Of(cardID string, seq uint64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w)), func(userID string) bool {
		after, watches := w[userID].GetAfterSeq()[cardID]
		return !watches || after >= seq
	})
}

// OfEvent returns the notices for an event. Each user gets one at most, and the actor gets none. A bulk undo or a
// rewind gives none, because it would flood the inboxes with old news.
func OfEvent(boardID string, event *boardlogv1.Event, watchers Watchers) (notices []Notice) {
	if !IsChange(event) || api.RecoveryOf(event.GetRequestId()) != "" {
		return nil
	}
	cardID, told := event.GetCard().GetId(), map[string]bool{event.GetActorId(): true}
	tell := func(userIDs []string, reason, key string) {
		for _, userID := range userIDs {
			if told[userID] {
				continue
			}
			told[userID] = true
			notices = append(notices, Notice{userID, &stored.InboxEntry{
				Reason: reason, BoardId: boardID, CardId: cardID, Key: key, Count: 1,
				Seq: event.GetSeq(), EventType: event.GetType(), ActorId: event.GetActorId(), Time: event.GetTime(),
			}})
		}
	}
	for _, change := range event.GetChanges() {
		tell(newAssignees(event, change), Assignment, change.GetKey())
		tell(newMentions(event, change), Mention, change.GetKey())
	}
	if event.GetType() == api.EventRuleFailed { // Nothing has changed for the watchers.
		cardID = ""
		failure := event.GetChanges()[0]
		tell([]string{failure.GetAfter().GetRuleFailure().GetAuthorId()}, RuleFailed, api.RuleKey(event.GetCause().GetRuleId()))
		return notices
	}
	key := event.GetChanges()[0].GetKey()
	tell(watchers.Of(cardID, event.GetSeq()), Watching, key)
	tell(watchers.Of("", event.GetSeq()), Watching, key)
	return notices
}

// IsChange reports whether watchers are told about an event. A redaction is left out, so as not to draw attention to it.
func IsChange(event *boardlogv1.Event) bool {
	return len(event.GetChanges()) > 0 && !event.GetHousekeeping() &&
		event.GetType() != api.EventRecordRedacted && event.GetType() != api.EventBoardPurged
}

// MayAddress reports whether an event may mention or assign someone, or is a failure of their rule. It is quick
// enough to ask about every event.
func MayAddress(event *boardlogv1.Event) bool {
	return event.GetType() == api.EventRuleFailed || slices.ContainsFunc(event.GetChanges(), func(change *boardlogv1.Change) bool {
		return len(newAssignees(event, change)) > 0 || mayMention(event, change)
	})
}

// newAssignees returns the users whom a change assigns. A card that is copied, moved or brought back assigns nobody.
func newAssignees(event *boardlogv1.Event, change *boardlogv1.Change) []string {
	switch event.GetType() {
	case api.EventCardCreated, api.EventItemAdded:
		if event.GetUndoesSeq() != 0 {
			return nil
		}
	default:
		if change.GetBefore() == nil {
			return nil
		}
	}
	return without(assigneesOf(change.GetAfter()), assigneesOf(change.GetBefore()))
}

func assigneesOf(record *boardlogv1.Record) []string {
	if userID := record.GetItem().GetAssigneeId(); userID != "" {
		return []string{userID}
	}
	return record.GetCard().GetAssigneeIds()
}

// without returns the ids that are not among the old ones. It does not change its arguments.
func without(ids, old []string) (fresh []string) {
	if slices.Equal(ids, old) {
		return nil
	}
	for _, id := range ids {
		if !slices.Contains(old, id) {
			fresh = append(fresh, id)
		}
	}
	return fresh
}
