package board

import (
	"errors"
	"fmt"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// HistoryChecker does the checks of CheckHistory one event at a time. It keeps the state, but not the events.
type HistoryChecker struct{ state *State }

// NewHistoryChecker returns a checker that expects event 1.
func NewHistoryChecker() HistoryChecker { return HistoryChecker{Empty()} }

// Add checks the next event. After an error, the checker must not be used again.
func (c HistoryChecker) Add(event *boardlogv1.Event) error {
	seq := c.state.seq + 1
	err := c.state.checkAndApply(event)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		refused.Message = fmt.Sprintf("event %d: %s", seq, refused.Message)
	}
	return err
}

// Finish returns the state after the last event. It refuses a history that ends without an admin.
func (c HistoryChecker) Finish() (*State, error) {
	if c.state.totals.admins == 0 {
		return nil, invalid("the history ends without a board that has an admin")
	}
	return c.state, nil
}
