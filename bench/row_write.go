package main

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"
)

const writeSpan = 3 * time.Second

// These figures are for reference. JetStream alone has no socket and no documents, and Connect alone does no work.
var (
	bareRate = measure{name: "jetstream-alone", unit: "publishes/s"}
	bareP50  = measure{"jetstream-alone", "ms", true}
	echoRate = measure{name: "connect-alone", unit: "calls/s"}
	echoP50  = measure{"connect-alone", "ms", true}
)

func writeOneBoard(ctx context.Context, s *stage) (contest, error) {
	w, err := newWriting(ctx, s, 1, callers)
	return contest{w.ourRate, w.baselineRate}, err
}

func writeManyBoards(ctx context.Context, s *stage) (contest, error) {
	w, err := newWriting(ctx, s, s.size(1000), firstCards)
	return contest{w.ourRate, w.baselineRate}, err
}

func writeLatency(ctx context.Context, s *stage) (contest, error) {
	w, err := newWriting(ctx, s, 1, callers)
	if err != nil {
		return contest{}, err
	}
	return contest{w.ours.latency, w.baselineLatency}, nil
}

// writing is the setup of a write benchmark: boardlog and the PostgreSQL peer with the same boards, a plain JetStream
// stream with one subject per board, and a Connect server that does nothing.
type writing struct {
	*stage
	ours, postgres *writers
	bare           *barePublisher
	echo           *process
}

func newWriting(ctx context.Context, s *stage, boards, cards int) (w *writing, err error) {
	w = &writing{stage: s}
	if w.ours, w.postgres, err = s.rivals(ctx, boards, cards); err != nil {
		return nil, err
	}
	payload, err := sampleEvent(ctx, w.ours.on, w.ours.boards[0])
	if err != nil {
		return nil, err
	}
	if w.echo, err = startPeer(ctx, echoPeer); err != nil {
		return nil, err
	}
	s.atEnd(w.echo.stop)
	w.bare, err = s.barePublisher(ctx, boards, payload)
	return w, err
}

// rivals starts boardlog and the PostgreSQL peer, makes the same boards on both, and tunes the peer for them.
func (s *stage) rivals(ctx context.Context, count, cards int) (ours, postgres *writers, err error) {
	peer, err := s.emptyPostgresPeer(ctx)
	if err != nil {
		return nil, nil, err
	}
	server, err := s.emptyServer(ctx)
	if err != nil {
		return nil, nil, err
	}
	boards := boardIDs(count)
	for _, on := range []backend{server, peer} {
		if err := createBoards(ctx, on, boards, cards); err != nil {
			return nil, nil, err
		}
		if err := on.settle(ctx); err != nil {
			return nil, nil, err
		}
	}
	ours, postgres = s.writers(server, boards, cards), s.writers(peer, boards, cards)
	return ours, postgres, peer.tunePool(ctx, postgres)
}

// sampleEvent returns the encoded event of a rename. The baselines use it as their payload.
func sampleEvent(ctx context.Context, ours backend, boardID string) ([]byte, error) {
	event, err := ours.user(0).rename(ctx, boardID, 0)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(event)
}

func (w *writing) ourRate(ctx context.Context) (figures, error) {
	return w.ours.rateAndCost(ctx, writeSpan)
}

func (w *writing) baselineRate(ctx context.Context) (figures, error) {
	rate, _, err := w.postgres.rate(ctx, writeSpan)
	if err != nil {
		return nil, err
	}
	if err := w.postgres.on.settle(ctx); err != nil {
		return nil, err
	}
	start := time.Now()
	stored, err := w.bare.publishFor(ctx, w.span(time.Second))
	if err != nil {
		return nil, err
	}
	published := perSecond(stored, time.Since(start))
	echoed, err := w.callRate(ctx, w.echo, callers, time.Second, func(on line, _ int) error { return w.callEcho(on) })
	return figures{writeRate: rate, bareRate: published, echoRate: echoed}, err
}

func (w *writing) callEcho(on line) error {
	_, err := on.rename(w.ours.on.user(0).Token, w.ours.boards[0], 0)
	return err
}

func (w *writing) baselineLatency(ctx context.Context) (figures, error) {
	measured, err := w.postgres.latency(ctx)
	if err != nil {
		return nil, err
	}
	published, err := w.latencyOf(func() error { return w.bare.publishOne(ctx) })
	if err != nil {
		return nil, err
	}
	echoed, err := w.callLatency(ctx, w.echo, w.callEcho)
	measured[bareP50], measured[echoP50] = published[writeP50], echoed[writeP50]
	return measured, err
}
