package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// MaxBatch is the most commits that one call to Append accepts.
const MaxBatch = 1000

// ErrAppendUnconfirmed means that an append had a conflict, or that its outcome is unknown. In both cases, the
// caller should read the new commits from the log, and then decide the request again.
var ErrAppendUnconfirmed = errors.New("the append was not confirmed")

// Append stores commits, all or none, and returns once they are flushed. It sets their StreamSeq. It fails if
// any of the boards has changed since the commit on which its new commits are based.
func (l *Log) Append(ctx context.Context, commits ...*Commit) error {
	messages := make([]*nats.Msg, len(commits))
	checked := make(map[Key]bool, 2)
	size := 0
	for i, commit := range commits {
		messages[i] = l.names.message(commit)
		size += commit.Size
		if !checked[commit.Key] {
			checked[commit.Key] = true
			messages[i].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(commit.expectedSeq, 10))
		}
	}
	if slices.ContainsFunc(commits, (*Commit).erases) {
		ctx = natsconn.Essential(ctx)
	}
	if len(commits) > 1 {
		if err := l.conn.CheckRoomForBatch(ctx, size); err != nil {
			return err
		}
	}
	bounded, cancel := natsconn.Bound(ctx, appendTimeout(len(commits), size))
	defer cancel()
	started := time.Now()
	var last uint64
	err := l.conn.Write(ctx, size, func() (err error) {
		if len(messages) == 1 {
			last, err = l.groupCommitter.publish(bounded, messages[0])
		} else {
			last, err = l.publish(bounded, messages)
		}
		return err
	})
	telemetry.TraceOf(ctx).Spent(telemetry.Append, started)
	l.metrics.appendSeconds.Observe(time.Since(started).Seconds())
	switch {
	case err == nil:
		for i, commit := range commits {
			commit.StreamSeq, commit.body = last-uint64(len(commits)-1-i), nil
			l.raiseHighWater(commit)
		}
		return nil
	case isUnconfirmed(err) && ctx.Err() == nil:
		return l.unconfirmed(ctx, commits, err)
	default:
		return natsconn.Unavailable(ctx, err)
	}
}

// unconfirmed returns ErrAppendUnconfirmed, or a Quarantined refusal if the store filled up and kept only part
// of the batch. CheckRoomForBatch normally prevents a partial batch, but other writers can use up the space
// just before the batch is committed.
func (l *Log) unconfirmed(ctx context.Context, commits []*Commit, cause error) error {
	if len(commits) > 1 && !natsconn.IsSequenceConflict(cause) && l.endsInPartOf(ctx, commits) {
		return l.report(ctx, refusal.New(refusal.Quarantined,
			"the log's disk filled up during this write, and only its first part, to %s, was stored; "+
				"an operator can complete it by giving NATS more room and restarting it, before anything else is written",
			commits[0].Key))
	}
	l.metrics.conflicts.Inc()
	return fmt.Errorf("%w: %w", ErrAppendUnconfirmed, cause)
}

// endsInPartOf reports whether the log ends in the middle of this batch of commits.
func (l *Log) endsInPartOf(ctx context.Context, commits []*Commit) bool {
	if _, err := l.WholeEnd(ctx); refusal.ReasonOf(err) != refusal.Busy {
		return false
	}
	head, _ := l.Head(ctx, commits[0].Key) // If this read fails, the append's outcome stays unknown.
	return head != nil && slices.ContainsFunc(commits[:len(commits)-1], func(commit *Commit) bool { return commit.Tag == head.Tag })
}

// store writes messages that are not commits, all or none.
func (l *Log) store(ctx context.Context, messages ...*nats.Msg) error {
	size := 0
	for _, message := range messages {
		size += message.Size()
	}
	err := l.conn.Write(ctx, size, func() error {
		bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
		defer cancel()
		_, err := l.publish(bounded, messages)
		return err
	})
	if err != nil {
		return natsconn.Unavailable(ctx, err)
	}
	return nil
}

// publish stores messages, all or none, and returns the stream sequence of the last message.
func (l *Log) publish(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	if len(messages) == 1 {
		ack, err := l.conn.JetStream.PublishMsg(ctx, messages[0])
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	flow, size := jetstreamext.BatchFlowControl{AckTimeout: natsconn.Timeout}, 0
	for _, message := range messages {
		size += len(message.Data)
	}
	if size > natsconn.MinPayload { // Wait for an ack regularly, so that a large batch does not flood the server.
		flow.AckFirst, flow.AckEvery = true, 8
	}
	ack, err := jetstreamext.PublishMsgBatch(ctx, l.conn.JetStream, messages, flow)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// appendTimeout returns a timeout that grows with the batch, so that a slow disk has time to flush a large batch.
func appendTimeout(messages, size int) time.Duration {
	return natsconn.Timeout + time.Duration(messages-1)*50*time.Millisecond + time.Duration(size>>20)*200*time.Millisecond
}

func isUnconfirmed(err error) bool {
	return natsconn.IsSequenceConflict(err) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout)
}

// Purge removes a board's snapshots, and all of its commits before its tombstone.
func (l *Log) Purge(ctx context.Context, key Key, tombstone Mark) error {
	if err := l.DeleteSnapshots(ctx, key); err != nil {
		return err
	}
	if left, err := l.HoldsHistory(ctx, key); !left {
		return err
	}
	return l.conn.Purge(ctx, l.names.log, l.names.subject(key), tombstone.StreamSeq)
}

// HoldsHistory reports whether a board has any commit other than a tombstone. A purged board can still have
// some: the node may have died before removing them, or a NATS crash may have brought back a block that the
// purge had emptied.
func (l *Log) HoldsHistory(ctx context.Context, key Key) (bool, error) {
	first, err := l.next(ctx, key, 1)
	return first != nil && !first.Purged, err
}
