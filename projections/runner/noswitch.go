package runner

import (
	"bytes"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/projections/store"
)

var errJobEnded = errors.New("the job has ended")

// comparison finds where the live generation differs from a new one, while both follow the log.
type comparison struct {
	attended
	live, fresh *generation
	tally       *boardlogv1.RebuildResponse
	report      func(*boardlogv1.RebuildResponse) error
}

// compareGenerations reports the differences, and then has the new generation dropped.
func (a attended) compareGenerations(ctx context.Context, ready *checkpoint, report func(*boardlogv1.RebuildResponse) error) error {
	c := comparison{attended: a, live: ready.Live, fresh: ready.Building, report: report, tally: &boardlogv1.RebuildResponse{
		Projection: a.spec.Name, Generation: ready.Building.ID, Events: uint64(ready.Building.Events),
		CommitsDone: ready.Building.Position.Seq, CommitsTotal: ready.Building.Position.Seq, DocumentsCompared: new(uint64),
	}}
	err := c.run(ctx)
	if c.tally.Cancelled = errors.Is(err, errJobEnded); err != nil && !c.tally.GetCancelled() {
		return err
	}
	if c.tally.Parked, _, err = a.listParked(ctx, c.fresh); err != nil {
		return unavailable(ctx, err)
	}
	if _, err := a.cancel(ctx, a.job.ID); err != nil {
		return err
	}
	c.tally.Done = true
	return report(c.tally)
}

func (c comparison) run(ctx context.Context) error {
	var suspects []pair
	reportedAt := time.Now()
	for both, err := range pairs(matching(ctx, c.Store.Collection(c.fresh.Collection)), matching(ctx, c.Store.Collection(c.live.Collection))) {
		if err != nil {
			return unavailable(ctx, err)
		}
		if *c.tally.DocumentsCompared++; !sameContent(both.want, both.found) {
			suspects = append(suspects, both)
		}
		if len(suspects) >= differencesPerReport || time.Since(reportedAt) >= time.Second {
			if err := c.confirm(ctx, suspects); err != nil {
				return err
			}
			suspects, reportedAt = nil, time.Now()
		}
	}
	return c.confirm(ctx, suspects)
}

// confirm reports the suspects that really differ. Two documents may differ only because one was
// read later. But if neither has changed once both generations have every commit that there was
// at the reading, then both are the outcome of the same events.
func (c comparison) confirm(ctx context.Context, suspects []pair) error {
	const looks = 3
	message := proto.CloneOf(c.tally)
	for look := 0; look == 0 || look < looks && len(suspects) > 0; look++ {
		if err := c.catchUp(ctx); err != nil {
			return err
		}
		again, err := c.readAgain(ctx, suspects)
		if err != nil {
			return unavailable(ctx, err)
		}
		var changed []pair
		for i, now := range again {
			if bytes.Equal(now.want, suspects[i].want) && bytes.Equal(now.found, suspects[i].found) {
				message.Differences = append(message.Differences, now.difference(c.spec.Name))
			} else if !sameContent(now.want, now.found) {
				changed = append(changed, now)
			}
		}
		suspects = changed
	}
	c.tally.DocumentsChanging += uint64(len(suspects))
	return c.report(message)
}

// catchUp waits for both generations to reach the present end of the log, and checks that they stand.
func (c comparison) catchUp(ctx context.Context) error {
	end, err := c.Log.ReadableEnd(ctx)
	if err != nil {
		return err
	}
	pulse := c.pulse()
	return c.watch(ctx, func(now *checkpoint) (bool, error) {
		switch {
		case now.Live == nil || now.Live.ID != c.live.ID:
			return false, c.liveWasLost()
		case now.Building == nil || now.Building.ID != c.fresh.ID:
			return false, errJobEnded
		}
		for _, g := range []*generation{c.live, c.fresh} {
			if intact, err := c.Store.Collection(g.Collection).Intact(ctx); !intact {
				return false, unavailable(ctx, err)
			}
		}
		c.hurry.fire()
		return min(now.Live.Position.Seq, now.Building.Position.Seq) >= end, pulse.check(now, time.Now())
	})
}

func (c comparison) readAgain(ctx context.Context, suspects []pair) ([]pair, error) {
	ids := make([]string, len(suspects))
	for i, suspect := range suspects {
		ids[i] = suspect.id
	}
	var sides [2]map[string]store.Document
	for i, g := range []*generation{c.fresh, c.live} {
		var err error
		if sides[i], err = withIDs(ctx, c.Store.Collection(g.Collection), ids); err != nil {
			return nil, err
		}
	}
	again := make([]pair, len(ids))
	for i, id := range ids {
		again[i] = pair{id, sides[0][id], sides[1][id]}
	}
	return again, nil
}
