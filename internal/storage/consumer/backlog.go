package consumer

import "time"

// maxDone bounds the events past a board's cursor that are remembered as done.
const maxDone = 4 * windowEvents

// backlog is the events of one board that a consumer has yet to do. At any time it is in a queue, claimed by one
// worker, or waiting for its timer. The term's lock guards it.
type backlog struct {
	boardID string
	// next is the seq of the first event that is not done, and last that of the last event to do.
	next, last uint64
	// searchUpTo is zero unless the backlog comes from stored progress, in which last may be too low. The backlog
	// then has all of the board's commits up to this stream sequence.
	searchUpTo uint64
	// done holds the events after next that are done.
	done map[uint64]struct{}
	// since and sinceTime are those of the commit that holds next, or of an earlier one.
	since     uint64
	sinceTime time.Time

	// timer is set while the backlog waits: for a retry, or for the events up to waitsFor to be acknowledged.
	timer    *time.Timer
	waitsFor uint64
	// failure is nil unless the last attempt has failed.
	failure *Failure
}

func (b *backlog) finished() bool { return b.searchUpTo == 0 && b.next > b.last }

func (b *backlog) isDone(seq uint64) bool {
	_, listed := b.done[seq]
	return seq < b.next || listed
}

// markDone records that an event is done, and moves the cursor over every event that is.
func (b *backlog) markDone(seq uint64) {
	switch {
	case seq < b.next, seq > b.last && b.searchUpTo == 0:
	case seq == b.next:
		b.skipTo(seq + 1)
	case len(b.done) < maxDone:
		if b.done == nil {
			b.done = map[uint64]struct{}{}
		}
		b.done[seq] = struct{}{}
	}
}

// skipTo moves the cursor forward to an event, and over any that are done after it.
func (b *backlog) skipTo(seq uint64) {
	b.next = max(b.next, seq)
	for b.isDone(b.next) {
		delete(b.done, b.next)
		b.next++
	}
	if b.failure != nil && b.failure.Cursor.Seq < b.next {
		b.failure = nil
	}
}

// waiting returns how many events are left.
func (b *backlog) waiting() uint64 {
	left := max(b.last+1, b.next) - b.next
	return left - min(left, uint64(len(b.done)))
}

func (b *backlog) stopTimer() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
}
