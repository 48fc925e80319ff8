package verify

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/render"
)

const (
	// Up to boardsAtOnce boards are checked at the same time, so that MongoDB's work and the replays overlap. Their
	// histories may hold bytesAtOnce together. A larger board is checked alone.
	boardsAtOnce, bytesAtOnce = 4, 8 << 20
	// A round takes up to roundBoards boards, and ends once their histories hold bytesAtOnce. Differences are
	// repaired and reported between rounds, in the order of the keys.
	roundBoards = 64
	// Commits after the generations' positions are replayed one at a time, which is slow. So positions older than
	// maxPositionAge are read again.
	maxPositionAge = 5 * time.Second
)

// histories checks boards and workspaces and, if asked to, repairs them.
func (v *verification) histories(ctx context.Context, keys []eventlog.Key) error {
	for len(keys) > 0 {
		count := 0
		for bytes := int64(0); count < min(len(keys), roundBoards) && bytes < bytesAtOnce; count++ {
			bytes += v.source.bytes(keys[count])
		}
		if err := v.round(ctx, keys[:count]); err != nil {
			return err
		}
		keys = keys[count:]
	}
	return nil
}

func (v *verification) round(ctx context.Context, keys []eventlog.Key) error {
	if time.Since(v.livesAt) > maxPositionAge {
		if err := v.catchUp(ctx); err != nil {
			return err
		}
	}
	all, failed := v.attemptAll(ctx, keys)
	for i, found := range all {
		if found == nil && failed != nil {
			continue
		}
		if err := v.settle(ctx, keys[i], found); err != nil {
			return err
		}
	}
	return failed
}

// attemptAll calls attempt for each key, and stops at the first error. It also returns the findings up to then.
func (v *verification) attemptAll(ctx context.Context, keys []eventlog.Key) ([]*findings, error) {
	all, memory := make([]*findings, len(keys)), semaphore.NewWeighted(bytesAtOnce)
	var checks errgroup.Group
	starting, stop := context.WithCancel(ctx)
	defer stop()
	for i, key := range keys {
		share := min(max(v.source.bytes(key), bytesAtOnce/boardsAtOnce), bytesAtOnce)
		if memory.Acquire(starting, share) != nil {
			break
		}
		checks.Go(func() error {
			defer memory.Release(share)
			err := fault.Catch(func() (err error) {
				all[i], err = v.attempt(ctx, key)
				return err
			})
			if err != nil {
				stop()
			}
			return err
		})
	}
	if err := checks.Wait(); err != nil {
		return all, err
	}
	return all, ctx.Err()
}

// settle repairs and reports what was found in one history. If found is nil, it first checks the history again.
func (v *verification) settle(ctx context.Context, key eventlog.Key, found *findings) (err error) {
	if found == nil {
		if found, err = v.checkAgain(ctx, key); err != nil {
			return err
		}
	}
	if v.repair && len(found.differences) > 0 {
		if err := v.repairHistory(ctx, found); err != nil {
			return err
		}
	}
	v.anyBroken = v.anyBroken || found.broken
	if found.files.Len() > 0 && !found.broken {
		v.files[key.BoardID()] = new(found.files)
	}
	v.totals.HistoriesDone++
	v.totals.Events += found.events
	v.totals.Snapshots += found.snapshots
	v.totals.Documents += found.documents
	return v.send(found.differences)
}

// checkAgain compares one history with the generations that are live now, until an attempt is valid.
func (v *verification) checkAgain(ctx context.Context, key eventlog.Key) (*findings, error) {
	const attempts = 4
	for range attempts {
		if err := v.catchUp(ctx); err != nil {
			return nil, err
		}
		if found, err := v.attempt(ctx, key); found != nil || err != nil {
			return found, err
		}
	}
	return nil, refusal.New(refusal.Unavailable,
		"the projections kept being replaced while %s was checked; try again", key)
}

// attempt compares one history. It returns nil if the board was purged or a generation was replaced meanwhile.
func (v *verification) attempt(ctx context.Context, key eventlog.Key) (*findings, error) {
	history := v.source.history(v.target.Log, key)
	check := &boardCheck{
		target: v.target, lives: v.lives, history: history, replay: render.NewReplayOf(history),
		findings: findings{key: key},
	}
	valid, err := check.run(ctx)
	if err != nil {
		return nil, prefixed(key.String()+" could not be checked", failure.Unavailable(ctx, err))
	}
	if !valid {
		return nil, nil
	}
	return new(check.findings), nil
}
