package natsconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// NATS answers "no such message" to any read that fails. So the reads in this file return nil only if the
// stream's message counts confirm that the message does not exist. If the counts show that it exists, either
// NATS cannot read its files at the moment, or the message is damaged. Both cases return an Unavailable
// refusal. If damage is proven, the cause of the refusal is a *Damaged.

// AllSubjects is the filter for a whole stream. With this filter, NATS need not match each message's subject.
const AllSubjects = ">"

// readAttempts is how many times a read is tried. A retry helps after a brief fault, or if a message was
// written between the read and the check of the counts.
const readAttempts = 3

// reportsReadErrors is a NATS version that is known to refuse to create a consumer if it cannot read the blocks
// in which the consumer would start.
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

// Last returns the newest message on a subject, or nil if there is none. The subject must have no wildcards.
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

// diagnoseLast returns the likely reason why the newest message on a subject is unreadable. It tells the
// reasons apart by reading without a subject filter: such a read fails at a block that cannot be loaded, but
// skips a damaged message.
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
		// NATS has read the blocks that should hold the subject without finding it, so the subject is damaged.
		return &Damaged{}
	}
	return errCounted
}

// Next returns the first message on a subject at or after a stream sequence, or nil if there is none. NATS
// skips a damaged message if an intact one follows. With AllSubjects, Next also skips a damaged message at the
// end of the stream.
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

// endsInDamage reports whether the unreadable end of a stream is just one message, and the message before it is
// readable. Two adjacent messages nearly always share a block. So the block can be loaded, and the last message
// must be damaged.
func (c *Conn) endsInDamage(ctx context.Context, stream string, from uint64) bool {
	neighbour, err := c.lastReadableBefore(ctx, stream, from)
	if err != nil {
		return false
	}
	// Without a readable neighbour, an external server may just have run out of file descriptors. The embedded
	// server is known to have enough.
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
	// Binary search: the answer is at least found and less than end. end-1 is the most likely, so it is tried first.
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

// peek returns where a consumer would start and how many messages it would read. NATS knows both without
// reading the messages. Only one peek runs at a time, because in a cluster, creating a consumer needs a Raft
// round.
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
	// The error is ignored, because an unused consumer expires.
	_ = c.JetStream.DeleteConsumer(ctx, stream, consumer.CachedInfo().Name)
	return consumer.CachedInfo(), nil
}
