package subscriptions

import (
	"strings"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// A delivery's id is a short hash of the subscription's id, a hash of that and the board's id, "_" and the event's
// cursor. It names its event without any stored table, so an acknowledgement works after a restart. It is also a
// valid request id, so a worker can make its own writes idempotent with it. Workers store these ids, so the form must
// not change.

func deliveryID(subscriptionID, boardID string, event api.Cursor) string {
	return subscriptionMark(subscriptionID) + boardMark(subscriptionID, boardID) + "_" + event.String()
}

func subscriptionMark(subscriptionID string) string { return ids.Derived(subscriptionID)[:4] }

func boardMark(subscriptionID, boardID string) string { return ids.Derived(subscriptionID, boardID) }

// eventRef is what a delivery's id says.
type eventRef struct {
	boardMark string
	seq       uint64
}

// parseDeliveryID refuses an id that the subscription cannot have given. field names it in the caller's request.
func parseDeliveryID(subscriptionID, field, id string) (eventRef, error) {
	const markLength = 16
	rest, isOwn := strings.CutPrefix(id, subscriptionMark(subscriptionID))
	mark, cursor, _ := strings.Cut(rest, "_")
	event, err := api.ParseCursor(cursor)
	if !isOwn || len(mark) != markLength || err != nil || event.Tag == "" {
		return eventRef{}, refusal.New(refusal.Invalid, "%s: %.80q is not the id of a delivery of subscription %q", field, id, subscriptionID)
	}
	return eventRef{mark, event.Seq}, nil
}
