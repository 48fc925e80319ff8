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

// AppendHistory stores a new board's history, all or nothing. Each group of events becomes one commit, and
// there may be up to MaxBatch groups. Each commit is sent as soon as possible, so only two are in memory at a
// time. NATS drops the batch if the next group takes 10 seconds to arrive.
//
// bytes is the size of the history. AppendHistory returns the commits without their events. With
// ErrAppendUnconfirmed, it returns the commits that it tried to store.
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

// publishHistory sends the groups as one atomic batch. It returns the commits that it built, and the stream
// sequence of the last commit.
func (l *Log) publishHistory(ctx context.Context, key Key, groups EventGroups, bytes int) ([]*Commit, uint64, error) {
	// Wait for an ack regularly, so that the batch does not flood the server.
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
