package eventlog

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/boardindex"
)

// The index holds each board's commits from its first one on, with no gaps, or else only its tombstone. A board with
// a break is left out, so that its readers find the break in JetStream.

// indexedEnd is a board's last commit in the index. The zero indexedEnd is that of a board with no commits there.
type indexedEnd struct {
	Mark
	totals   boardindex.Totals
	erasedAt uint64
}

// after returns a board's end once the log's next commit of that board has been copied. keepsEarlier is false if the
// board's earlier commits must be dropped.
func (end indexedEnd) after(commit *Commit) (next indexedEnd, keepsEarlier bool) {
	own := boardindex.Totals{Commits: 1, Bytes: commit.storedBytes()}
	switch {
	case commit.Err != nil:
		return indexedEnd{}, false
	case commit.Purged:
		return indexedEnd{commit.Mark, own, commit.Seq}, false
	case commit.Follows(end.Mark):
		totals := boardindex.Totals{Commits: end.totals.Commits + 1, Bytes: end.totals.Bytes + own.Bytes}
		return indexedEnd{commit.Mark, totals, end.erasedAt}, true
	default:
		return indexedEnd{}, false
	}
}

func (c *Commit) storedBytes() uint64 { return uint64(len(c.header) + c.Size) }

// copyNext copies the next batch of commits that the feed has seen, and reports whether more are waiting.
func (x *Indexer) copyNext(ctx context.Context) (more bool, _ error) {
	l, end := x.log, x.feed.Reading()
	if l.index.through.Load() >= end {
		return false, nil
	}
	commits, err := l.fetchAllUpTo(ctx, l.fetchRecent, x.position.StreamSeq, end)
	if err != nil || l.usableIndex() == nil { // The commits may be from another history than the index.
		return false, err
	}
	if len(commits) == 0 {
		l.index.through.Store(end)
		return false, nil
	}
	position := x.position
	if commits[len(commits)-1].StreamSeq-position.StreamSeq > uint64(len(commits)) {
		if position.Absent, err = l.countAbsent(ctx); err != nil {
			return false, err
		}
	}
	err = x.index.Write(ctx, func(batch *boardindex.Batch) error {
		for _, commit := range commits {
			if err := x.copy(ctx, batch, commit); err != nil {
				return err
			}
			position = position.After(string(commit.Key), boardindex.Point{StreamSeq: commit.StreamSeq, Tag: commit.Tag})
		}
		batch.MoveTo(position)
		return nil
	})
	if err != nil {
		x.ends.Purge()
		return false, err
	}
	x.position = position
	l.index.through.Store(position.StreamSeq)
	return position.StreamSeq < end, nil
}

func (x *Indexer) copy(ctx context.Context, batch *boardindex.Batch, commit *Commit) error {
	board := string(commit.Key)
	end, err := x.endOf(commit.Key)
	if err != nil {
		return err
	}
	if end.Seq > 0 {
		// Only a commit that this fetch skipped can be read again.
		read := Mark{Seq: end.Seq, Tag: end.Tag, StreamSeq: max(end.StreamSeq, x.position.StreamSeq)}
		if err := x.log.checkNotSkipped(ctx, commit, read); err != nil {
			return err
		}
	}
	next, keepsEarlier := end.after(commit)
	redactions := commit.Redactions()
	if len(redactions) > 0 {
		next.erasedAt = commit.Seq
	}
	x.ends.Add(commit.Key, next)
	if !keepsEarlier && end.Seq > 0 {
		batch.Drop(board)
		x.erasuresDue = true
	}
	if next.Seq == 0 {
		return nil
	}
	batch.Put(board, boardindex.Entry{
		First: commit.First, StreamSeq: commit.StreamSeq, Totals: next.totals, ErasedAt: next.erasedAt,
		Header: commit.header, Body: commit.body,
	})
	for _, redaction := range redactions {
		note, err := proto.Marshal(redaction)
		if err != nil {
			return err
		}
		batch.BeginErasure(board, redaction.GetKey(), note)
		x.erasuresDue = true
	}
	return nil
}

func (x *Indexer) endOf(key Key) (indexedEnd, error) {
	end, known := x.ends.Get(key)
	if known {
		return end, nil
	}
	err := x.index.Read(string(key), func(cursor *boardindex.Cursor) {
		if entry, ok := cursor.Last(); ok {
			end = indexedEnd{parseEntry(key, entry).Mark, entry.Totals, entry.ErasedAt}
		}
	})
	return end, err
}

// dropDistrusted removes the boards on which the log and the index disagree.
func (x *Indexer) dropDistrusted(ctx context.Context) error {
	for distrusted := range x.log.index.distrusted.Range {
		key, _ := distrusted.(Key)
		end, err := x.endOf(key)
		// A purge also makes the counts differ, until the index has read the tombstone.
		if isTombstone := end.totals.Commits == 1 && end.erasedAt > 0; err == nil && !isTombstone {
			err = x.drop(ctx, key)
		}
		if err != nil {
			return err
		}
		x.log.index.distrusted.Delete(key)
	}
	return nil
}

func (x *Indexer) drop(ctx context.Context, key Key) error {
	x.ends.Remove(key)
	x.erasuresDue = true
	return x.index.Write(ctx, func(batch *boardindex.Batch) error {
		batch.Drop(string(key))
		batch.MoveTo(x.position)
		return nil
	})
}
