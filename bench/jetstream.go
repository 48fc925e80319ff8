package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// openJetStream embeds NATS exactly as boardlog does: the same version, a flush after every write, and an
// in-process connection.
func openJetStream(dir string) (*natsconn.Conn, error) {
	return natsconn.Open(natsconn.Config{Dir: dir, Logger: slog.Default()})
}

// consumeLog reads boardlog's log with an ordered consumer that pulls large batches, until visit is done or fails.
// With no subjects, it reads all of them.
func consumeLog(
	ctx context.Context,
	js jetstream.JetStream,
	subjects []string,
	visit func(jetstream.Msg) (done bool, err error),
) error {
	consumer, err := js.OrderedConsumer(ctx, logStream, jetstream.OrderedConsumerConfig{FilterSubjects: subjects})
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	consuming, err := consumer.Consume(func(message jetstream.Msg) {
		if done, err := visit(message); err != nil || done {
			select {
			case ended <- err:
			default:
			}
		}
	}, jetstream.PullMaxMessages(5000))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// barePublisher writes directly to JetStream, one message per event, using its subjects in turn. Each append is
// conditional on the subject's last sequence. The publisher is the stream's only writer, so it knows each
// expected sequence in advance, and can send the next message without waiting for an acknowledgement.
type barePublisher struct {
	stream   jetstream.JetStream
	subjects []string
	payload  []byte
	sent     uint64
	stored   sequence
}

func (s *stage) barePublisher(ctx context.Context, subjects int, payload []byte) (*barePublisher, error) {
	dir, err := s.scratchDir()
	if err != nil {
		return nil, err
	}
	conn, err := openJetStream(dir)
	if err != nil {
		return nil, err
	}
	s.atEnd(conn.Close)
	p := &barePublisher{stream: conn.JetStream, payload: payload}
	for n := range subjects {
		p.subjects = append(p.subjects, fmt.Sprint("bare.", n))
	}
	_, err = conn.EnsureStream(ctx, jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare.*"}, Storage: jetstream.FileStorage}, natsconn.Use{})
	return p, err
}

func (p *barePublisher) next() (subject string, guard jetstream.PublishOpt) {
	round := uint64(len(p.subjects))
	p.sent++
	return p.subjects[p.sent%round], jetstream.WithExpectLastSequencePerSubject(p.sent - min(p.sent, round))
}

func (p *barePublisher) publishOne(ctx context.Context) error {
	subject, guard := p.next()
	ack, err := p.stream.Publish(ctx, subject, p.payload, guard)
	if err != nil {
		return err
	}
	return p.stored.accept(ack.Sequence)
}

// publishFor publishes for the given time, and returns how many messages were stored. It keeps as many messages
// in flight as the boardlog side has callers.
func (p *barePublisher) publishFor(ctx context.Context, span time.Duration) (int, error) {
	before, underWay := p.stored.last, make(chan jetstream.PubAckFuture, callers)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(underWay)
		for deadline := time.Now().Add(span); time.Now().Before(deadline); {
			subject, guard := p.next()
			future, err := p.stream.PublishAsync(subject, p.payload, guard)
			if err != nil {
				return err
			}
			select {
			case underWay <- future:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	group.Go(func() error {
		for future := range underWay {
			if err := p.await(ctx, future); err != nil {
				return err
			}
		}
		return nil
	})
	err := group.Wait()
	return int(p.stored.last - before), err
}

func (p *barePublisher) await(ctx context.Context, future jetstream.PubAckFuture) error {
	select {
	case ack := <-future.Ok():
		return p.stored.accept(ack.Sequence)
	case err := <-future.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
