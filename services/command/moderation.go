package command

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// moderationReader reads one board's log to find who deleted the comments that an undo would
// restore. The board's state doesn't record that.
type moderationReader struct {
	log *eventlog.Log
	key eventlog.Key
	// found is the result so far, and read is the last commit that it includes.
	found board.Moderation
	read  eventlog.Mark
}

// readModeration creates a write's moderation readers and reads the log up to the cached head. It
// runs before the write is queued, so that this slow read does not delay other writes.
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
		found := board.ModerationFor(undoneThere).By(write.user.GetId(), write.user.GetAliasIds())
		reader := &moderationReader{log: s.Writer.log, key: key, found: found}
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

// moderation updates a write's moderation readers to the state on which the write will be decided.
// It returns their results by board id.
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
