package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
)

var (
	writeRate     = measure{name: "rate", unit: "commands/s"}
	writeCPU      = measure{"cpu", "µs/command", true}
	projectorsLag = measure{"projected", "s later", true}
	writeP50      = measure{"write", "ms", true}
	writeP99      = measure{"write-p99", "ms", true}
	// These measure the same calls against a server that does no work. No server that uses Connect can be faster.
	echoRate = measure{name: "connect-alone", unit: "calls/s"}
	echoP50  = measure{"connect-alone", "ms", true}
)

func writeOneBoard(ctx context.Context, s *stage) (contest, error) {
	w, err := newWriting(ctx, s, 1, callers)
	return contest{w.ourRate, w.bareRate}, err
}

func writeManyBoards(ctx context.Context, s *stage) (contest, error) {
	w, err := newWriting(ctx, s, s.size(1000), firstCards)
	return contest{w.ourRate, w.bareRate}, err
}

func writeLatency(ctx context.Context, s *stage) (contest, error) {
	w, err := newWriting(ctx, s, 1, callers)
	return contest{w.ourLatency, w.bareLatency}, err
}

// writing is the setup of a write benchmark: a server with some boards, and a plain JetStream stream with one
// subject per board.
type writing struct {
	*stage
	ours   *server
	boards []string
	cards  int
	// written tracks, for each board, the last seq returned by a write.
	written []sequence
	bare    *barePublisher
	echo    *process
}

func newWriting(ctx context.Context, s *stage, boards, cards int) (w *writing, err error) {
	w = &writing{stage: s, cards: cards, written: make([]sequence, boards)}
	if w.ours, err = s.emptyServer(ctx); err != nil {
		return nil, err
	}
	if w.boards, err = w.ours.addBoards(ctx, boards, cards); err != nil {
		return nil, err
	}
	payload, err := sampleEvent(ctx, w.ours, w.boards[0])
	if err != nil {
		return nil, err
	}
	for n, boardID := range w.boards {
		head, err := w.ours.head(ctx, boardID)
		if err != nil {
			return nil, err
		}
		w.written[n].last = head.Seq
	}
	if w.echo, err = startPeer(ctx, echoPeer); err != nil {
		return nil, err
	}
	s.atEnd(w.echo.stop)
	w.bare, err = s.barePublisher(ctx, boards, payload)
	return w, err
}

// sampleEvent returns the encoded event of a rename. The baselines use it as their payload.
func sampleEvent(ctx context.Context, ours *server, boardID string) ([]byte, error) {
	event, err := ours.user(0).rename(ctx, boardID, 0)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(event)
}

// receipt is the board and the seq of one acknowledged write.
type receipt struct {
	board int
	seq   uint64
}

func (w *writing) ourRate(ctx context.Context) (figures, error) {
	before, err := w.ours.usage(ctx)
	if err != nil {
		return nil, err
	}
	receipts := make([][]receipt, callers)
	rate, err := w.callRate(ctx, w.ours.process, callers, 5*time.Second, func(on line, caller int) error {
		board := rand.N(len(w.boards))
		event, err := on.rename(w.ours.user(caller).Token, w.boards[board], rand.N(w.cards))
		receipts[caller] = append(receipts[caller], receipt{board, event.GetSeq()})
		return err
	})
	if err != nil {
		return nil, err
	}
	ended := time.Now()
	if err := w.ours.settle(ctx); err != nil {
		return nil, err
	}
	after, err := w.ours.usage(ctx)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(receipts...)
	return figures{
		writeRate: rate, projectorsLag: time.Since(ended).Seconds(),
		writeCPU: (after.cpuSeconds - before.cpuSeconds) * 1e6 / float64(len(all)),
	}, w.check(all)
}

// check returns an error unless each board's seqs in receipts continue its sequence, with no gap and no duplicate.
func (w *writing) check(receipts []receipt) error {
	slices.SortFunc(receipts, func(a, b receipt) int { return int(a.seq) - int(b.seq) })
	for _, r := range receipts {
		if err := w.written[r.board].accept(r.seq); err != nil {
			return fmt.Errorf("board %s: %w", w.boards[r.board], err)
		}
	}
	return nil
}

func (w *writing) bareRate(ctx context.Context) (figures, error) {
	start := time.Now()
	stored, err := w.bare.publishFor(ctx, w.span(5*time.Second))
	if err != nil {
		return nil, err
	}
	rate := perSecond(stored, time.Since(start))
	echoed, err := w.callRate(ctx, w.echo, callers, time.Second, w.callEcho)
	return figures{writeRate: rate, echoRate: echoed}, err
}

func (w *writing) callEcho(on line, n int) error {
	_, err := on.rename(w.ours.user(0).Token, w.boards[0], n)
	return err
}

func (w *writing) ourLatency(ctx context.Context) (figures, error) {
	measured, err := w.callLatency(ctx, w.ours.process, func(on line, n int) error {
		event, err := on.rename(w.ours.user(0).Token, w.boards[0], n%w.cards)
		if err != nil {
			return err
		}
		return w.written[0].accept(event.GetSeq())
	})
	if err != nil {
		return nil, err
	}
	return measured, w.ours.settle(ctx)
}

func (w *writing) bareLatency(ctx context.Context) (figures, error) {
	measured, err := w.latency(func(int) error { return w.bare.publishOne(ctx) })
	if err != nil {
		return nil, err
	}
	echoed, err := w.callLatency(ctx, w.echo, w.callEcho)
	measured[echoP50] = echoed[writeP50]
	return measured, err
}

func (w *writing) callLatency(ctx context.Context, to *process, call func(on line, n int) error) (measured figures, err error) {
	err = onLines(ctx, to, 1, func(lines []line) error {
		_, err := w.timed(ctx, to, func() (err error) {
			measured, err = w.latency(func(n int) error { return call(lines[0], n) })
			return err
		})
		return err
	})
	return measured, err
}

func (w *writing) latency(write func(n int) error) (figures, error) {
	times, err := timeEach(w.size(2000), write)
	if err != nil {
		return nil, err
	}
	return figures{writeP50: percentile(times, 0.5), writeP99: percentile(times, 0.99)}, nil
}
