package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/store"
)

// Now is a MinPosition that stands for every write that was acknowledged before the query.
const Now = "now"

// Read says what a query's answer must cover.
type Read struct {
	// MinPosition is a position from a write's answer, or Now. The documents will reflect that write.
	MinPosition string
	// BoardIDs are the boards that the query is about. It is refused if one of them is parked.
	// If there are any, MinPosition is awaited only for these boards, and for those that Covers names.
	BoardIDs []string
	// Covers, if set, reports whether the answer can depend on another board. It is asked only about a board that
	// is behind the others, so that the query need not wait for it. With neither BoardIDs nor Covers, a query
	// covers every board.
	Covers func(ctx context.Context, boardID string) (bool, error)
}

func (r Read) covers(ctx context.Context, key eventlog.Key) (bool, error) {
	switch boardID := key.BoardID(); {
	case slices.Contains(r.BoardIDs, boardID), len(r.BoardIDs) == 0 && r.Covers == nil:
		return true, nil
	case boardID == "":
		return r.Covers != nil, nil // A query across boards may also read the documents of workspaces.
	case r.Covers == nil:
		return false, nil
	default:
		return r.Covers(ctx, boardID)
	}
}

var (
	errNoGeneration = errors.New("no generation is complete")
	errBehind       = errors.New("the position has not been reached")
	errDeferred     = fmt.Errorf("%w by a deferred board", errBehind)
)

