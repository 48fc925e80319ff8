package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

var (
	writeRate     = measure{name: "rate", unit: "commands/s"}
	writeCPU      = measure{"cpu", "µs/command", true}
	projectorsLag = measure{"projected", "s later", true}
	writeP50      = measure{"write", "ms", true}
	writeP99      = measure{"write-p99", "ms", true}
)

// writers renames random cards on random boards of a backend, and checks the answers. Both sides of a row run it.
type writers struct {
	*stage
	on     backend
	boards []string
	cards  int
	// written holds each board's last seq, or 0 until the board's first write.
	written []sequence
}

func (s *stage) writers(on backend, boards []string, cards int) *writers {
	return &writers{s, on, boards, cards, make([]sequence, len(boards))}
}

// receipt describes one acknowledged write.
type receipt struct {
	board, card int
	seq         uint64
}

func (w *writers) write(on line, caller int) (receipt, error) {
	board, card := rand.N(len(w.boards)), rand.N(w.cards)
	event, err := on.rename(w.on.user(caller).Token, w.boards[board], card)
	return receipt{board, card, event.GetSeq()}, err
}

// check returns an error unless each board's seqs in receipts continue its sequence, with no gap and no duplicate.
func (w *writers) check(receipts []receipt) error {
	slices.SortFunc(receipts, func(a, b receipt) int { return cmp.Compare(a.seq, b.seq) })
	for _, r := range receipts {
		written := &w.written[r.board]
		if written.last == 0 && r.seq > setupEvents {
			written.last = r.seq - 1
		}
		if err := written.accept(r.seq); err != nil {
			return fmt.Errorf("board %s: %w", w.boards[r.board], err)
		}
	}
	return nil
}

// rate writes as fast as the callers can for some time. It returns the writes a second, and their number.
func (w *writers) rate(ctx context.Context, span time.Duration) (rate float64, count int, err error) {
	receipts := make([][]receipt, callers)
	rate, err = w.callRate(ctx, w.on.host(), callers, span, func(on line, caller int) error {
		r, err := w.write(on, caller)
		receipts[caller] = append(receipts[caller], r)
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	all := slices.Concat(receipts...)
	return rate, len(all), w.check(all)
}

// rateAndCost is rate for boardlog. It also measures the server's CPU time, and how long the projectors then take.
func (w *writers) rateAndCost(ctx context.Context, span time.Duration) (figures, error) {
	before, err := w.on.host().usage(ctx)
	if err != nil {
		return nil, err
	}
	rate, count, err := w.rate(ctx, span)
	if err != nil {
		return nil, err
	}
	ended := time.Now()
	if err := w.on.settle(ctx); err != nil {
		return nil, err
	}
	after, err := w.on.host().usage(ctx)
	return figures{
		writeRate: rate, projectorsLag: time.Since(ended).Seconds(),
		writeCPU: (after.cpuSeconds - before.cpuSeconds) * 1e6 / float64(count),
	}, err
}

// latency times the writes of one caller.
func (w *writers) latency(ctx context.Context) (figures, error) {
	var receipts []receipt
	measured, err := w.callLatency(ctx, w.on.host(), func(on line) error {
		r, err := w.write(on, 0)
		receipts = append(receipts, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := w.check(receipts); err != nil {
		return nil, err
	}
	return measured, w.on.settle(ctx)
}

func (s *stage) callLatency(ctx context.Context, to *process, call func(on line) error) (measured figures, err error) {
	err = onLines(ctx, to, 1, func(lines []line) error {
		_, err := s.timed(ctx, to, func() (err error) {
			measured, err = s.latencyOf(func() error { return call(lines[0]) })
			return err
		})
		return err
	})
	return measured, err
}

func (s *stage) latencyOf(write func() error) (figures, error) {
	times, err := timeEach(s.size(2000), func(int) error { return write() })
	if err != nil {
		return nil, err
	}
	return figures{writeP50: percentile(times, 0.5), writeP99: percentile(times, 0.99)}, nil
}
