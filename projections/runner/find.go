package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/projections/store"
)

// Read says what a query's answer must cover.
type Read struct {
	// MinPosition is a position from a write's answer. The documents will reflect that write.
	MinPosition string
	// BoardIDs are the boards that the query is about. It is refused if one of them is parked.
	BoardIDs []string
}

var (
	errNoGeneration = errors.New("no generation is complete")
	errBehind       = errors.New("the position has not been reached")
)

// Find answers a query from a complete generation, or refuses. It waits up to ten seconds for a
// MinPosition and, without one, up to a second for a rebuild that has no older generation to serve.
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

// read calls use, perhaps more than once, until it has run on a collection that was whole throughout.
func (r *Runner) read(ctx context.Context, name string, read Read, use func(store.Collection) error) error {
	defer telemetry.TraceOf(ctx).Spent(telemetry.Query, time.Now())
	p, err := r.named(name)
	if err != nil {
		return err
	}
	wanted, err := api.ParseCursor(read.MinPosition)
	if err != nil {
		return refusal.New(refusal.CursorMalformed, "minPosition: %v", err)
	}
	if err := p.Log.CheckPosition(ctx, wanted); err != nil {
		return err
	}
	wait := p.timing.rebuildWait
	if read.MinPosition != "" {
		wait = p.timing.positionWait
	}
	if seen := p.seen.Load(); seen != nil && time.Since(seen.at) < p.timing.fresh {
		if err := p.tryRead(ctx, seen.checkpoint, wanted.Seq, read.BoardIDs, use); !errors.Is(err, errBehind) && !isLost(err) {
			return unavailable(ctx, err)
		}
	}
	for deadline, minSeq, located := time.Now().Add(wait), wanted.Seq, false; ; {
		changed := p.changed.next()
		current, err := p.load(ctx)
		if err == nil {
			err = p.tryRead(ctx, current, minSeq, read.BoardIDs, use)
		}
		if errors.Is(err, errBehind) && !located {
			// No projection reaches a damaged commit at the end of the log.
			located = true
			if minSeq, err = p.Log.LastUpTo(ctx, minSeq); err != nil {
				return err
			}
			err = p.tryRead(ctx, current, minSeq, read.BoardIDs, use)
		}
		behind, lost := errors.Is(err, errBehind), isLost(err)
		switch late := time.Now().After(deadline); {
		case !behind && !lost:
			return unavailable(ctx, err)
		case late && behind:
			return refusal.New(refusal.Unavailable, "the %s projection has not reached position %s yet; try again", name, wanted)
		case late:
			return p.beingRebuilt()
		case lost:
			p.nudge.fire()
		default:
			p.hurry.fire()
		}
		if err := pause(ctx, p.timing.poll, changed.Done()); err != nil {
			return err
		}
	}
}

func (p *projection) beingRebuilt() error {
	return refusal.New(refusal.Unavailable, "the %s projection is being rebuilt; try again shortly", p.spec.Name)
}

func isLost(err error) bool {
	return errors.Is(err, errNoGeneration) || errors.Is(err, errDropped) || errors.Is(err, errOtherLog)
}

func (p *projection) tryRead(ctx context.Context, current *checkpoint, minSeq uint64, boardIDs []string, use func(store.Collection) error) error {
	live := current.Live
	if live == nil {
		return errNoGeneration
	}
	if err := p.trust(ctx, current); err != nil {
		return err
	}
	if live.Position.Seq < minSeq {
		return errBehind
	}
	if err := p.refuseParked(ctx, live, boardIDs); err != nil {
		return err
	}
	documents := p.Store.Collection(live.Collection)
	useErr := use(documents)
	intact, err := documents.Intact(ctx)
	if err == nil && !intact {
		return errDropped
	}
	return cmp.Or(useErr, err)
}

// trust matches the live generation with the log, unless that was done a moment ago. A log that
// loses its end uses those stream sequences again, and the holder of the lease may not know yet.
func (p *projection) trust(ctx context.Context, current *checkpoint) error {
	live, last := current.Live, p.trusted.Load()
	if last != nil && last.Live.ID == live.ID && live.LogID == p.Log.ID() && time.Since(last.at) < p.timing.fresh {
		return nil
	}
	askedAt := time.Now()
	if err := p.matchLog(ctx, live); err != nil {
		return err
	}
	p.trusted.Store(&glimpse{current, askedAt})
	return nil
}

// unavailable turns a failure of the store into a refusal, and leaves other errors as they are.
func unavailable(ctx context.Context, err error) error {
	if _, refused := errors.AsType[*refusal.Error](err); err == nil || refused || errors.Is(err, store.ErrBadQuery) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return refusal.New(refusal.Unavailable, "MongoDB is unavailable, so queries are too; writes and replay go on").WithCause(err)
}

// AwaitFirstGenerations returns once every projection can answer, the store fails, or ctx ends.
func (r *Runner) AwaitFirstGenerations(ctx context.Context) {
	for _, p := range r.projections {
		if p.watch(ctx, func(c *checkpoint) (bool, error) { return c.Live != nil, nil }) != nil {
			return
		}
	}
}