// Find answers a query from a complete generation, or refuses. It waits up to ten seconds for a
// MinPosition. Without one, it waits up to a second if the projection has no live generation.
func (r *Runner) Find(ctx context.Context, projection string, read Read, query store.Query) ([]store.Document, error) {
	var documents []store.Document
	err := r.read(ctx, projection, read, func(live store.Collection) (err error) {
		documents, err = live.Find(ctx, query)
		return err
	})
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// Explain runs a query as Find would, and says how the store answered it.
func (r *Runner) Explain(ctx context.Context, projection string, query store.Query) (store.Plan, error) {
	var plan store.Plan
	err := r.read(ctx, projection, Read{}, func(live store.Collection) (err error) {
		plan, err = live.Explain(ctx, query)
		return err
	})
	return plan, err
}

// AwaitFirstGenerations returns once every projection can answer, the store fails, or ctx ends.
func (r *Runner) AwaitFirstGenerations(ctx context.Context) {
	for _, p := range r.projections {
		if p.watch(ctx, func(c *checkpoint.Checkpoint) (bool, error) { return c.Live != nil, nil }) != nil {
			return
		}
	}
}

// read calls use on the live collection. If that collection was dropped meanwhile, it calls use again on the next.
func (r *Runner) read(ctx context.Context, name string, read Read, use func(store.Collection) error) error {
	defer telemetry.TraceOf(ctx).Spent(telemetry.Query, time.Now())
	p, err := r.named(name)
	if err != nil {
		return err
	}
	wanted, err := p.positionOf(ctx, read.MinPosition)
	if err != nil {
		return err
	}
	if cached, age := p.checkpoints.Cached(); cached != nil && age < p.timing.cacheAge {
		err := p.tryRead(ctx, cached, wanted.Seq, read, use)
		if !errors.Is(err, errBehind) && !needsRebuild(err) {
			return failure.Unavailable(ctx, err)
		}
	}
	return p.waitAndRead(ctx, read, wanted, use)
}

// positionOf returns the place in the log that a MinPosition names.
func (p *projection) positionOf(ctx context.Context, minPosition string) (api.Cursor, error) {
	if minPosition == Now {
		end, err := p.log.ReadableEnd(ctx)
		return api.Cursor{Seq: end}, err
	}
	wanted, err := api.ParseCursor(minPosition)
	if err != nil {
		return wanted, refusal.New(refusal.CursorMalformed, "minPosition: %v", err)
	}
	return wanted, p.log.CheckPosition(ctx, wanted)
}

// waitAndRead is the slow path of read. It polls the checkpoint until the query can be answered.
func (p *projection) waitAndRead(ctx context.Context, read Read, wanted api.Cursor, use func(store.Collection) error) error {
	wait := p.timing.rebuildWait
	if read.MinPosition != "" {
		wait = p.timing.positionWait
	}
	deadline, minSeq, adjusted := time.Now().Add(wait), wanted.Seq, false
	for {
		changed := p.checkpoints.Changed()
		current, err := p.checkpoints.Read(ctx)
		if err == nil {
			err = p.tryRead(ctx, current, minSeq, read, use)
		}
		if errors.Is(err, errBehind) && !adjusted {
			// If the wanted commit is damaged, no projection will reach it. Wait for the last readable one instead.
			adjusted = true
			if minSeq, err = p.log.LastUpTo(ctx, minSeq); err != nil {
				return err
			}
			err = p.tryRead(ctx, current, minSeq, read, use)
		}
		behind, late := errors.Is(err, errBehind), time.Now().After(deadline)
		switch {
		case !behind && !needsRebuild(err):
			return failure.Unavailable(ctx, err)
		case late && behind:
			return refusal.New(refusal.Unavailable,
				"the %s projection has not reached position %s yet; try again", p.spec.Name, wanted)
		case late:
			return p.beingRebuilt()
		case errors.Is(err, errDeferred): // An early batch would not help.
		case behind:
			p.queryWaiting.Notify()
		default:
			p.workArrived.Notify()
		}
		if err := pause(ctx, p.timing.queryPoll, changed); err != nil {
			return err
		}
	}
}

func (p *projection) beingRebuilt() error {
	return refusal.New(refusal.Unavailable, "the %s projection is being rebuilt; try again shortly", p.spec.Name)
}

// needsRebuild reports whether an error of tryRead means that there is no usable live generation.
func needsRebuild(err error) bool {
	return errors.Is(err, errNoGeneration) || errors.Is(err, errDropped) || errors.Is(err, errOtherLog)
}

// tryRead calls use if the checkpoint's live generation can answer now. It does not wait.
func (p *projection) tryRead(
	ctx context.Context, current *checkpoint.Checkpoint, minSeq uint64, read Read, use func(store.Collection) error,
) error {
	live := current.Live
	if live == nil {
		return errNoGeneration
	}
	if err := p.matchLogCached(ctx, live); err != nil {
		return err
	}
	deferred, reached := current.LiveReaches(minSeq)
	if !reached {
		return errBehind
	}
	for _, owner := range deferred {
		if covered, err := read.covers(ctx, eventlog.Key(owner)); covered || err != nil {
			return cmp.Or(err, errDeferred)
		}
	}
	if err := p.refuseParked(ctx, live, read.BoardIDs); err != nil {
		return err
	}
	documents := p.store.Collection(live.Collection)
	useErr := use(documents)
	intact, err := documents.Intact(ctx)
	if err == nil && !intact {
		return errDropped
	}
	return cmp.Or(useErr, err)
}

// logMatch records that a generation matched the log at some time.
type logMatch struct {
	generationID string
	at           time.Time
}

// matchLogCached calls matchLog, unless that succeeded a moment ago. Queries cannot leave this check to the lease
// holder. If the log loses its last commits, their stream sequences are reused, and the lease holder may not have
// noticed yet.
func (p *projection) matchLogCached(ctx context.Context, live *checkpoint.Generation) error {
	last := p.lastMatch.Load()
	if last != nil && last.generationID == live.ID && live.LogID == p.log.ID() && time.Since(last.at) < p.timing.cacheAge {
		return nil
	}
	askedAt := time.Now()
	if err := p.matchLog(ctx, live); err != nil {
		return err
	}
	p.lastMatch.Store(&logMatch{live.ID, askedAt})
	return nil
}
