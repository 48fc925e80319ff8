// Package failure tells two kinds of error apart, and describes each. An outage of the store stops a
// whole projection until the store is back. A fault of one board parks only that board.
package failure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/store"
)

// CauseWithheld replaces a cause that may quote redacted text.
const CauseWithheld = "the cause is in the server's log"

// Unavailable turns an error of the store into a refusal. Nil, refusals and store.ErrBadQuery pass unchanged.
func Unavailable(ctx context.Context, err error) error {
	if _, refused := errors.AsType[*refusal.Error](err); err == nil || refused || errors.Is(err, store.ErrBadQuery) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return refusal.New(refusal.Unavailable, "MongoDB is unavailable, so queries are too; writes and replay go on").WithCause(err)
}

// IsUnreadable reports whether an error says that one board's history cannot be read. A retry would not help.
func IsUnreadable(err error) bool {
	reason := refusal.ReasonOf(err)
	return reason == refusal.Quarantined || reason == refusal.UpgradeNeeded
}

// Cause describes an error for an operator, briefly and without a stack trace.
func Cause(err error) string {
	if panicked, ok := errors.AsType[*fault.Panic](err); ok {
		err = fmt.Errorf("the projector panicked: %v", panicked.Value)
	}
	return strings.ToValidUTF8(fmt.Sprintf("%.500s", err.Error()), "?")
}

// Board says why some events of a board or workspace could not be projected.
type Board struct {
	Key eventlog.Key
	// First is the seq of the first of those events. Events is empty if they could not be read.
	First  uint64
	Events []*boardlogv1.Event
	Err    error
}

// LogAttributes names the board, and the requests and users that made the events.
func (b Board) LogAttributes() []any {
	const maxNamed = 20
	var requests, actors []string
	add := func(list []string, id string) []string {
		if id == "" || len(list) == maxNamed || slices.Contains(list, id) {
			return list
		}
		return append(list, id)
	}
	for _, event := range b.Events {
		requests, actors = add(requests, event.GetRequestId()), add(actors, event.GetActorId())
	}
	kind, id, _ := strings.Cut(string(b.Key), ".")
	return []any{
		kind, id, "seq", b.First, "events", len(b.Events),
		"request_id", strings.Join(requests, ","), "user", strings.Join(actors, ","),
		// Logged as a string, so that a projector's panic is not counted as a panic of the node.
		"error", b.Err.Error(),
	}
}
