package checkpoint

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// A generation's Position is true for every board, so a build that knows nothing else can answer queries from it,
// and continue from it. Ahead and Backlog describe work that is done beyond Position. Such a build would repeat that
// work without updating them. So they count only while Generation.Term is the lease's term.

// Ahead says that the documents are stored up to a later position, except those of a few deferred boards.
type Ahead struct {
	Position Position `bson:"position"`
	Deferred []Span   `bson:"deferred"`
	Unknown  bson.M   `bson:",inline"`
}

// Span is consecutive commits of one board or workspace that are still to be projected.
type Span struct {
	Owner string `bson:"owner"`
	// Since is a position in the log before the first commit. The owner's documents are stored up to there.
	Since Position `bson:"since"`
	// After is the point in the owner's history that the first commit follows.
	After Position `bson:"after"`
	// Last is the last commit's position in the log, and LastSeq is the seq of its last event.
	Last    Position `bson:"last"`
	LastSeq uint64   `bson:"lastSeq"`
	// Purged is set if the last commit is a tombstone.
	Purged  bool   `bson:"purged,omitempty"`
	Unknown bson.M `bson:",inline"`
}

// Backlog is the progress of a generation that projects a long part of the log board by board, in key order.
type Backlog struct {
	// Until is where that part ends. It begins at the generation's Position.
	Until Position `bson:"until"`
	// Next is what remains of the board that was projected last. The boards before it are done.
	Next Span `bson:"next"`
	// Commits and Events count what has been projected.
	Commits uint64 `bson:"commits"`
	Events  int64  `bson:"events"`
	Unknown bson.M `bson:",inline"`
}

// IsEmpty reports whether no commit is left in the span.
func (s Span) IsEmpty() bool { return s.After.Seq >= s.LastSeq }

// Through returns the span extended to the end of a later one.
func (s Span) Through(later Span) Span {
	s.Last, s.LastSeq, s.Purged = later.Last, later.LastSeq, later.Purged
	return s
}

// Reached returns the position up to which the documents are stored, apart from those of deferred boards.
func (g *Generation) Reached() Position {
	if g.Ahead != nil {
		return g.Ahead.Position
	}
	return g.Position
}

// Advance records that every commit up to a position is projected, except those in some spans.
func (g *Generation) Advance(reached Position, deferred []Span) {
	g.Position, g.Ahead = reached, nil
	for _, span := range deferred {
		if span.Since.Seq < g.Position.Seq {
			g.Position = span.Since
		}
	}
	if len(deferred) > 0 {
		g.Ahead = &Ahead{Position: reached, Deferred: deferred}
	}
}

// Absorb takes from another copy of the generation the fields that any writer of documents may raise.
func (g *Generation) Absorb(other *Generation) {
	g.Horizon, g.MayHaveParked = g.Horizon.Max(other.Horizon), g.MayHaveParked || other.MayHaveParked
	for _, field := range other.Hidden {
		if !slices.Contains(g.Hidden, field) {
			g.Hidden = append(slices.Clip(g.Hidden), field)
		}
	}
}

// CommitsDone says how far a generation has come, for progress reports.
func (g *Generation) CommitsDone() uint64 {
	switch {
	case g.Sweep != nil:
		return g.Sweep.Commits
	case g.Backlog != nil:
		return g.Position.Seq + g.Backlog.Commits
	}
	return g.Reached().Seq
}

// EventsDone returns how many events the generation has taken.
func (g *Generation) EventsDone() int64 {
	if g.Backlog != nil {
		return g.Events + g.Backlog.Events
	}
	return g.Events
}

// LiveReaches reports whether the live generation has every commit up to a stream sequence, except perhaps those of
// the owners that it returns. There must be a live generation.
func (c *Checkpoint) LiveReaches(streamSeq uint64) (except []string, reaches bool) {
	live := c.Live
	if live.Position.Seq >= streamSeq {
		return nil, true
	}
	if live.Term != c.Lease.Term || live.Reached().Seq < streamSeq {
		return nil, false
	}
	for _, span := range live.Ahead.Deferred {
		if span.Since.Seq < streamSeq {
			except = append(except, span.Owner)
		}
	}
	return except, true
}
