package command

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// moderationReader follows one board's log for an undo that would bring back comments. The state
// doesn't say who deleted a comment, so only the log can.
type moderationReader struct {
	log *eventlog.Log
	key eventlog.Key
	// found holds every commit up to read.
	found board.Moderation
	read  eventlog.Mark
}

// readModeration does the long part of that reading before the write queues, so that no writer waits for it.
func (s Service) readModeration(ctx context.Context, write *pendingWrite, undone undone) error {
	if len(undone.byCommand) == 0 {
		return nil
	}
	events := map[eventlog.Key][]*boardlogv1.Event{}
	for _, target := range undone.byCommand {
		events[write.key] = append(events[write.key], target.Events...)
		events[write.other] = append(events[write.other], target.OtherEvents...)
	}
	write.moderation = map[eventlog.Key]*moderationReader{}
	for key, undoneThere := range events {
		reader := &moderationReader{log: s.Writer.log, key: key, found: board.ModerationFor(undoneThere)}
		if key == "" || reader.found.From() == 0 {
			continue
		}
		view, err := s.Writer.boards.Cached(ctx, key)
		if err != nil {
			return err
		}
		if err := reader.readTo(ctx, view.Head); err != nil {
			return err
		}
		write.moderation[key] = reader
	}
	return nil
}

func (m *moderationReader) readTo(ctx context.Context, head eventlog.Mark) error {
	if m.read.Seq == 0 {
		first, err := m.log.Locate(ctx, m.key, head, m.found.From())
		if err != nil {
			return err
		}
		m.found, m.read = m.found.With(first.Events), first.Mark
	}
	for commit, err := range m.log.Read(ctx, m.key, m.read, head) {
		if err != nil {
			return err
		}
		m.found, m.read = m.found.With(commit.Events), commit.Mark
	}
	return nil
}

// moderation brings a write's readers up to the state that it is about to be decided on.
func (a *attempt) moderation(ctx context.Context, write *pendingWrite) (map[string]board.Moderation, error) {
	if len(write.moderation) == 0 {
		return nil, nil
	}
	found := map[string]board.Moderation{}
	for key, reader := range write.moderation {
		pending := a.main
		if key == write.other {
			pending = a.other
		}
		if err := reader.readTo(ctx, pending.base.Head); err != nil {
			return nil, err
		}
		found[key.BoardID()] = reader.found.With(pending.events)
	}
	return found, nil
}
