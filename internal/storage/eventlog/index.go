package eventlog

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/boardlog/boardlog/internal/storage/boardindex"
)

// JetStream finds a board's commits by looking at every message between them. So reads of one board try the node's
// board index first. They take from it only commits that it has, and never conclude that a commit does not exist.
// An Indexer keeps the index up to date.

// indexReader is the readers' side of the board index. The zero indexReader has no commits.
type indexReader struct {
	// confirmed is nil unless the index is known to be a copy of this log.
	confirmed atomic.Pointer[confirmedIndex]
	// through is the stream sequence up to which the index has read the log.
	through atomic.Uint64
	// distrusted holds the key of each board on which the log and the index are known to disagree. The
	// Indexer drops those boards, so that every node sees the same log.
	distrusted sync.Map
	indexer    atomic.Pointer[Indexer]
}

// confirmedIndex is an index that was compared with the log. The comparison holds until the log's epoch changes.
type confirmedIndex struct {
	*boardindex.Index
	logID string
	epoch uint64
}

// epoch changes whenever the log may have been replaced, or may have lost commits.
func (l *Log) epoch() uint64 { return l.Reconnects() + l.resets.Load() }

// usableIndex returns nil unless the index may be read.
func (l *Log) usableIndex() *confirmedIndex {
	if index := l.index.confirmed.Load(); index != nil && index.epoch == l.epoch() && index.logID == l.ID() {
		return index
	}
	return nil
}

// readIndex calls use with a cursor over a board's commits, unless the index is not usable.
func (l *Log) readIndex(key Key, use func(*boardindex.Cursor)) {
	l.index.indexer.Load().start()
	if _, distrusted := l.index.distrusted.Load(key); distrusted {
		return
	}
	if index := l.usableIndex(); index != nil {
		_ = index.Read(string(key), use) // The caller reads from JetStream whatever it did not get.
	}
}

func parseEntry(key Key, entry boardindex.Entry) *Commit {
	return parse(key, entry.StreamSeq, entry.Header, entry.Body)
}

// indexedAfter returns the commits that follow a mark, as far as the index has them.
func (l *Log) indexedAfter(key Key, after, until Mark) (commits []*Commit) {
	l.readIndex(key, func(cursor *boardindex.Cursor) {
		size := 0
		for entry, ok := cursor.From(after.Seq + 1); ok; entry, ok = cursor.Next() {
			commit := parseEntry(key, entry)
			if commit.checkFollows(after) != nil {
				return
			}
			commits, after, size = append(commits, commit), commit.Mark, size+commit.Size
			if after.Seq >= until.Seq || len(commits) == fetchCommits || size >= boardFetchBytes {
				return
			}
		}
	})
	if after.Seq == until.Seq && until.Tag != "" && after.Tag != until.Tag {
		return nil
	}
	return commits
}

// searchIndex returns the commit that a goal describes. If the index lacks that commit, searchIndex returns nil and
// the last mark known to be before the goal. last is the highest seq at which the commit may begin.
func (l *Log) searchIndex(key Key, last uint64, want goal) (found *Commit, before Mark) {
	l.readIndex(key, func(cursor *boardindex.Cursor) {
		for low, high, probe := uint64(1), last, want.likelySeq; low <= high; probe = 0 {
			if probe == 0 {
				probe = low + (high-low)/2
			}
			entry, ok := cursor.UpTo(probe)
			if !ok {
				return
			}
			commit := parseEntry(key, entry)
			switch {
			case commit.Err != nil:
				return
			case !want.reached(commit.Mark):
				before, low = commit.Mark, max(probe, commit.Seq)+1
			case want.exact(commit):
				found = commit
				return
			default:
				found, high = commit, commit.First-1
			}
		}
	})
	if found != nil && (want.exact(found) || found.Follows(before)) {
		return found, before
	}
	return nil, before
}

// lastIndexed returns a board's last commit in the index, or nil.
func (l *Log) lastIndexed(key Key) (last *Commit, totals boardindex.Totals) {
	l.readIndex(key, func(cursor *boardindex.Cursor) {
		if entry, ok := cursor.Last(); ok {
			last, totals = parseEntry(key, entry), entry.Totals
		}
	})
	return last, totals
}

// indexedAt returns a board's commit at a stream sequence, or nil if the index lacks it.
func (l *Log) indexedAt(key Key, streamSeq uint64) *Commit {
	last, _ := l.lastIndexed(key)
	if last == nil {
		return nil
	}
	isIt := func(commit *Commit) bool { return commit.StreamSeq == streamSeq }
	found, _ := l.searchIndex(key, last.First, goal{
		reached: func(mark Mark) bool { return mark.StreamSeq >= streamSeq }, exact: isIt, likelySeq: last.First,
	})
	if found == nil || !isIt(found) {
		return nil
	}
	return found
}

// CheckIndexed has the index drop a board if it stepped over the board's commit at a stream sequence. Call it for a
// commit that erases, which NATS may have been unable to read when the index passed it.
func (l *Log) CheckIndexed(key Key, streamSeq uint64) {
	if streamSeq > l.index.through.Load() {
		return
	}
	if last, _ := l.lastIndexed(key); last != nil && last.StreamSeq < streamSeq {
		l.index.distrusted.Store(key, nil)
	}
}

// HeadSince is like Head, for a caller that has the board up to a mark. It avoids making NATS load an old block: if
// NATS counts as many commits of the board as the index has, the index's last commit is the head.
func (l *Log) HeadSince(ctx context.Context, key Key, known Mark) (*Commit, error) {
	through := l.index.through.Load()
	if known.Seq > 0 && known.StreamSeq+warmSpan > through {
		return l.Head(ctx, key)
	}
	last, totals := l.lastIndexed(key)
	if last == nil || last.Err != nil {
		return l.Head(ctx, key)
	}
	subject := l.names.subject(key)
	info, err := l.conn.Info(ctx, l.names.log, subject)
	if err != nil {
		return nil, err
	}
	count := info.State.Subjects[subject]
	// A purge leaves one commit, so a count of one proves nothing if the index may lack a tombstone.
	mayBePurged := count == 1 && !last.Purged && info.State.LastSeq > through
	switch {
	case info.Config.Metadata[idMetadata] != l.ID(), checkWhole(info.Config) != nil, info.State.LastSeq < last.StreamSeq:
	case count == totals.Commits && !mayBePurged:
		last.HistoryBytes = totals.Bytes
		return last, nil
	case count < totals.Commits:
		l.index.distrusted.Store(key, nil)
	}
	return l.Head(ctx, key)
}
