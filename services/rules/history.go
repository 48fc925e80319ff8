package rules

import (
	"context"
	"iter"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// requests yields a board's events after one seq and up to another, a request at a time, without redacted text.
// now is the board's present view.
func requests(
	ctx context.Context, log *eventlog.Log, key eventlog.Key, now boardcache.View, after, last uint64,
) iter.Seq2[[]*boardlogv1.Event, error] {
	return func(yield func([]*boardlogv1.Event, error) bool) {
		next := after + 1
		for commit, err := range log.ReadEncoded(ctx, key, now.Head, next, last) {
			if err == nil {
				err = commit.Decode()
			}
			if err == nil && commit.Purged {
				err = refusal.NoBoard(key.BoardID())
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for next <= min(commit.Seq, last) {
				events := commit.Request(next)
				events = events[next-events[0].GetSeq():]
				if !yield(now.State.BlankAll(events), nil) {
					return
				}
				next += uint64(len(events))
			}
		}
	}
}
