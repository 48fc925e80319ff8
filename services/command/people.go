package command

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// ReplaceUser stores the events of board.ReplaceUser, with an operator as their actor. It returns the position of
// the last one, or "" if there was nothing to change.
func (w *Writer) ReplaceUser(ctx context.Context, key eventlog.Key, actorID, fromID, intoID string) (position string, _ error) {
	for {
		result, err := w.submit(ctx, &pendingWrite{
			key: key, requestID: "merge-" + ids.New(),
			user: &boardlogv1.User{Id: actorID, Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR},
			decide: func(state *board.State, request board.Request) (board.Decision, error) {
				outcome, err := board.ReplaceUser(state, request, fromID, intoID)
				return board.Decision{Outcome: outcome}, err
			},
		})
		if err != nil || len(result.events) == 0 {
			return position, err
		}
		position = result.position.String()
	}
}

// RaiseRole stores the events of board.RaiseRole, with an admin as their actor. It does not check that the admin may
// know the user, so call it only with the user's consent, or for a user that the admin manages.
func (w *Writer) RaiseRole(ctx context.Context, key eventlog.Key, admin *boardlogv1.User, userID string, role boardlogv1.Role) error {
	if err := w.dropOldRoles(ctx, admin, key.WorkspaceID(), userID); err != nil {
		return err
	}
	_, err := w.submit(ctx, &pendingWrite{
		key: key, requestID: ids.New(), user: admin,
		decide: func(state *board.State, request board.Request) (board.Decision, error) {
			outcome, err := board.RaiseRole(state, request, userID, role)
			return board.Decision{Outcome: outcome}, err
		},
	})
	return err
}

// keepAnAdmin refuses an outcome that takes away the last admin who can sign in. The domain model only counts
// admins, since it knows nothing about accounts. A Service with no directory leaves it at that.
func (s Service) keepAnAdmin(ctx context.Context, outcome board.Outcome) error {
	former := board.FormerAdmins(outcome.Events)
	if len(former) == 0 || s.Users == nil {
		return nil
	}
	if kept, err := s.anyCanAdminister(ctx, outcome.State.Admins()); kept || err != nil {
		return err
	}
	if lost, err := s.anyCanAdminister(ctx, former); !lost {
		return err
	}
	return refusal.New(refusal.LastAdmin, "someone who can sign in must stay admin, and the other admins are erased, "+
		"disabled, auditors or not signed in yet; make someone else an admin first")
}

func (s Service) anyCanAdminister(ctx context.Context, userIDs []string) (bool, error) {
	for _, userID := range userIDs {
		if can, err := s.Users.CanAdminister(ctx, userID); can || err != nil {
			return can, err
		}
	}
	return false, nil
}
