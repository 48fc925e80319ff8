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
	commits, err := l.fetchAll(ctx, x.position.StreamSeq, min(end-x.position.StreamSeq, fetchCommits))
	if err != nil || l.usableIndex() == nil { // The commits may be from another history than the index.
		return false, err
	}
	if len(commits) == 0 {
		l.index.through.Store(end)
		return false, nil
	}
	last := commits[len(commits)-1]
	position := boardindex.Position{Source: x.position.Source, StreamSeq: last.StreamSeq, Tag: last.Tag}
	err = x.index.Write(ctx, func(batch *boardindex.Batch) error {
		for _, commit := range commits {
			if err := x.copy(batch, commit); err != nil {
				return err
			}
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

func (x *Indexer) copy(batch *boardindex.Batch, commit *Commit) error {
	board := string(commit.Key)
	end, err := x.endOf(commit.Key)
	if err != nil {
		return err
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

// dropDistrusted removes the boards of which the log has lost commits.
func (x *Indexer) dropDistrusted(ctx context.Context) error {
	for distrusted := range x.log.index.distrusted.Range {
		key, _ := distrusted.(Key)
		if err := x.index.Write(ctx, func(batch *boardindex.Batch) error {
			batch.Drop(string(key))
			return nil
		}); err != nil {
			return err
		}
		x.ends.Remove(key)
		x.erasuresDue = true
		x.log.index.distrusted.Delete(key)
	}
	return nil
}
