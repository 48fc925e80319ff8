package eventlog

import (
	"context"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/refusal"
)

const (
	// FetchCommits is the most commits that a reader takes from NATS at once.
	FetchCommits = natsconn.MaxFetch
	// A board's fetch is about one page of replay; the whole log's is one batch of projection.
	boardFetchBytes = 1 << 20
	logFetchBytes   = 4 << 20

	// A read that spans fewer stream sequences than warmSpan touches a block or two, so it
	// doesn't queue with the cold ones. That keeps a writer's catch-up quick.
	warmSpan     = 4096
	coldReadWait = 30 * time.Second
)

// Read yields a board's decoded commits after one mark, up to and including another. It ends
// with an error at a break. If the board is purged meanwhile, it ends with the tombstone.
func (l *Log) Read(ctx context.Context, key Key, after, until Mark) iter.Seq2[*Commit, error] {
	return l.read(ctx, key, after, until, (*Commit).check)
}

// ReadEncoded is Read for a caller that takes the commits' Encoded events.
func (l *Log) ReadEncoded(ctx context.Context, key Key, after, until Mark) iter.Seq2[*Commit, error] {
	return l.read(ctx, key, after, until, (*Commit).checkFollows)
}

func (l *Log) read(ctx context.Context, key Key, after, until Mark, check func(*Commit, Mark) error) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		tail := l.tail(ctx, key, after, until)
		for at := after; at.Seq < until.Seq; {
			commits, err := l.fetchBoard(ctx, key, at, until, tail)
			if err == nil && len(commits) == 0 {
				err = l.report(ctx, broken(key, "the events after %s are missing", at.Cursor()))
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, commit := range commits {
				if err := check(commit, at); err != nil {
					yield(nil, l.report(ctx, err))
					return
				}
				if at = commit.Mark; !yield(commit, nil) || at.Seq >= until.Seq {
					return
				}
			}
		}
	}
}

func (l *Log) fetchBoard(ctx context.Context, key Key, after, until Mark, tail []*Commit) ([]*Commit, error) {
	if copies := from(tail, after.Seq+1); copies != nil {
		return copies, nil
	}
	if len(tail) > 0 && after.Seq < tail[0].First {
		until.Seq = min(until.Seq, tail[0].First-1)
	}
	if until.StreamSeq == 0 || until.StreamSeq-after.StreamSeq > warmSpan {
		release, err := l.admitColdRead(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	return l.fetch(ctx, key.subject(), after.StreamSeq, min(until.Seq-after.Seq, FetchCommits), boardFetchBytes)
}

// fetch returns up to count commits on a subject after a stream sequence, and none only if there
// are none. Commits never change, so any replica may answer; only the leader can say "none".
func (l *Log) fetch(ctx context.Context, subject string, after, count uint64, maxBytes int) ([]*Commit, error) {
	var commits []*Commit
	batch := natsconn.Batch{Stream: streamName, Subject: subject, From: after + 1, Count: int(count), MaxBytes: maxBytes}
	if err := l.conn.Fetch(ctx, batch, func(message *jetstream.RawStreamMsg) { commits = append(commits, parse(message)) }); err != nil {
		return nil, err
	}
	if len(commits) > 0 {
		return commits, nil
	}
	commit, err := l.next(ctx, subject, after+1)
	if commit == nil {
		return nil, err
	}
	return []*Commit{commit}, nil
}

func (l *Log) admitColdRead(ctx context.Context) (release func(), err error) {
	select {
	case l.coldReads <- struct{}{}:
		return func() { <-l.coldReads }, nil
	case <-time.After(coldReadWait):
		return nil, refusal.New(refusal.Busy, "too many readers are waiting for old history; try again")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// report logs a break in a history, which an operator must hear of, and returns it.
func (l *Log) report(ctx context.Context, err error) error {
	if refusal.ReasonOf(err) == refusal.Quarantined {
		l.metrics.breaks.Inc()
		l.logger.ErrorContext(ctx, "found a break in the log", "error", err)
	}
	return err
}
