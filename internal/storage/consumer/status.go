package consumer

import (
	"time"

	"github.com/boardlog/boardlog/api"
)

// Status says how far a consumer has got.
type Status struct {
	// ReadUpTo is the stream sequence up to which the log has been read for it. Unread counts the commits after that.
	ReadUpTo, Unread uint64
	// Behind lists the boards that may have events left, in no order.
	Behind []BoardStatus
}

// BoardStatus is what a consumer has left to do on one board.
type BoardStatus struct {
	BoardID string
	// Events may count some that the consumer does not want.
	Events uint64
	// CountedUpTo is zero unless the board has not been read since its cursor was loaded. The board's events after
	// this seq may then be waiting too, although Events does not count them.
	CountedUpTo uint64
	// Since is the time of the oldest of them, and SinceStreamSeq is not past its commit.
	Since          time.Time
	SinceStreamSeq uint64
	// Failure is nil unless the last attempt has failed.
	Failure *Failure
}

// Failure is a delivery that holds up its board.
type Failure struct {
	// Cursor names the event. It has no tag if the board could not be read.
	Cursor api.Cursor
	Err    error
	// Attempts counts the failures in a row. The first was at Since.
	Attempts       int
	Since, RetryAt time.Time
}

// Status returns the consumer's status. It does no I/O.
func (c *Consumer) Status() Status {
	end := c.term.config.Feed.Reading()
	c.term.mu.Lock()
	defer c.term.mu.Unlock()
	status := Status{ReadUpTo: c.readUpTo()}
	status.Unread = max(end, status.ReadUpTo) - status.ReadUpTo
	for _, b := range c.behind {
		if b.finished() {
			continue
		}
		board := BoardStatus{BoardID: b.boardID, Events: b.waiting(), Since: b.sinceTime, SinceStreamSeq: b.since, Failure: b.failure}
		if b.searchUpTo > 0 {
			board.CountedUpTo = max(b.last, b.next-1)
		}
		status.Behind = append(status.Behind, board)
	}
	return status
}
