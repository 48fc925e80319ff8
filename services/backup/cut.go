package backup

import (
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// cut decides what a restore to a time keeps: of each board and workspace, the commits up to that time. An import, a
// copy and a move between boards are kept whole or not at all. A tombstone is always kept.
//
// Each board is cut by its own times, as a read of its past is. A cut at one place in the log would not do, because
// concurrent writes are stored slightly out of order, and an import has old times.
type cut struct {
	until time.Time
	// limits holds the seq of the first event that is left out, for each history that loses any.
	limits map[eventlog.Key]uint64
}

func newCut(until time.Time) *cut { return &cut{until: until, limits: map[eventlog.Key]uint64{}} }

// note takes every commit of the log in order, before the first call to keeps.
func (c *cut) note(commit *eventlog.Commit) {
	if commit.Purged || c.keeps(commit) && !commit.Time.After(c.until) {
		return
	}
	c.limit(commit.Key, commit.First)
	// An import ends with this event, which has the time at which it was stored.
	if last := commit.Events[len(commit.Events)-1].GetType(); last == api.EventBoardImported || last == api.EventBoardCopied {
		c.limit(commit.Key, 1)
	}
	if commit.Imported() { // Its links are to the boards of another history.
		return
	}
	for _, event := range commit.Events {
		if other := event.GetOtherHalf(); other.GetBoardId() != "" && other.GetSeq() > 0 {
			c.limit(eventlog.Board(other.GetBoardId()), other.GetSeq())
		}
	}
}

func (c *cut) limit(key eventlog.Key, seq uint64) {
	if earlier, limited := c.limits[key]; !limited || seq < earlier {
		c.limits[key] = seq
	}
}

func (c *cut) keeps(commit *eventlog.Commit) bool {
	return commit.Purged || c.keepsEvent(commit.Key, commit.Seq)
}

func (c *cut) keepsEvent(key eventlog.Key, seq uint64) bool {
	limit, limited := c.limits[key]
	return !limited || seq < limit
}

// placement gives stream sequences to the commits that a cut keeps. Those after the first one that is left out move
// up to close the gap. A gap would look like a purge, so a reader with a position in it would get no reset.
type placement struct {
	// unmoved is the stream sequence of the last commit before the first one that is left out.
	unmoved uint64
	// next is the next free stream sequence, or zero while nothing has been left out.
	next uint64
}

func (p *placement) leaveOut(streamSeq uint64) {
	if p.next == 0 {
		p.next = streamSeq
	}
}

func (p *placement) place(streamSeq uint64) uint64 {
	if p.next == 0 {
		p.unmoved = streamSeq
		return streamSeq
	}
	p.next++
	return p.next - 1
}
