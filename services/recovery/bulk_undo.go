package recovery

import (
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// bulkUndo is one call of BulkUndo.
type bulkUndo struct {
	*job
	request   *boardlogv1.BulkUndoRequest
	selection board.Selection
	// waiting holds the boards that have not been started, and open those that are not finished. A board is started
	// out of turn if a card has moved to or from it.
	waiting map[string]bool
	open    map[string]*boardUndo
}

// BulkUndo implements RecoveryService.
func (s *Service) BulkUndo(
	ctx context.Context, request *boardlogv1.BulkUndoRequest, stream boardlogv1connect.RecoveryServiceBulkUndoServerStream,
) error {
	if err := checkBulkUndo(request); err != nil {
		return err
	}
	if err := s.permitBulkUndo(ctx, request); err != nil {
		return err
	}
	b := &bulkUndo{
		job: s.newJob(request.GetRecoveryId(), request.GetDryRun()), request: request,
		waiting: map[string]bool{}, open: map[string]*boardUndo{},
	}
	b.send = func(step *boardlogv1.RecoveryStep) error {
		return stream.Send(&boardlogv1.BulkUndoResponse{RecoveryId: b.id, Step: step})
	}
	return s.inTurn(ctx, func() error { return b.run(ctx) })
}

func checkBulkUndo(request *boardlogv1.BulkUndoRequest) error {
	since, until, recoveries := request.GetSince(), request.GetUntil(), request.GetUndoRecoveryIds()
	given := []bool{request.GetActorId()+request.GetTokenId() != "", request.GetRuleId() != "", len(recoveries) > 0}
	var problem string
	switch {
	case (request.GetBoardId() == "") == (request.GetWorkspaceId() == ""):
		problem = "give either boardId or workspaceId"
	case len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1:
		problem = "give one of actorId, tokenId, ruleId and undoRecoveryIds; only actorId and tokenId can be combined"
	case since == nil && len(recoveries) == 0:
		problem = "since is missing; give the time from which to undo"
	case since != nil && !since.IsValid() || until != nil && !until.IsValid():
		problem = "a time must lie between the years 1 and 9999"
	case since != nil && until != nil && until.AsTime().Before(since.AsTime()):
		problem = "until is before since"
	case slices.Contains(recoveries, request.GetRecoveryId()):
		problem = "a recovery cannot undo itself; give another recoveryId"
	default:
		return nil
	}
	return refusal.New(refusal.Invalid, "%s", problem)
}

func (s *Service) permitBulkUndo(ctx context.Context, request *boardlogv1.BulkUndoRequest) error {
	if request.GetBoardId() != "" {
		_, _, err := s.authorize(ctx, request.GetBoardId(), boardlogv1.Role_ROLE_EDITOR)
		return err
	}
	caller, err := access.Caller(ctx, s.Boards.Current, auth.UserOf(ctx), request.GetWorkspaceId())
	if err != nil {
		return err
	}
	return caller.RequireInWorkspace(request.GetWorkspaceId(), boardlogv1.Role_ROLE_EDITOR)
}

func (b *bulkUndo) run(ctx context.Context) error {
	if err := b.report(nil); err != nil {
		return err
	}
	if err := b.readSelection(ctx); err != nil {
		return err
	}
	boardIDs, err := b.boardIDs(ctx)
	if err != nil {
		return err
	}
	for _, boardID := range boardIDs {
		b.waiting[boardID] = true
	}
	defer func() {
		for _, unfinished := range b.open {
			unfinished.stop()
		}
	}()
	for _, boardID := range boardIDs {
		if err := b.undoAfter(ctx, boardID, 0); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulkUndo) readSelection(ctx context.Context) (err error) {
	request := b.request
	b.selection = board.Selection{
		TokenID: request.GetTokenId(), RuleID: request.GetRuleId(), RuleOfAnyBoard: request.GetWorkspaceId() != "",
		RecoveryIDs: request.GetUndoRecoveryIds(), WithAccess: request.GetWithAccess(), OwnID: b.id,
	}
	if request.GetSince() != nil {
		b.selection.Since = request.GetSince().AsTime()
	}
	if request.GetUntil() != nil {
		b.selection.Until = request.GetUntil().AsTime()
	}
	if request.GetActorId() != "" {
		b.selection.ActorIDs, err = b.Commands.Users.IDsOf(ctx, request.GetActorId())
	}
	return err
}

// boardIDs returns the request's board, or those of its workspace that the caller may see. It reports each board that
// cannot be read and may be in the workspace.
func (b *bulkUndo) boardIDs(ctx context.Context) (boardIDs []string, _ error) {
	workspaceID, catalog := b.request.GetWorkspaceId(), b.Commands.Walls.Catalog
	if workspaceID == "" {
		return []string{b.request.GetBoardId()}, nil
	}
	doubtful, err := catalog.Doubtful(ctx)
	if err != nil {
		return nil, err
	}
	caller, err := access.Caller(ctx, b.Boards.Current, auth.UserOf(ctx), workspaceID)
	if err != nil {
		return nil, err
	}
	for _, boardID := range slices.Compact(slices.Sorted(slices.Values(append(doubtful, catalog.Boards(workspaceID)...)))) {
		view, err := b.Summaries.Current(ctx, eventlog.Board(boardID))
		switch {
		case aboutBoard(err):
			err = b.reportUnreadable(caller, boardID, err)
		case err != nil:
		case view.State.Board().GetWorkspaceId() == workspaceID && caller.RoleOn(view.State) >= boardlogv1.Role_ROLE_VIEWER:
			boardIDs, err = append(boardIDs, boardID), b.keepAlive()
		}
		if err != nil {
			return nil, err
		}
	}
	return boardIDs, nil
}

func (b *bulkUndo) reportUnreadable(caller board.Caller, boardID string, cause error) error {
	if caller.SeesEveryBoard() {
		return b.report(&boardlogv1.RecoveryStep{BoardId: boardID, Failure: refusal.Of(cause).ToFailure()})
	}
	unnamed := refusal.New(refusal.ReasonOf(cause),
		"a board on this server cannot be read, and may belong to this workspace; an operator can find it with `boardlog verify`")
	return b.report(&boardlogv1.RecoveryStep{Failure: unnamed.ToFailure()})
}

// undoAfter reverses a board's selected events after seq, unless the board is finished or not part of this call. In a
// workspace, a fault of that board is reported, and ends only its own work.
func (b *bulkUndo) undoAfter(ctx context.Context, boardID string, seq uint64) (err error) {
	if b.waiting[boardID] {
		delete(b.waiting, boardID)
		err = b.start(ctx, boardID)
	}
	if undoing := b.open[boardID]; undoing != nil {
		err = undoing.undoAfter(ctx, seq)
		if seq == 0 || err != nil {
			undoing.stop()
			delete(b.open, boardID)
			delete(b.states, boardID)
		}
	}
	if aboutBoard(err) && b.request.GetWorkspaceId() != "" {
		return b.report(&boardlogv1.RecoveryStep{BoardId: boardID, Failure: refusal.Of(err).ToFailure()})
	}
	return err
}
