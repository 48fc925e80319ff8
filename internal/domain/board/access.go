package board

import (
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// UserIDPrefix starts every user's id. A workspace whose id is a user's id is that user's personal
// workspace. A personal workspace has no events, and the user is its only member.
const UserIDPrefix = "usr_"

// Short names for the roles.
const (
	noRole    = boardlogv1.Role_ROLE_UNSPECIFIED
	viewer    = boardlogv1.Role_ROLE_VIEWER
	commenter = boardlogv1.Role_ROLE_COMMENTER
	editor    = boardlogv1.Role_ROLE_EDITOR
	admin     = boardlogv1.Role_ROLE_ADMIN
)

// Caller is the user who makes a request, with the data besides board membership that determines their role.
type Caller struct {
	ID   string
	Role boardlogv1.ServerRole
	// Aliases are the ids of the users that were merged into the caller.
	Aliases []string
	// Workspaces holds the current state of the workspaces that the decision needs, by id. A workspace
	// that is missing from the map gives the caller no role.
	Workspaces map[string]*State
	// OnlyBoards lists the boards that the caller's token is limited to. Empty means no limit.
	OnlyBoards []string
	// OnlyWorkspace is the workspace that the caller's account or token is limited to. Empty means no limit.
	OnlyWorkspace string
	// WorkspaceToken is true if that limit is the token's. The user may then have roles elsewhere.
	WorkspaceToken bool
	// Isolated is true if workspaces are tenants. Workspaces must then hold the workspace of each board.
	Isolated bool
}

// IsPersonalWorkspace reports whether workspaceID is a user's own workspace.
func IsPersonalWorkspace(workspaceID string) bool {
	return strings.HasPrefix(workspaceID, UserIDPrefix)
}

// SharedWorkspace returns the workspace whose members may see the board, or "" if it is private.
func (s *State) SharedWorkspace() string {
	if s.Board().GetVisibility() != boardlogv1.Visibility_VISIBILITY_WORKSPACE {
		return ""
	}
	return s.Board().GetWorkspaceId()
}

// RoleOn returns the caller's role on a board or workspace. That is the highest role that they get
// from their membership, the board's workspace or their server role. If workspaces are isolated,
// only a workspace's members have a role on its boards, and its admins are admins of all of them.
func (c Caller) RoleOn(state *State) boardlogv1.Role {
	switch settings := state.Board(); {
	case settings == nil:
		if state.Get(api.WorkspaceKey) == nil {
			return noRole
		}
	case !c.ReachesWorkspace(settings.GetWorkspaceId()):
		return noRole
	case c.Isolated:
		if inWorkspace := c.RoleInWorkspace(settings.GetWorkspaceId()); inWorkspace == noRole || inWorkspace == admin {
			return max(inWorkspace, c.roleEverywhere())
		}
	}
	role := max(c.roleEverywhere(), state.Get(api.MemberKey(c.ID)).GetMember().GetRole())
	if workspaceID := state.SharedWorkspace(); workspaceID != "" {
		role = max(role, c.RoleInWorkspace(workspaceID))
	}
	return c.capped(role)
}

// RoleInWorkspace returns the caller's role in a workspace, personal or not.
func (c Caller) RoleInWorkspace(workspaceID string) boardlogv1.Role {
	switch state := c.Workspaces[workspaceID]; {
	case !c.ReachesWorkspace(workspaceID):
		return noRole
	case workspaceID == c.ID:
		return c.capped(admin)
	case IsPersonalWorkspace(workspaceID):
		return c.roleEverywhere()
	case state != nil:
		return c.RoleOn(state)
	}
	return noRole
}

// Require refuses a caller whose role on the board is below need. A caller with no role at all
// gets the same refusal as for a board that doesn't exist.
func (c Caller) Require(boardID string, state *State, need boardlogv1.Role) error {
	role := c.RoleOn(state)
	if role == noRole || !c.Reaches(boardID) {
		return refusal.NoBoard(boardID)
	}
	return requireRole(role, need)
}

// MayRepeatPurge reports whether the caller may learn that a board has been purged. A purge also
// removes the board's members, so only operators and the user who purged the board may.
func (c Caller) MayRepeatPurge(boardID string, tombstone *boardlogv1.Event) bool {
	return c.Reaches(boardID) && (c.Is(tombstone.GetActorId()) || c.roleEverywhere() == admin)
}

// Reaches reports whether the caller's token may be used on a board. It does not check the caller's role.
func (c Caller) Reaches(boardID string) bool {
	return len(c.OnlyBoards) == 0 || slices.Contains(c.OnlyBoards, boardID)
}

// RequireInWorkspace is Require for a workspace.
func (c Caller) RequireInWorkspace(workspaceID string, need boardlogv1.Role) error {
	if len(c.OnlyBoards) > 0 {
		return refusal.New(refusal.Forbidden, "this token is limited to some boards, and has no role in a workspace")
	}
	role := c.RoleInWorkspace(workspaceID)
	if role == noRole {
		return refusal.New(refusal.NotFound, "workspace %q does not exist, or you are not a member of it", workspaceID)
	}
	return requireRole(role, need)
}

func requireRole(role, need boardlogv1.Role) error {
	if role < need {
		return refusal.New(refusal.Forbidden, "this needs %s, and you have %s", need, role)
	}
	return nil
}

// SeesEveryBoard reports whether the caller's server role lets them see boards without being a member.
func (c Caller) SeesEveryBoard() bool { return c.roleEverywhere() != noRole }

func (c Caller) roleEverywhere() boardlogv1.Role {
	switch c.Role {
	case boardlogv1.ServerRole_SERVER_ROLE_OPERATOR:
		return admin
	case boardlogv1.ServerRole_SERVER_ROLE_AUDITOR:
		return viewer
	default:
		return noRole
	}
}

// capped lowers an auditor's role to viewer, so that no membership lets an auditor write.
func (c Caller) capped(role boardlogv1.Role) boardlogv1.Role {
	if c.Role == boardlogv1.ServerRole_SERVER_ROLE_AUDITOR {
		return min(role, viewer)
	}
	return role
}

// requireWriter refuses an auditor. The role check is not enough, because a few commands need no role above viewer.
func (c Caller) requireWriter() error {
	if c.Role == boardlogv1.ServerRole_SERVER_ROLE_AUDITOR {
		return refusal.New(refusal.Forbidden, "an auditor may only read")
	}
	return nil
}
