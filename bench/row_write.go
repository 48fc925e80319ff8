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
	// The same calls to a server that does nothing with them, which no server on Connect can beat.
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

// writing is a server with some boards, and a bare stream with as many subjects.
type writing struct {
	*stage
	ours   *server
	boards []string
	cards  int
	// written follows the seqs that each board's answers have given.
	written []sequence
	bare    *barePublisher
	echo    *user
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
	peer, err := startPeer(ctx, echoPeer)
	if err != nil {
		return nil, err
	}
	s.atEnd(peer.stop)
	w.echo = &user{}
	if w.echo.api, err = (&server{process: peer}).dial(w.ours.user(0).Token); err != nil {
		return nil, err
	}
	w.bare, err = s.barePublisher(ctx, boards, payload)
	return w, err
}

// sampleEvent returns the bytes of a rename's event, which is what the baselines carry.
func sampleEvent(ctx context.Context, ours *server, boardID string) ([]byte, error) {
	event, err := ours.user(0).rename(ctx, boardID, 0)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(event)
}

// receipt is where an answer put a write.
type receipt struct {
	board int
	seq   uint64
}

func (w *writing) ourRate(ctx context.Context) (figures, error) {
	before, err := w.ours.usage(ctx)
	if err != nil {
		return nil, err
	}
	receipts, writes := make([][]receipt, callers), 0
	took, err := w.timed(ctx, w.ours.process, func() (err error) {
		writes, err = repeatFor(ctx, w.span(5*time.Second), callers, func(ctx context.Context, caller int) error {
			board := rand.N(len(w.boards))
			event, err := w.ours.user(caller).rename(ctx, w.boards[board], rand.N(w.cards))
			receipts[caller] = append(receipts[caller], receipt{board, event.GetSeq()})
			return err
		})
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
	return figures{
		writeRate: perSecond(writes, took), projectorsLag: time.Since(ended).Seconds(),
		writeCPU: (after.cpuSeconds - before.cpuSeconds) * 1e6 / float64(writes),
	}, w.check(slices.Concat(receipts...))
}

// check fails unless the answers gave each of a board's next seqs exactly once.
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
	rate, start := perSecond(stored, time.Since(start)), time.Now()
	calls, err := repeatFor(ctx, w.span(time.Second), callers, w.callEcho)
	return figures{writeRate: rate, echoRate: perSecond(calls, time.Since(start))}, err
}

func (w *writing) callEcho(ctx context.Context, n int) error {
	_, err := w.echo.rename(ctx, w.boards[0], n)
	return err
}

func (w *writing) ourLatency(ctx context.Context) (measured figures, err error) {
	_, err = w.timed(ctx, w.ours.process, func() (err error) {
		measured, err = w.latency(func(n int) error {
			event, err := w.ours.user(0).rename(ctx, w.boards[0], n%w.cards)
			if err != nil {
				return err
			}
			return w.written[0].accept(event.GetSeq())
		})
		return err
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
	echoed, err := w.latency(func(n int) error { return w.callEcho(ctx, n) })
	measured[echoP50] = echoed[writeP50]
	return measured, err
}

func (w *writing) latency(write func(n int) error) (figures, error) {
	times, err := timeEach(w.size(2000), write)
	if err != nil {
		return nil, err
	}
	return figures{writeP50: percentile(times, 0.5), writeP99: percentile(times, 0.99)}, nil
}
