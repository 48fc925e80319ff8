package eventlog

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/system/fault"
)

const (
	// fewMarks is the most high-water marks that are quicker to read one by one than through a consumer.
	fewMarks = 32
	// headsAtOnce limits the boards whose last commit is being read at the same time.
	headsAtOnce = 8
)

// CheckHeads runs the check of CheckHead for every board and workspace, and calls take with each result. A board
// costs no read if tally, which may be nil, has counted the commit at its high-water mark.
func (l *Log) CheckHeads(ctx context.Context, tally *Tally, take func(Key, error) error) error {
	if tally == nil {
		tally = new(Tally)
	}
	return l.checkHeads(ctx, func(key Key) uint64 { return tally.read[key].last }, take)
}

// checkHeads takes the marks in the order in which they were stored. That is about the order of their commits, so
// NATS loads each block of the log at most once. known returns the stream sequence of a board's commit that has been
// read, or zero.
func (l *Log) checkHeads(ctx context.Context, known func(Key) uint64, take func(Key, error) error) error {
	info, err := l.conn.Info(ctx, l.names.heads, "")
	if err != nil {
		return err
	}
	for from := uint64(1); from <= info.State.LastSeq; {
		marks, err := l.marksFrom(ctx, from, info.State.Msgs > fewMarks)
		if len(marks) == 0 {
			return err
		}
		from = marks[len(marks)-1].Sequence + 1
		for _, checked := range l.checkMarks(ctx, marks, known) {
			if checked.key == "" {
				continue
			}
			if err := take(checked.key, checked.err); err != nil {
				return err
			}
		}
	}
	return nil
}

// marksFrom returns the first marks at or after a stream sequence. The result is empty only if there are none.
func (l *Log) marksFrom(ctx context.Context, from uint64, inBatch bool) (marks []*jetstream.RawStreamMsg, _ error) {
	if inBatch {
		// If the batch fails or is empty, the read from the stream's leader decides.
		_ = l.conn.Fetch(ctx, natsconn.Batch{
			Stream: l.names.heads, Subject: natsconn.AllSubjects, From: from,
			Count: fetchCommits, MaxBytes: boardFetchBytes, ByConsumer: true,
		}, func(mark *jetstream.RawStreamMsg) { marks = append(marks, mark) })
	}
	if len(marks) > 0 {
		return marks, nil
	}
	mark, err := l.conn.Next(ctx, l.names.heads, natsconn.AllSubjects, from)
	if mark == nil {
		return nil, err
	}
	return []*jetstream.RawStreamMsg{mark}, nil
}

// checkedMark is the result of checking a mark. It has no key if the mark is not a board's or a workspace's.
type checkedMark struct {
	key Key
	err error
}

func (l *Log) checkMarks(ctx context.Context, marks []*jetstream.RawStreamMsg, known func(Key) uint64) []checkedMark {
	results := make([]checkedMark, len(marks))
	var checking sync.WaitGroup
	for first := range min(headsAtOnce, len(marks)) {
		checking.Go(func() {
			for i := first; i < len(marks); i += headsAtOnce {
				key := Key(strings.TrimPrefix(marks[i].Subject, l.names.headPrefix))
				if key.BoardID() != "" || key.WorkspaceID() != "" {
					err := fault.Catch(func() error { return l.checkHighWater(ctx, key, marks[i].Data, known(key)) })
					results[i] = checkedMark{key, err}
				}
			}
		})
	}
	checking.Wait()
	return results
}
