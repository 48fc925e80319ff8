package eventlog

import (
	"context"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	// fetchCommits is the most commits that a reader takes from NATS at once.
	fetchCommits = natsconn.MaxFetch
	// Size limits for one fetch: about one replay page for a board, and one projection batch for the whole log.
	boardFetchBytes = 1 << 20
	logFetchBytes   = 4 << 20

	// A read that spans at most warmSpan stream sequences touches only a block or two, so it does not wait in
	// the queue for cold reads. This lets a writer catch up quickly.
	warmSpan     = 4096
	coldReadWait = 30 * time.Second
)

// Read yields a board's decoded commits after one mark, up to and including another. It ends
// with an error at a break. If the board is purged meanwhile, it may end with the tombstone. Redacted text
// may or may not be blank, so the caller must blank it.
func (l *Log) Read(ctx context.Context, key Key, after, until Mark) iter.Seq2[*Commit, error] {
	return boardReader{log: l, key: key, until: until, fetch: l.fetchIndexed, check: (*Commit).check}.after(ctx, after, nil)
}

// ReadOriginals is like Read, but reads up to event seq and never uses the board index.
func (l *Log) ReadOriginals(ctx context.Context, key Key, after Mark, seq uint64) iter.Seq2[*Commit, error] {
	return boardReader{log: l, key: key, until: Mark{Seq: seq}, fetch: l.fetchBoard, check: (*Commit).check}.after(ctx, after, nil)
}

// ReadEncoded is like Read, but does not decode the commits: the caller uses Commit.Encoded. It yields the
// commits that hold the events from seq first to seq last. last must not be past head.
func (l *Log) ReadEncoded(ctx context.Context, key Key, head Mark, first, last uint64) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		if first > last {
			return
		}
		found, err := l.locate(ctx, key, head, first)
		if err != nil {
			yield(nil, err)
			return
		}
		before := Mark{Seq: min(found.First, first) - 1, Tag: found.Prev}
		until := Mark{Seq: last, StreamSeq: head.StreamSeq}
		reader := boardReader{log: l, key: key, until: until, fetch: l.fetchIndexed, check: (*Commit).checkFollows}
		reader.after(ctx, before, []*Commit{found})(yield)
	}
}

// boardReader iterates over a board's commits. Its fields choose how commits are fetched and checked.
type boardReader struct {
	log   *Log
	key   Key
	until Mark
	fetch func(ctx context.Context, key Key, after, until Mark) ([]*Commit, error)
	check func(*Commit, Mark) error
}

// after yields the commits after a mark. atHand holds the first commits, if the caller has already fetched them.
func (r boardReader) after(ctx context.Context, mark Mark, atHand []*Commit) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		for at, commits := mark, atHand; at.Seq < r.until.Seq; commits = nil {
			var err error
			if commits == nil {
				commits, err = r.fetch(ctx, r.key, at, r.until)
			}
			if err == nil && len(commits) == 0 {
				err = r.log.report(ctx, broken(r.key, "the events after %s are missing", at.Cursor()))
			}
			if err != nil {
				yield(nil, err)
				return
			}
			commits[len(commits)-1].EndsFetch = true
			for _, commit := range commits {
				if err := r.log.checkNotSkipped(ctx, commit, at); err != nil {
					yield(nil, err)
					return
				}
				if err := r.check(commit, at); err != nil {
					yield(nil, r.log.report(ctx, err))
					return
				}
				at = commit.Mark
				if !yield(commit, nil) || at.Seq >= r.until.Seq {
					return
				}
			}
		}
	}
}

// checkNotSkipped tells a gap in a read from a gap in the log. If a commit does not follow the mark, it asks the
// stream's leader for the commit that does. If that commit exists, the read skipped it, and can be tried again.
func (l *Log) checkNotSkipped(ctx context.Context, commit *Commit, after Mark) error {
	if commit.Err != nil || commit.Purged || commit.First <= after.Seq+1 {
		return nil
	}
	next, err := l.conn.Next(ctx, l.names.log, l.names.subject(commit.Key), after.StreamSeq+1)
	switch {
	case natsconn.IsDamaged(err):
		return nil
	case next != nil && l.names.parse(next).Follows(after):
		return refusal.New(refusal.Unavailable, "NATS left a commit of %s out of a read; try again", commit.Key)
	}
	return err
}

// fetchIndexed returns the next commits from the board index if it has them, and otherwise from JetStream.
func (l *Log) fetchIndexed(ctx context.Context, key Key, after, until Mark) ([]*Commit, error) {
	through := l.index.through.Load()
	if commits := l.indexedAfter(key, after, until); len(commits) > 0 {
		return commits, ctx.Err()
	}
	// The next commit is probably one that the index has not read yet, so JetStream need not search before those.
	if after.StreamSeq < through && (until.StreamSeq == 0 || through < until.StreamSeq) {
		commits, err := l.fetchBoard(ctx, key, Mark{Seq: after.Seq, StreamSeq: through}, until)
		if err != nil || len(commits) > 0 && commits[0].Follows(after) {
			return commits, err
		}
	}
	return l.fetchBoard(ctx, key, after, until)
}

func (l *Log) fetchBoard(ctx context.Context, key Key, after, until Mark) ([]*Commit, error) {
	release, err := l.admitRead(ctx, after, until)
	if err != nil {
		return nil, err
	}
	defer release()
	return l.fetch(ctx, key, after.StreamSeq, min(until.Seq-after.Seq, fetchCommits), boardFetchBytes)
}

// fetch returns up to count of a board's commits after a stream sequence. The result is empty only if there are
// no such commits. Commits never change, so any replica may answer, but an empty answer is checked with the
// leader.
func (l *Log) fetch(ctx context.Context, key Key, after, count uint64, maxBytes int) ([]*Commit, error) {
	var commits []*Commit
	batch := natsconn.Batch{Stream: l.names.log, Subject: l.filter(key), From: after + 1, Count: int(count), MaxBytes: maxBytes}
	collect := func(message *jetstream.RawStreamMsg) { commits = append(commits, l.names.parse(message)) }
	if err := l.conn.Fetch(ctx, batch, collect); err != nil {
		return nil, err
	}
	if len(commits) > 0 {
		return commits, nil
	}
	commit, err := l.next(ctx, key, after+1)
	if commit == nil {
		return nil, err
	}
	return []*Commit{commit}, nil
}

// admitRead waits for a cold-read slot, unless the two marks are close together in the log.
func (l *Log) admitRead(ctx context.Context, after, until Mark) (release func(), err error) {
	if until.StreamSeq != 0 && until.StreamSeq-after.StreamSeq <= warmSpan {
		return func() {}, nil
	}
	return l.admitColdRead(ctx)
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

// report logs and counts err if it is a break in a history, so that an operator notices. It returns err unchanged.
func (l *Log) report(ctx context.Context, err error) error {
	if refusal.ReasonOf(err) == refusal.Quarantined {
		l.metrics.breaks.Inc()
		l.logger.ErrorContext(ctx, "found a break in the log", "error", err,
			"advice", "back up now: after a crash, NATS drops the records that follow a damaged one in its block")
	}
	return err
}
