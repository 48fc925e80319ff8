package command

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/limits"
	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/refusal"
)

// Create stores the whole history of a new board in one atomic batch, so that the board appears
// whole or not at all. It refuses an id that has any history.
func (w *Writer) Create(ctx context.Context, boardID string, events []*boardlogv1.Event) (eventlog.Mark, error) {
	key := eventlog.Board(boardID)
	groups, err := packCommits(events)
	if err != nil {
		return eventlog.Mark{}, err
	}
	commits := make([]*eventlog.Commit, len(groups))
	var after eventlog.Mark
	for i, group := range groups {
		if commits[i], err = eventlog.NewCommit(key, after, group, nil); err != nil {
			return eventlog.Mark{}, err
		}
		after = commits[i].Mark
	}
	var head eventlog.Mark
	var failed error
	if err := w.exclusively(ctx, 0, func() { head, failed = w.create(ctx, key, commits) }, key); err != nil {
		return eventlog.Mark{}, err
	}
	return head, failed
}

func (w *Writer) create(ctx context.Context, key eventlog.Key, commits []*eventlog.Commit) (eventlog.Mark, error) {
	taken := refusal.New(refusal.IDTaken, "the id of %s is taken; choose another", key)
	view, err := w.boards.Current(ctx, key)
	if err != nil {
		return eventlog.Mark{}, err
	}
	if view.Head.Seq > 0 {
		return eventlog.Mark{}, taken
	}
	last := commits[len(commits)-1]
	appendErr := w.log.Append(ctx, commits...)
	if appendErr == nil {
		for _, commit := range commits {
			w.boards.Appended(commit, nil)
		}
		return last.Mark, nil
	}
	if !errors.Is(appendErr, eventlog.ErrLookInLog) {
		return eventlog.Mark{}, appendErr
	}
	switch view, err = w.boards.Current(ctx, key); {
	case err != nil:
		return eventlog.Mark{}, err
	case view.Head.Tag == last.Tag:
		return view.Head, nil
	case view.Head.Seq > 0:
		return eventlog.Mark{}, taken
	}
	return eventlog.Mark{}, natsconn.Unavailable(ctx, appendErr)
}

// packCommits cuts a history into few enough commits for one batch, between requests. The last
// request gets a commit of its own, since every check of the board's head reads that message.
func packCommits(events []*boardlogv1.Event) ([][]*boardlogv1.Event, error) {
	const leastBytes = 64 << 10
	requests, total := splitRequests(events)
	if err := limits.NewBoardEventBytes.Check(total); err != nil {
		return nil, err
	}
	// Any two neighbouring commits together pass the target, which bounds their number.
	target := max(leastBytes, total/(eventlog.MaxBatch/2-2))
	var commits [][]*boardlogv1.Event
	start, end, size := 0, 0, 0
	for i, request := range requests {
		if end > start && (size+request.bytes > target || i == len(requests)-1) {
			commits, start, size = append(commits, events[start:end]), end, 0
		}
		end, size = request.end, size+request.bytes
	}
	return append(commits, events[start:end]), nil
}

type requestSpan struct{ end, bytes int }

// splitRequests finds where requests end. One that no message could hold, such as the copy of a
// large board, is marked as several.
func splitRequests(events []*boardlogv1.Event) (requests []requestSpan, total int) {
	const framing = 4
	size := 0
	for i, event := range events {
		bytes := proto.Size(event) + framing
		if size > 0 && size+bytes > limits.RequestEventBytes.Max+groupBytes {
			events[i-1].RequestContinues = false
			requests, size = append(requests, requestSpan{i, size}), 0
		}
		size, total = size+bytes, total+bytes
		if !event.GetRequestContinues() || i == len(events)-1 {
			event.RequestContinues = false
			requests, size = append(requests, requestSpan{i + 1, size}), 0
		}
	}
	return requests, total
}
