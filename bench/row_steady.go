package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	holdSpan = time.Minute
	// allowedLag is counted from when a write was due, so it includes any time that the write itself had to wait.
	allowedLag       = time.Second
	samplesPerSecond = 20
)

var (
	flatOutRate = measure{name: "flat-out", unit: "commands/s"}
	failedRate  = measure{name: "failed-at", unit: "commands/s"}
	lateShare   = measure{"late", "%", true}
)

func steady(ctx context.Context, s *stage) (contest, error) {
	ours, postgres, err := s.rivals(ctx, s.size(1000), firstCards)
	if err != nil {
		return contest{}, err
	}
	return contest{ours.steadyRate, postgres.steadyRate}, nil
}

// steadyRate finds the highest rate that the backend holds with current queries. It starts at the rate of writing
// flat out, and lowers it after each failure. A rate that is much too high fails within seconds. The result is
// zero if every rate fails.
func (w *writers) steadyRate(ctx context.Context) (figures, error) {
	const lowestRate = 100
	rate, _, err := w.rate(ctx, 3*time.Second)
	if err != nil {
		return nil, err
	}
	measured := figures{flatOutRate: rate}
	for start := time.Now(); rate >= lowestRate; {
		if err := w.on.settle(ctx); err != nil {
			return nil, err
		}
		h := w.newHold(rate)
		if _, err := w.timed(ctx, w.on.host(), func() error { return h.run(ctx) }); err != nil {
			return nil, err
		}
		if !h.failed() {
			measured[writeRate], measured[lateShare] = rate, 100*float64(h.late.Load())/float64(h.samples)
			return measured, w.on.settle(ctx)
		}
		took := h.failedAt.Sub(h.start)
		log.Printf("%s, %.0f writes a second failed after %.1f s; late: %v", w.row, rate, took.Seconds(), h.causes)
		measured[failedRate] = rate
		rate = lowerRate(rate, took, time.Since(start))
	}
	return measured, w.on.settle(ctx)
}

// lowerRate returns the rate to try after one that failed. If the lag grew to allowedLag in a time T, the backend did
// about 1 - allowedLag/T of the work. The step is a tenth at least, or a fifth once the search has taken long.
func lowerRate(rate float64, failedAfter, searched time.Duration) float64 {
	most := 0.9
	if searched > 2*holdSpan {
		most = 0.8
	}
	return rate * min(max(1-allowedLag.Seconds()/failedAfter.Seconds(), 0.75), most)
}

// hold is one attempt to keep up a rate. It fails, and ends early, once over 1% of its sampled writes are late.
type hold struct {
	*writers
	start    time.Time
	interval time.Duration
	// Of the count writes, one in every is a sample.
	count, every, samples int
	late                  atomic.Int64

	mu sync.Mutex
	// causes counts the late samples by what was late.
	causes   map[string]int
	failedAt time.Time
}

func (w *writers) newHold(rate float64) *hold {
	count, every := max(int(rate*w.span(holdSpan).Seconds()), 1), max(int(rate/samplesPerSecond), 1)
	return &hold{
		writers: w, interval: time.Duration(float64(time.Second) / rate),
		count: count, every: every, samples: (count + every - 1) / every, causes: map[string]int{},
	}
}

func (h *hold) failed() bool { return int(h.late.Load())*100 > h.samples }

func (h *hold) noteLate(causes ...string) {
	if len(causes) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.late.Add(1)
	if h.failed() && h.failedAt.IsZero() {
		h.failedAt = time.Now()
	}
	for _, cause := range causes {
		h.causes[cause]++
	}
}

func (h *hold) run(ctx context.Context) error {
	receipts := make([][]receipt, callers)
	checks, checking := errgroup.WithContext(ctx)
	err := onLines(ctx, h.on.host(), callers, func(lines []line) error {
		h.start = time.Now()
		return shareJobs(checking, callers, h.count, func(ctx context.Context, caller, n int) error {
			if h.failed() {
				return nil
			}
			due := h.start.Add(time.Duration(n) * h.interval)
			if err := sleep(ctx, time.Until(due)); err != nil {
				return err
			}
			r, err := h.write(lines[caller], caller)
			if err != nil {
				return err
			}
			receipts[caller] = append(receipts[caller], r)
			if n%h.every == 0 {
				checks.Go(func() error { return h.sample(checking, r, due.Add(allowedLag)) })
			}
			return nil
		})
	})
	if err := errors.Join(err, checks.Wait()); err != nil {
		return err
	}
	return h.check(slices.Concat(receipts...))
}

// sample counts a write as late unless it was answered by the deadline, and queries that are sent then include it.
// Queries that themselves take longer than allowedLag count as late too.
func (h *hold) sample(ctx context.Context, r receipt, deadline time.Time) error {
	if time.Now().After(deadline) {
		h.noteLate("write")
		return nil
	}
	if err := sleep(ctx, time.Until(deadline)); err != nil {
		return err
	}
	causes, err := h.on.user(r.board).staleQueries(ctx, h.boards[r.board], r)
	if time.Since(deadline) > allowedLag {
		causes = append(causes, "answer")
	}
	h.noteLate(causes...)
	return err
}

// staleQueries returns which of the card, the board's activity and its counts lack a rename. The queries have no
// minPosition, so they neither wait for the projectors nor hurry them.
func (u *user) staleQueries(ctx context.Context, boardID string, r receipt) (stale []string, err error) {
	var cardSeq, activitySeq, renames uint64
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		answer, err := u.api.Query.GetCard(ctx, &boardlogv1.GetCardRequest{BoardId: boardID, CardId: cardID(r.card)})
		cardSeq = answer.GetCard().GetSeq()
		return err
	})
	group.Go(func() error {
		answer, err := u.api.Query.ListActivity(ctx, &boardlogv1.ListActivityRequest{BoardId: boardID, PageSize: 1})
		for _, newest := range answer.GetActivities() {
			activitySeq = newest.GetEvent().GetSeq()
		}
		return err
	})
	group.Go(func() error {
		request := &boardlogv1.CountEventsRequest{BoardId: boardID, Type: api.EventCardUpdated}
		answer, err := u.api.Query.CountEvents(ctx, request)
		renames = answer.GetTotal()
		return err
	})
	err = group.Wait()
	seen := map[string]uint64{"card": cardSeq, "activity": activitySeq, "counts": setupEvents + renames}
	for query, seq := range seen {
		if seq < r.seq {
			stale = append(stale, query)
		}
	}
	return stale, err
}
