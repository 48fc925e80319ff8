package notice

import (
	"iter"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/deadline"
)

// advance is how long before a due date its first reminder comes. The second comes at the date itself.
const advance = 24 * time.Hour

// FirstReminder returns the first time, later than after, at which a due date that an event has set needs a
// reminder. It returns the zero time if there is none.
func FirstReminder(event *boardlogv1.Event, after time.Time) (first time.Time) {
	for _, change := range event.GetChanges() {
		if due := dueOf(change.GetAfter()); due != nil && !proto.Equal(due, dueOf(change.GetBefore())) {
			first = deadline.Earliest(first, reminderAfter(due, after))
		}
	}
	return first
}

// NextReminder is like FirstReminder, for all of a board's due dates. It includes cards that are done or archived,
// so that reopening one need not set a timer.
func NextReminder(state *board.State, after time.Time) (next time.Time) {
	for record := range withDueDates(state) {
		next = deadline.Earliest(next, reminderAfter(dueOf(record), after))
	}
	return next
}

// Reminders returns the notices for the reminder times from one time up to now, both included. A card or an item
// gets one, even if both of its times have passed. It goes to the assignees, and to those who watch that card.
func Reminders(boardID string, state *board.State, watchers Watchers, from, now time.Time) (notices []Notice) {
	for record := range withDueDates(state) {
		due, cardID := dueOf(record), api.CardIDOf(record.GetKey())
		reason, at := Due, due.AsTime()
		if at.After(now) {
			reason, at = DueSoon, at.Add(-advance)
		}
		if at.Before(from) || at.After(now) || record.GetItem().GetDone() || !isOpen(state, cardID) {
			continue
		}
		userIDs := slices.Concat(assigneesOf(record), watchers.Of(cardID, math.MaxUint64))
		slices.Sort(userIDs)
		for _, userID := range slices.Compact(userIDs) {
			notices = append(notices, Notice{userID, &stored.InboxEntry{
				Reason: reason, BoardId: boardID, CardId: cardID, Key: record.GetKey(), Count: 1, Time: timestamppb.New(at), Due: due,
			}})
		}
	}
	return notices
}

func isOpen(state *board.State, cardID string) bool {
	card := state.Get(api.CardKey(cardID)).GetCard()
	return !card.GetDone() && !card.GetArchived() && !state.Board().GetArchived() &&
		!state.Get(api.ListKey(card.GetListId())).GetList().GetArchived()
}

// withDueDates yields the cards and checklist items that have a due date.
func withDueDates(state *board.State) iter.Seq[*boardlogv1.Record] {
	return func(yield func(*boardlogv1.Record) bool) {
		for record := range state.WithPrefix(api.CardKey("")) {
			if dueOf(record) != nil && !yield(record) {
				return
			}
		}
	}
}

func dueOf(record *boardlogv1.Record) *timestamppb.Timestamp {
	if item := record.GetItem(); item != nil {
		return item.GetDue()
	}
	return record.GetCard().GetDue()
}

func reminderAfter(due *timestamppb.Timestamp, after time.Time) time.Time {
	for _, at := range []time.Time{due.AsTime().Add(-advance), due.AsTime()} {
		if at.After(after) {
			return at
		}
	}
	return time.Time{}
}
