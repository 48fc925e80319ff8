package board

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// ReachesWorkspace reports whether the caller's account and token may be used in a workspace. It does not check
// the caller's role.
func (c Caller) ReachesWorkspace(workspaceID string) bool {
	return c.OnlyWorkspace == "" || c.OnlyWorkspace == workspaceID
}

// mayNameInRule reports whether the caller's rule may move cards to a board. A rule acts with all the rights of its
// author, and the board may be in any workspace by then. So a token for one workspace may name no board.
func (c Caller) mayNameInRule(boardID string) bool { return c.Reaches(boardID) && !c.WorkspaceToken }

// DefaultWorkspace returns where the caller's new board goes if they name no workspace.
func (c Caller) DefaultWorkspace() string { return cmp.Or(c.OnlyWorkspace, c.ID) }

// RequireMayTakeOut refuses to let a board, or a card or a copy of it, go to another workspace. It applies only
// if workspaces are isolated, and not to the admins of the board's workspace.
func (c Caller) RequireMayTakeOut(from *State, toWorkspaceID string) error {
	workspaceID := from.Board().GetWorkspaceId()
	if !c.Isolated || workspaceID == toWorkspaceID || max(c.roleEverywhere(), c.RoleInWorkspace(workspaceID)) == admin {
		return nil
	}
	return refusal.New(refusal.Forbidden, "only an admin of workspace %q may take its boards or cards elsewhere", workspaceID)
}

// requireInsider refuses to add someone to a board of an isolated workspace that they are not in. The refusal
// is the same whether or not that user exists.
func (tx *transaction) requireInsider(userID string) error {
	settings := tx.state.Board()
	if !tx.caller().Isolated || settings == nil || userID == tx.caller().ID {
		return nil
	}
	workspaceID := settings.GetWorkspaceId()
	if (Caller{ID: userID, Workspaces: tx.caller().Workspaces}).RoleInWorkspace(workspaceID) != noRole {
		return nil
	}
	if IsPersonalWorkspace(workspaceID) {
		return refusal.New(refusal.NotFound,
			"user %q is not in this board's workspace, which is a personal one; transfer the board to share it", userID)
	}
	return refusal.New(refusal.NotFound, "user %q is not a member of workspace %q; add them there first", userID, workspaceID)
}

func (c Caller) requireMayCreateWorkspace() error {
	switch {
	case c.Isolated && c.roleEverywhere() != admin:
		return refusal.New(refusal.Forbidden, "only an operator may make a workspace on this server")
	case c.OnlyWorkspace != "":
		return refusal.New(refusal.Forbidden, "you are limited to workspace %q, and cannot make another", c.OnlyWorkspace)
	}
	return nil
}

func (tx *transaction) setWorkspaceLimits(command *boardlogv1.SetWorkspaceLimits) error {
	if tx.caller().roleEverywhere() != admin {
		return refusal.New(refusal.Forbidden, "only an operator may set a workspace's limits")
	}
	others := proto.CloneOf(orEmpty(command.GetLimits()))
	others.FileBytes = 0 // The quota of files holds on any server.
	if !tx.caller().Isolated && proto.Size(others) > 0 {
		return invalid("a workspace's limits apply only on a server that was started with --isolate-workspaces")
	}
	record, err := tx.edit(api.WorkspaceKey)
	if err != nil {
		return err
	}
	record.GetWorkspace().Limits = nil
	if proto.Size(command.GetLimits()) > 0 {
		record.GetWorkspace().Limits = command.GetLimits()
	}
	return tx.emit(api.EventWorkspaceLimitsChanged, "", tx.state.putting(record))
}

// DropFormerMember returns the events that take a user off a board, if it is in the workspace that they have left.
// The caller, who must be an admin of that workspace, takes the place of the board's last admin.
func DropFormerMember(state *State, request Request, workspaceID, userID string) (Outcome, error) {
	tx := newTransaction(request.Target, state, &request)
	member := state.Get(api.MemberKey(userID))
	if member == nil || state.Board().GetWorkspaceId() != workspaceID {
		return tx.outcome(), nil
	}
	if err := tx.require(admin); err != nil {
		return Outcome{}, err
	}
	if member.GetMember().GetRole() == admin && state.totals.admins == 1 {
		if err := tx.setMember(&boardlogv1.SetMember{UserId: tx.caller().ID, Role: admin}); err != nil {
			return Outcome{}, err
		}
	}
	if err := tx.removeMember(&boardlogv1.RemoveMember{UserId: userID}); err != nil {
		return Outcome{}, err
	}
	return tx.outcome(), nil
}
