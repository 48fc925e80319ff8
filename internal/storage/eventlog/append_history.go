package eventlog

import (
	"context"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// EventGroups yields the events of each commit of a new board.
type EventGroups = iter.Seq2[[]*boardlogv1.Event, error]

// AppendHistory stores a new board's history, all or nothing, with one commit for each of up to
// MaxBatch groups of events. It sends each commit as it is made, so it holds only two at a time.
// NATS drops the batch if a group takes 10 seconds to come.
//
// bytes is the history's size. It returns the commits without their events. With ErrAppendUnconfirmed, they
// are those that it made.
func (l *Log) AppendHistory(ctx context.Context, key Key, groups EventGroups, bytes int) ([]*Commit, error) {
	defer telemetry.TraceOf(ctx).Spent(telemetry.Append, time.Now())
	if err := l.conn.CheckRoomForBatch(ctx, bytes); err != nil {
		return nil, err
	}
	var commits []*Commit
	var last uint64
	err := l.conn.Write(ctx, bytes, func() (err error) {
		commits, last, err = l.publishHistory(ctx, key, groups, bytes)
		return err
	})
	switch {
	case err == nil:
		for i, commit := range commits {
			commit.StreamSeq = last - uint64(len(commits)-1-i)
		}
		l.raiseHighWater(commits[len(commits)-1])
		return commits, nil
	case isUnconfirmed(err) && ctx.Err() == nil:
		return commits, l.unconfirmed(ctx, commits, err)
	default:
		return nil, natsconn.Unavailable(ctx, err)
	}
}

// publishHistory returns the commits that it made, and the stream sequence of the last.
func (l *Log) publishHistory(ctx context.Context, key Key, groups EventGroups, bytes int) ([]*Commit, uint64, error) {
	// Waiting for an ack now and then keeps the batch from flooding the server.
	flow := jetstreamext.BatchFlowControl{AckFirst: true, AckEvery: 8, AckTimeout: natsconn.Timeout}
	batch, err := jetstreamext.NewBatchPublisher(l.conn.JetStream, flow)
	if err != nil {
		return nil, 0, err
	}
	var commits []*Commit
	var after Mark
	var unsent *nats.Msg
	for group, err := range groups {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return commits, 0, err
		}
		if unsent != nil {
			if err := batch.AddMsg(unsent); err != nil {
				return commits, 0, err
			}
		}
		commit, err := NewCommit(key, after, group, nil)
		if err != nil {
			return commits, 0, err
		}
		unsent = l.names.message(commit)
		if len(commits) == 0 {
			unsent.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
		}
		commit.Events, commit.body = nil, nil
		commits, after = append(commits, commit), commit.Mark
	}
	bounded, cancel := natsconn.Bound(ctx, appendTimeout(len(commits), bytes))
	defer cancel()
	started := time.Now()
	ack, err := batch.CommitMsg(bounded, unsent)
	l.metrics.appendSeconds.Observe(time.Since(started).Seconds())
	if err != nil {
		return commits, 0, err
	}
	return commits, ack.Sequence, nil
}
