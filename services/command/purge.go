package command

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/services/auth"
)

// PurgeBoard implements BoardService. All access ends as soon as the tombstone is stored. The history is then
// removed, even if the caller has disconnected. If that removal fails, an erasure.Sweeper does it later.
func (s Service) PurgeBoard(ctx context.Context, request *boardlogv1.PurgeBoardRequest) (*boardlogv1.PurgeBoardResponse, error) {
	tombstone, err := s.PurgeBoardIn(ctx, request.GetBoardId(), "")
	if err != nil {
		return nil, err
	}
	return &boardlogv1.PurgeBoardResponse{Position: tombstone.Position().String()}, nil
}

// PurgeBoardIn is PurgeBoard. Unless workspaceID is empty, it treats a board of another workspace as missing.
func (s Service) PurgeBoardIn(ctx context.Context, boardID, workspaceID string) (eventlog.Mark, error) {
	permit := func(caller board.Caller, state *board.State) error {
		if workspaceID != "" && state.Board().GetWorkspaceId() != workspaceID {
			return refusal.NoBoard(boardID)
		}
		return caller.Require(boardID, state, boardlogv1.Role_ROLE_ADMIN)
	}
	view, caller, err := access.AuthorizeCaller(ctx, s.Writer.boards.Current, auth.UserOf(ctx), boardID, boardlogv1.Role_ROLE_ADMIN)
	if err == nil {
		err = permit(caller, view.State)
	}
	if err == nil {
		err = auth.Record(natsconn.Essential(ctx), s.Audit, &boardlogv1.AuditEntry{
			Action: auditlog.BoardPurged, BoardId: boardID, WorkspaceId: view.State.Board().GetWorkspaceId(),
		})
	}
	return s.purge(ctx, eventlog.Board(boardID), permit, err)
}

// PurgeWorkspace removes a workspace's own history, as PurgeBoard does for a board. It leaves the workspace's
// boards. A caller who may not purge it gets the refusal for a board that does not exist.
func (s Service) PurgeWorkspace(ctx context.Context, workspaceID string) (eventlog.Mark, error) {
	return s.purge(ctx, eventlog.Workspace(workspaceID), func(caller board.Caller, state *board.State) error {
		if !caller.ReachesWorkspace(workspaceID) {
			return refusal.NoBoard(workspaceID)
		}
		return caller.Require(workspaceID, state, boardlogv1.Role_ROLE_ADMIN)
	}, nil)
}

// purge appends a tombstone if permit allows it, and removes the history. If the purge has been refused already,
// it only finishes an earlier one.
func (s Service) purge(
	ctx context.Context, key eventlog.Key, permit func(board.Caller, *board.State) error, refused error,
) (eventlog.Mark, error) {
	write, err := newWrite(ctx, "", &boardlogv1.PurgeBoardRequest{BoardId: key.BoardID()})
	if err != nil {
		return eventlog.Mark{}, err
	}
	write.key, write.alone, write.erases = key, true, true
	write.decide = func(state *board.State, request board.Request) (board.Decision, error) {
		if err := permit(request.Caller, state); err != nil {
			return board.Decision{}, err
		}
		tombstone := board.PurgeEvent(state, request)
		return board.Decision{Outcome: board.Outcome{Events: []*boardlogv1.Event{tombstone}, State: state.Apply(tombstone)}}, nil
	}
	var result answer
	if err = refused; err == nil {
		result, err = s.Writer.submit(ctx, write)
	}
	ctx = context.WithoutCancel(ctx)
	tombstone := eventlog.Mark{StreamSeq: result.position.Seq, Tag: result.position.Tag}
	if refusal.ReasonOf(err) == refusal.BoardNotFound {
		tombstone, err = s.earlierPurge(ctx, write)
	}
	if err != nil {
		return eventlog.Mark{}, err
	}
	if err := s.Writer.log.Purge(ctx, key, tombstone); err != nil {
		return tombstone, err
	}
	return tombstone, s.Writer.eraseFiles(ctx, key)
}

// earlierPurge returns the tombstone of a board that is already purged, if the caller may repeat
// the purge. Any other caller gets the refusal for a board that never existed.
func (s Service) earlierPurge(ctx context.Context, write *pendingWrite) (eventlog.Mark, error) {
	noBoard := refusal.NoBoard(write.key.BoardID())
	caller, err := access.Caller(ctx, s.Writer.boards.Current, write.user)
	if err != nil {
		return eventlog.Mark{}, err
	}
	head, err := s.Writer.log.Head(ctx, write.key)
	if err != nil {
		return eventlog.Mark{}, err
	}
	if head == nil || !head.Purged {
		return eventlog.Mark{}, noBoard
	}
	if err := head.Decode(); err != nil {
		return eventlog.Mark{}, err
	}
	if !caller.MayRepeatPurge(write.key.BoardID(), head.Events[len(head.Events)-1]) {
		return eventlog.Mark{}, noBoard
	}
	return head.Mark, nil
}
