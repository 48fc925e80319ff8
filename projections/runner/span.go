package runner

import (
	"context"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

// spanOf returns the span of one commit. since is a position in the log before it.
func spanOf(commit *eventlog.Commit, since checkpoint.Position) checkpoint.Span {
	return checkpoint.Span{
		Owner: string(commit.Key), Since: since, After: checkpoint.Position{Seq: commit.First - 1, Tag: commit.Prev},
		Last: checkpoint.Position(commit.Position()), LastSeq: commit.Seq, Purged: commit.Purged,
	}
}

// spanReader reads spans through the board index, for one batch.
type spanReader struct {
	log                  *eventlog.Log
	maxCommits, maxBytes int
	// These count what has been read.
	commits, bytes int
	events         int64
}

func (r *spanReader) isFull() bool { return r.commits >= r.maxCommits || r.bytes >= r.maxBytes }

// read returns the start of a span, until the batch is full, and the rest of the span. A break in the history becomes
// the part's fault, and leaves no rest.
func (r *spanReader) read(ctx context.Context, span checkpoint.Span) (part *boardBatch, rest checkpoint.Span, _ error) {
	key := eventlog.Key(span.Owner)
	after := eventlog.Mark{Seq: span.After.Seq, Tag: span.After.Tag, StreamSeq: span.Since.Seq}
	last := eventlog.Mark{Seq: span.LastSeq, Tag: span.Last.Tag, StreamSeq: span.Last.Seq}
	part = &boardBatch{key: key, first: after.Seq + 1}
	if span.Purged {
		part.purged, part.last, span.After.Seq = true, last, last.Seq
		r.commits, r.events = r.commits+1, r.events+int64(last.Seq-min(after.Seq, last.Seq))
		return part, span, nil
	}
	for commit, err := range r.log.Read(ctx, key, after, last) {
		if failure.IsUnreadable(err) {
			part.fault, span.After.Seq = err, last.Seq
			break
		}
		if err != nil {
			return nil, span, err
		}
		part.add(commit)
		span.Since, span.After = checkpoint.Position(commit.Position()), checkpoint.Position(commit.Cursor())
		r.commits, r.bytes, r.events = r.commits+1, r.bytes+commit.Size, r.events+int64(len(commit.Events))
		if r.isFull() {
			break
		}
	}
	return part, span, nil
}
