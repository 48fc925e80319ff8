package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

var (
	eventCount    = measure{name: "events", unit: "events"}
	documentCount = measure{name: "compared", unit: "documents"}
)

func verify(ctx context.Context, s *stage) (contest, error) {
	large := s.largeInstall()
	ours, err := s.serverAfter(ctx, large)
	events := len(large.boards) * large.events
	return contest{
		ours:     func(ctx context.Context) (figures, error) { return s.verifyAll(ctx, ours, events) },
		baseline: func(ctx context.Context) (figures, error) { return scanLog(ctx, ours, events) },
	}, err
}

// verifyAll times a check of the whole install. It restarts the server first, so that no board is cached.
func (s *stage) verifyAll(ctx context.Context, ours *server, leastEvents int) (figures, error) {
	if err := ours.restart(ctx); err != nil {
		return nil, err
	}
	var last *boardlogv1.VerifyResponse
	took, err := s.timed(ctx, ours.process, func() error {
		progress, err := ours.operator.Admin.Verify(ctx, &boardlogv1.VerifyRequest{})
		if err != nil {
			return err
		}
		last, err = finalReport(progress)
		return err
	})
	if err != nil {
		return nil, err
	}
	events, documents := int(last.GetEvents()), float64(last.GetDocuments())
	if events < leastEvents || documents == 0 || last.GetFound() > 0 {
		return nil, fmt.Errorf("the check of at least %d events ended with %v", leastEvents, last)
	}
	measured := figures{eventRate: perSecond(events, took), eventCount: float64(events), documentCount: documents}
	return measured, ours.notePeakResident(measured)
}

// scanLog stops the server, and times one read of its whole log. It decodes only enough to count the events.
func scanLog(ctx context.Context, ours *server, leastEvents int) (figures, error) {
	ours.stop()
	conn, err := openJetStream(ours.logDir())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stream, err := conn.JetStream.Stream(ctx, logStream)
	if err != nil {
		return nil, err
	}
	left, events, start := stream.CachedInfo().State.Msgs, 0, time.Now()
	count := func(uint64) error {
		events++
		return nil
	}
	if err := consumeLog(ctx, conn.JetStream, nil, func(message jetstream.Msg) (bool, error) {
		left--
		return left == 0, seqsInCommit.each(message.Data(), count)
	}); err != nil {
		return nil, err
	}
	if events < leastEvents {
		return nil, fmt.Errorf("the scan found %d of at least %d events", events, leastEvents)
	}
	return figures{eventRate: perSecond(events, time.Since(start)), eventCount: float64(events)}, nil
}
