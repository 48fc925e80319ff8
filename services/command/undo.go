package command

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// undone holds the earlier requests that a request's undo commands refer to, and the other boards
// and workspaces that those requests involve.
type undone struct {
	byCommand   map[int]board.Undone
	otherBoards []string
	workspaces  []string
}

func (s Service) findUndone(ctx context.Context, write *pendingWrite, commands []*boardlogv1.Command) (undone, error) {
	if !slices.ContainsFunc(commands, func(command *boardlogv1.Command) bool { return command.GetUndo() != nil }) {
		return undone{}, nil
	}
	ctx, release, err := s.Writer.boards.Reserve(ctx, searchBytes)
	defer release()
	if err != nil {
		return undone{}, err
	}
	view, err := access.Authorize(ctx, s.Writer.boards.Current, write.user, write.key.BoardID(), boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return undone{}, err
	}
	found, bytes := undone{byCommand: map[int]board.Undone{}}, 0
	for i, command := range commands {
		if command.GetUndo() == nil {
			continue
		}
		target, err := s.findTarget(ctx, write, view, command.GetUndo())
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			return undone{}, refused.AtCommand(i)
		} else if err != nil {
			return undone{}, err
		}
		found.byCommand[i] = target
		for _, event := range target.Events {
			found.note(event)
		}
		own, other := sizeOf(target.Events), sizeOf(target.OtherEvents)
		// These events stay in memory while the request is queued, so they count toward the queue's byte limit.
		bytes, write.bytes = bytes+own, write.bytes+own+other
		// An undo is about as large as the events that it undoes, so this request would be too large to append.
		if bytes > 2*limits.RequestEventBytes.Max {
			return undone{}, limits.RequestEventBytes.Check(bytes)
		}
		if _, _, err := s.Writer.boards.Reserve(ctx, own+other); err != nil {
			return undone{}, err
		}
	}
	return found, nil
}

func sizeOf(events []*boardlogv1.Event) (bytes int) {
	for _, event := range events {
		bytes += proto.Size(event)
	}
	return bytes
}

func (u *undone) note(event *boardlogv1.Event) {
	if half := event.GetOtherHalf(); half != nil {
		u.otherBoards = append(u.otherBoards, half.GetBoardId())
	}
	for _, change := range event.GetChanges() {
		if settings := change.GetBefore().GetBoard(); settings != nil {
			u.workspaces = append(u.workspaces, settings.GetWorkspaceId())
		}
	}
}

func (s Service) findTarget(
	ctx context.Context,
	write *pendingWrite,
	view boardcache.View,
	undo *boardlogv1.Undo,
) (target board.Undone, err error) {
	if requestID := undo.GetRequestId(); requestID != "" {
		// The zero cursor looks through the whole history, however old the request is.
		request := dedup.Request{Key: write.key, ActorID: write.user.GetId(), ID: requestID, Since: &api.Cursor{}}
		applied, err := s.Writer.findRequest(ctx, view, request)
		if err != nil {
			return target, err
		}
		if applied == nil {
			return target, refusal.New(refusal.NotFound, "no request of yours with the id %q changed this board", requestID)
		}
		target.Events = slices.Clone(applied.Events)
	} else if target.Events, err = s.requestAt(ctx, write.key, view, undo.GetSeq()); err != nil {
		return target, err
	}
	for _, event := range target.Events {
		// For a move between boards, also load the events on the other board. Skip a move that names this same
		// board. That can happen if the board was imported under the id of a board that its cards once moved to.
		if half := event.GetOtherHalf(); half != nil && half.GetBoardId() != write.key.BoardID() {
			other, err := access.Authorize(ctx, s.Writer.boards.Current, write.user, half.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
			if err == nil {
				target.OtherEvents, err = s.requestAt(ctx, eventlog.Board(half.GetBoardId()), other, half.GetSeq())
			}
			return target, err
		}
	}
	return target, nil
}

// requestAt returns the events of the request that holds event seq.
func (s Service) requestAt(ctx context.Context, key eventlog.Key, view boardcache.View, seq uint64) ([]*boardlogv1.Event, error) {
	if seq == 0 || seq > view.Head.Seq {
		return nil, refusal.New(refusal.NotFound, "%s has no event %d; its last is %d", key, seq, view.Head.Seq)
	}
	commit, err := s.Writer.log.Locate(ctx, key, view.Head, seq)
	if err != nil {
		return nil, err
	}
	if commit.Purged {
		return nil, refusal.NoBoard(key.BoardID())
	}
	return slices.Clone(commit.Request(seq)), nil
}

// blanked returns the requests without the text that the boards have redacted, so that an undo
// cannot bring it back.
func (u *undone) blanked(state, other *board.State) map[int]board.Undone {
	if len(u.byCommand) == 0 {
		return nil
	}
	blanked := make(map[int]board.Undone, len(u.byCommand))
	for i, target := range u.byCommand {
		blanked[i] = board.Undone{
			Events: state.BlankAll(target.Events), OtherEvents: other.BlankAll(target.OtherEvents),
		}
	}
	return blanked
}
