package compare

import (
	"bytes"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/scan"
	"github.com/boardlog/boardlog/projections/store"
)

// maxRereads bounds how often a pair that keeps changing is read again.
const maxRereads = 3

// Generations compares a projection's live generation with a new one, while both follow the log.
type Generations struct {
	Projection string
	// Fresh is the new generation. The comparison assumes that it is correct.
	Live, Fresh store.Collection
	// CatchUp waits until both generations have every commit that is in the log when it is called.
	CatchUp func(context.Context) error
	// Totals is updated as the comparison goes. Each report is a copy of it, with some differences.
	Totals *boardlogv1.RebuildResponse
	Report func(*boardlogv1.RebuildResponse) error
}

// Run reports the differences. A document that keeps changing cannot be compared, so it is counted but not reported
// as a difference.
func (g Generations) Run(ctx context.Context) error {
	g.Totals.DocumentsCompared = new(uint64)
	var suspects []Pair
	reportedAt := time.Now()
	for pair, err := range Pairs(scan.Matching(ctx, g.Fresh), scan.Matching(ctx, g.Live)) {
		if err != nil {
			return failure.Unavailable(ctx, err)
		}
		*g.Totals.DocumentsCompared++
		if !pair.Same() {
			suspects = append(suspects, pair)
		}
		if len(suspects) >= MaxPerReport || time.Since(reportedAt) >= time.Second {
			if err := g.confirm(ctx, suspects); err != nil {
				return err
			}
			suspects, reportedAt = nil, time.Now()
		}
	}
	return g.confirm(ctx, suspects)
}

// confirm reports the suspects that really differ. Two documents may differ only because one
// generation was behind, so they are read again after both have caught up. If neither document has
// changed by then, both were made from the same events, and the difference is real.
func (g Generations) confirm(ctx context.Context, suspects []Pair) error {
	message := proto.CloneOf(g.Totals)
	for range maxRereads {
		if err := g.CatchUp(ctx); err != nil {
			return err
		}
		again, err := g.readAgain(ctx, suspects)
		if err != nil {
			return failure.Unavailable(ctx, err)
		}
		var changed []Pair
		for i, now := range again {
			if bytes.Equal(now.Want, suspects[i].Want) && bytes.Equal(now.Found, suspects[i].Found) {
				message.Differences = append(message.Differences, now.Difference(g.Projection))
			} else if !now.Same() {
				changed = append(changed, now)
			}
		}
		suspects = changed
		if len(suspects) == 0 {
			break
		}
	}
	g.Totals.DocumentsChanging += uint64(len(suspects))
	return g.Report(message)
}

func (g Generations) readAgain(ctx context.Context, suspects []Pair) ([]Pair, error) {
	ids := make([]string, len(suspects))
	for i, suspect := range suspects {
		ids[i] = suspect.ID
	}
	fresh, err := scan.ByID(ctx, g.Fresh, ids)
	if err != nil {
		return nil, err
	}
	live, err := scan.ByID(ctx, g.Live, ids)
	if err != nil {
		return nil, err
	}
	again := make([]Pair, len(ids))
	for i, id := range ids {
		again[i] = Pair{ID: id, Want: fresh[id], Found: live[id]}
	}
	return again, nil
}
