package command

import (
	"context"
	"errors"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// Create is CreateFrom for a history that is in memory.
func (w *Writer) Create(ctx context.Context, boardID string, events []*boardlogv1.Event) (eventlog.Mark, error) {
	bytes := 0
	for _, event := range events {
		bytes += limits.EventBytes(event)
	}
	return w.CreateFrom(ctx, boardID, importfile.HistoryOf(events), bytes)
}

// CreateFrom stores the whole history of a new board in one atomic batch, so that the board appears
// whole or not at all. It refuses an id that has any history. bytes is the sum of the events'
// limits.EventBytes.
func (w *Writer) CreateFrom(ctx context.Context, boardID string, history importfile.History, bytes int) (eventlog.Mark, error) {
	if err := limits.NewBoardEventBytes.Check(bytes); err != nil {
		return eventlog.Mark{}, err
	}
	key := eventlog.Board(boardID)
	var head eventlog.Mark
	var failed error
	if err := w.exclusively(ctx, 0, func() { head, failed = w.create(ctx, key, history, bytes) }, key); err != nil {
		return eventlog.Mark{}, err
	}
	return head, failed
}

func (w *Writer) create(ctx context.Context, key eventlog.Key, history importfile.History, bytes int) (eventlog.Mark, error) {
	taken := refusal.New(refusal.IDTaken, "the id of %s is taken; choose another", key)
	view, err := w.boards.Current(ctx, key)
	if err != nil {
		return eventlog.Mark{}, err
	}
	if view.Purged {
		return eventlog.Mark{}, refusal.PurgedID(key.BoardID())
	}
	if view.Head.Seq > 0 {
		return eventlog.Mark{}, taken
	}
	groups := packCommits(history, bytes)
	commits, appendErr := w.log.AppendHistory(ctx, key, groups, bytes)
	if appendErr == nil {
		w.cacheCreated(commits, groups)
		return commits[len(commits)-1].Mark, nil
	}
	if !errors.Is(appendErr, eventlog.ErrAppendUnconfirmed) {
		return eventlog.Mark{}, appendErr
	}
	switch view, err = w.boards.Current(ctx, key); {
	case err != nil:
		return eventlog.Mark{}, err
	case len(commits) > 0 && view.Head.Tag == commits[len(commits)-1].Tag:
		return view.Head, nil
	case view.Head.Seq > 0:
		return eventlog.Mark{}, taken
	}
	return eventlog.Mark{}, natsconn.Unavailable(ctx, appendErr)
}

// cacheCreated passes each stored commit and its events to the cache, so that the cache can schedule snapshots.
func (w *Writer) cacheCreated(commits []*eventlog.Commit, groups eventlog.EventGroups) {
	for events, err := range groups {
		if err != nil {
			return // The cache reads the rest from the log.
		}
		commit := *commits[0]
		commit.Events, commits = events, commits[1:]
		for _, event := range events {
			event.Tag = commit.Tag
		}
		w.boards.Appended(&commit, nil)
	}
}
