package command

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// RecoveryStep is one request of a bulk undo or a rewind.
type RecoveryStep struct {
	RecoveryID, BoardID string
	// OtherBoardID is the second board, if the step moves a card between two.
	OtherBoardID string
	// Workspaces are the workspaces that the step may transfer the board to.
	Workspaces []string
	// Decide must be pure: it runs again after each conflict.
	Decide func(state *board.State, request board.Request) (board.Step, error)
}

// NewRequestID returns a request id that api.RecoveryOf recognises.
func (r RecoveryStep) NewRequestID() string { return r.RecoveryID + "-" + ids.New() }

// Recover stores a step for the caller. It returns what was stored, and its place in the whole log.
func (s Service) Recover(ctx context.Context, next RecoveryStep) (step board.Step, position string, _ error) {
	// The write is alone in its commit, so if an append turns out to be stored, it was that of the last decision.
	write := &pendingWrite{
		key: eventlog.Board(next.BoardID), alone: true, workspaces: next.Workspaces, confirm: s.confirmOnBoard,
		user: auth.UserOf(ctx), tokenID: auth.TokenIDOf(ctx), requestID: next.NewRequestID(),
	}
	if next.OtherBoardID != "" {
		write.other = eventlog.Board(next.OtherBoardID)
	}
	write.decide = func(state *board.State, request board.Request) (_ board.Decision, err error) {
		step, err = next.Decide(state, request)
		return step.Decision, err
	}
	result, err := s.submitToBoard(ctx, write)
	if err != nil || len(result.events) == 0 {
		return step, "", err
	}
	step.Events = result.events
	return step, result.position.String(), nil
}

// WorkspacesIn returns the workspace that undoing an event would transfer its board to, if any.
func WorkspacesIn(event *boardlogv1.Event) []string {
	var found undone
	found.note(event)
	return found.workspaces
}
