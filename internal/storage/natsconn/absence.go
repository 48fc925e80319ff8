package natsconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// NATS answers "no such message" to any read that fails. The reads here return nil only if the
// stream's own counts agree that there is no such message. If the counts disagree, either NATS
// cannot read its files just now, or the message is damaged. Both give an unavailable refusal, and
// proven damage has a Damaged as its cause.

// AllSubjects is the filter for a whole stream. It spares NATS from matching each message.
const AllSubjects = ">"

// readAttempts allows for a write between a read and its count, and for a brief fault.
const readAttempts = 3

// reportsReadErrors is a NATS that is known to refuse a consumer if it cannot read the blocks to start it in.
const reportsReadErrors = "2.15.3"

// Damaged says that NATS can read the block that holds a message, but not the message.
type Damaged struct {
	// Sequence is zero if the damage is in the message's subject, since NATS then cannot find it.
	Sequence uint64
}

func (d *Damaged) Error() string {
	if d.Sequence == 0 {
		return "the message is damaged"
	}
	return fmt.Sprintf("the message at stream sequence %d is damaged", d.Sequence)
}

// IsDamaged reports whether a read failed because its message is damaged.
func IsDamaged(err error) bool { return errors.As(err, new(*Damaged)) }

func unreadable(stream, subject string, cause error) error {
	return refusal.New(
		refusal.Unavailable,
		"the store cannot read what it holds; try again, and have an operator look at NATS and its disk",
	).
		WithCause(
			fmt.Errorf("stream %s, subject %s: %w", stream, subject, cause),
		)
}

var errCounted = errors.New("NATS counts a message that it does not return")

// Last returns the newest message on a subject, or nil if there is none. The subject has no wildcards.
func (c *Conn) Last(ctx context.Context, stream, subject string) (*jetstream.RawStreamMsg, error) {
	cause := errCounted
	for attempt := range readAttempts {
		if attempt == readAttempts-1 {
			cause = c.diagnoseLast(ctx, stream, subject)
		}
		message, err := c.get(ctx, stream, messageRequest{LastBySubject: subject})
		if message != nil || err != nil {
			return message, err
		}
		info, err := c.Info(ctx, stream, subject)
		if err != nil || len(info.State.Subjects) == 0 {
			return nil, err
		}
	}
	return nil, unreadable(stream, subject, cause)
}

// diagnoseLast returns why the newest message on a subject may be unreadable. A read of the whole
// stream fails at a block that it cannot load, but passes over a damaged message.
func (c *Conn) diagnoseLast(ctx context.Context, stream, subject string) error {
	consumer, err := c.peek(ctx, stream, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPolicy, FilterSubject: subject})
	if err != nil {
		return errCounted
	}
	last := consumer.Delivered.Stream + 1
	next, err := c.nextOfAll(ctx, stream, last)
	switch {
	case err != nil:
		return errCounted
	case next == nil || next.Sequence > last:
		return &Damaged{Sequence: last}
	case next.Subject != subject && c.serverIsAtLeast(reportsReadErrors):
		// NATS has looked in the blocks that should hold the subject, and none does.
		return &Damaged{}
	}
	return errCounted
}

// Next returns the first message on a subject at or after a stream sequence, or nil if there is
// none. NATS passes over a damaged message if a sound one follows, and for AllSubjects so does this.
func (c *Conn) Next(ctx context.Context, stream, subject string, from uint64) (*jetstream.RawStreamMsg, error) {
	if subject == AllSubjects {
		return c.nextOfAll(ctx, stream, from)
	}
	for range readAttempts {
		message, err := c.get(ctx, stream, messageRequest{NextBySubject: subject, Sequence: from})
		if message != nil || err != nil {
			return message, err
		}
		last, err := c.Last(ctx, stream, subject)
		if damaged, ok := errors.AsType[*Damaged](err); ok && damaged.Sequence != 0 && damaged.Sequence < from {
			return nil, nil
		}
		if last == nil || last.Sequence < from {
			return nil, err
		}
	}
	return nil, unreadable(stream, subject, errCounted)
}

func (c *Conn) nextOfAll(ctx context.Context, stream string, from uint64) (*jetstream.RawStreamMsg, error) {
	damagedEnd := false
	for attempt := range readAttempts {
		if attempt == readAttempts-1 {
			damagedEnd = c.endsInDamage(ctx, stream, from)
		}
		message, err := c.get(ctx, stream, messageRequest{NextBySubject: AllSubjects, Sequence: from})
		if message != nil || err != nil {
			return message, err
		}
		info, err := c.Info(ctx, stream, "")
		if err != nil || info.State.Msgs == 0 || info.State.LastSeq < from {
			return nil, err
		}
		// The stream's last messages may have been purged.
		last, err := c.get(ctx, stream, messageRequest{LastBySubject: AllSubjects})
		if err != nil || last != nil && last.Sequence < from {
			return nil, err
		}
	}
	if damagedEnd {
		return nil, nil
	}
	return nil, unreadable(stream, AllSubjects, errCounted)
}

// endsInDamage reports whether all that is unreadable from a stream sequence on is one message,
// whose neighbour can be read. The two nearly always share a block, so that message is damaged.
func (c *Conn) endsInDamage(ctx context.Context, stream string, from uint64) bool {
	neighbour, err := c.lastReadableBefore(ctx, stream, from)
	if err != nil {
		return false
	}
	// With no neighbour there is no evidence, but the embedded server is known to have descriptors.
	if neighbour == 0 && c.embedded == nil {
		return false
	}
	consumer, err := c.peek(ctx, stream, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: neighbour + 1,
	})
	return err == nil && consumer.NumPending <= 1
}

// lastReadableBefore returns the sequence of the newest readable message before end, or zero.
func (c *Conn) lastReadableBefore(ctx context.Context, stream string, end uint64) (uint64, error) {
	// The answer is found, or lies after it and before end. The neighbour is the likeliest.
	var found uint64
	for probe := end - 1; found+1 < end; probe = found + (end-found)/2 {
		message, err := c.get(ctx, stream, messageRequest{NextBySubject: AllSubjects, Sequence: probe})
		switch {
		case err != nil:
			return 0, err
		case message == nil || message.Sequence >= end:
			end = probe
		default:
			found = message.Sequence
		}
	}
	return found, nil
}

// peek returns where a consumer would start and how much it would have to read, which NATS knows
// without reading the messages. Only one runs at a time, since in a cluster each takes a vote.
func (c *Conn) peek(ctx context.Context, stream string, config jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := Bound(ctx, Timeout)
	defer cancel()
	select {
	case c.peeking <- struct{}{}:
		defer func() { <-c.peeking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = jetstream.AckNonePolicy, true, 1, time.Second
	consumer, err := c.JetStream.CreateConsumer(ctx, stream, config)
	if err != nil {
		return nil, err
	}
	_ = c.JetStream.DeleteConsumer(ctx, stream, consumer.CachedInfo().Name) // One that is left behind expires.
	return consumer.CachedInfo(), nil
}
