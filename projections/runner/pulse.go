package runner

import (
	"cmp"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// maxSetbacks is how often a runner may start again, or lose a generation, while someone waits for it.
const maxSetbacks = 10

// pulse watches a projection's checkpoint for a caller who waits, so that nobody waits for ever
// for work that is not being done.
type pulse struct {
	name   string
	timing timing

	lease    lease
	headway  headway
	newest   string
	setbacks int
	// startedAt is when the wait began; beatAt and movedAt are when lease and headway last changed.
	startedAt, beatAt, movedAt time.Time
}

// headway is the part of a checkpoint that changes as work gets done.
type headway struct {
	live, building uint64
	sweptThrough   string
	erased, redos  int
}

func (p *projection) pulse() *pulse {
	now := time.Now()
	return &pulse{name: p.spec.Name, timing: p.timing, startedAt: now, beatAt: now, movedAt: now}
}

// check fails once no runner renews the lease, or the one that does keeps failing or stands still.
func (p *pulse) check(c *checkpoint, now time.Time) error {
	newest := cmp.Or(c.Building, c.Live, &generation{}).ID
	if c.Lease.Term != p.lease.Term || newest > p.newest {
		p.setbacks++
	}
	p.newest = max(p.newest, newest)
	if c.Lease != p.lease {
		p.lease, p.beatAt = c.Lease, now
	}
	// A throttled rebuild may pause for any length of time.
	if c.headway() != p.headway || c.job().isThrottled() {
		p.headway, p.movedAt = c.headway(), now
	}
	switch {
	case now.Sub(p.beatAt) > p.timing.unattended:
		return refusal.New(refusal.Unavailable, "no node is running the %s projection; start one whose role is all or projector", p.name)
	case p.setbacks > maxSetbacks && now.Sub(p.startedAt) > p.timing.failing:
		return refusal.New(refusal.Unavailable, "the %s projection keeps failing; the log of %s says why", p.name, c.Lease.Holder)
	case now.Sub(p.movedAt) > p.timing.stalled:
		return refusal.New(refusal.Unavailable, "the %s projection has made no progress for %s; look at %s",
			p.name, p.timing.stalled, c.Lease.Holder)
	}
	return nil
}

func (c *checkpoint) headway() headway {
	made := headway{redos: len(c.Redo)}
	if c.Live != nil {
		made.live = c.Live.Position.Seq
	}
	if g := c.Building; g != nil {
		made.building, made.erased = g.Position.Seq, len(g.Erased)
		made.sweptThrough = cmp.Or(g.Sweep, &sweep{}).Through
	}
	return made
}
