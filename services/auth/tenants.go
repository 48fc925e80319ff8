package auth

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/stored"
)

// The limits on tokens that a workspace's admin makes for a member whose account is not the workspace's own.
const (
	memberTokenDefault = time.Hour
	memberTokenLongest = 24 * time.Hour
	// memberTokens is how many such tokens a user has for one workspace. One more ends the oldest, so that a
	// workspace cannot use up the user's limit.
	memberTokens = 100
)

// authority is a caller's power over one user's account.
type authority struct {
	userID string
	// whole is true for the user themselves, for operators, and for the admins of a managed user's workspace.
	whole bool
	// workspaces matters if whole is false. The caller then manages only the tokens that are limited to these.
	workspaces []string
}

func (a authority) covers(token *boardlogv1.TokenInfo) bool {
	return a.whole || slices.Contains(a.workspaces, token.GetScope().GetWorkspaceId())
}

// authorityOver returns what the caller may do with a user's tokens. An empty id means the caller.
func (s Service) authorityOver(ctx context.Context, userID string) (authority, error) {
	caller := UserOf(ctx)
	if userID != "" && userID != caller.GetId() {
		return s.authorityAsAdmin(ctx, userID)
	}
	if only := caller.GetTokenScope().GetWorkspaceId(); only != "" {
		return authority{userID: caller.GetId(), workspaces: []string{only}}, nil
	}
	return authority{userID: caller.GetId(), whole: true}, nil
}

// authorityAsAdmin returns the caller's power over a user as an operator or as a workspace's admin. Its refusal is
// the same whether or not the user exists.
func (s Service) authorityAsAdmin(ctx context.Context, userID string) (authority, error) {
	if err := RequireOperator(ctx); err == nil || !access.Isolated(ctx) {
		return authority{userID: userID, whole: true}, err
	}
	administered, err := s.Walls.Administered(ctx, UserOf(ctx))
	if err != nil {
		return authority{}, err
	}
	if len(administered) == 0 {
		return authority{}, notTheirAdmin()
	}
	account, err := s.Users.Current(ctx, userID)
	if err != nil {
		return authority{}, err
	}
	found := authorityIn(administered, account.GetUser())
	if !found.whole && len(found.workspaces) == 0 {
		return authority{}, notTheirAdmin()
	}
	return found, nil
}

// authorityIn returns the power over a user that comes from being an admin of some workspaces. That is none over
// an operator or an auditor.
func authorityIn(administered map[string]*board.State, user *boardlogv1.User) authority {
	found := authority{userID: user.GetId()}
	if user.GetRole() != boardlogv1.ServerRole_SERVER_ROLE_USER {
		return found
	}
	found.whole = administered[user.GetWorkspaceId()] != nil
	for _, id := range slices.Sorted(maps.Keys(administered)) {
		if administered[id].Get(api.MemberKey(user.GetId())) != nil {
			found.workspaces = append(found.workspaces, id)
		}
	}
	return found
}

func notTheirAdmin() error {
	return refusal.New(refusal.Forbidden, "only an operator or an admin of the user's workspace may do this")
}

func notManaged() error {
	return refusal.New(refusal.Forbidden,
		"only an operator may do this to a user whom the workspace does not manage; you can change their role, or remove them")
}

// requireManager refuses every caller but an operator, or an admin of the workspace that manages a user.
func (s Service) requireManager(ctx context.Context, userID string) error {
	found, err := s.authorityAsAdmin(ctx, userID)
	if err == nil && !found.whole {
		return notManaged()
	}
	return err
}

// requireMayUpdate lets a workspace's admins change only a managed user's name, and disable them.
func (s Service) requireMayUpdate(ctx context.Context, request *boardlogv1.UpdateUserRequest) error {
	rest := proto.CloneOf(request)
	rest.UserId, rest.Name, rest.Disabled = "", nil, nil
	if proto.Size(rest) > 0 {
		return RequireOperator(ctx)
	}
	return s.requireManager(ctx, request.GetUserId())
}

// narrow returns a request for a token, limited to what the caller may hand out.
func (a authority) narrow(callerID string, asked *boardlogv1.CreateTokenRequest) (*boardlogv1.CreateTokenRequest, error) {
	if a.whole {
		return asked, nil
	}
	narrowed := proto.CloneOf(asked)
	switch named := asked.GetScope().GetWorkspaceId(); {
	case named == "" && len(a.workspaces) > 1:
		return nil, refusal.New(refusal.Invalid,
			"this user is in several of your workspaces; name the token's workspace in scope.workspaceId, or with --workspace")
	case named == "":
		proto.Merge(narrowed, &boardlogv1.CreateTokenRequest{Scope: &boardlogv1.TokenScope{WorkspaceId: a.workspaces[0]}})
	case !slices.Contains(a.workspaces, named):
		return nil, refusal.New(refusal.Forbidden, "you cannot make this user a token for workspace %q", named)
	}
	switch {
	case a.userID == callerID:
	case asked.GetExpiresIn() == nil:
		narrowed.ExpiresIn = durationpb.New(memberTokenDefault)
	case asked.GetExpiresIn().AsDuration() > memberTokenLongest:
		return nil, refusal.New(refusal.Forbidden,
			"a token for a member lasts %v at most; for a longer one, add a managed user", memberTokenLongest)
	}
	return narrowed, nil
}

// checkWorkspaceScope refuses a token that could never be used.
func checkWorkspaceScope(owner *boardlogv1.User, workspaceID string) error {
	switch {
	case workspaceID == "":
		return nil
	case owner.GetRole() != boardlogv1.ServerRole_SERVER_ROLE_USER:
		return refusal.New(refusal.Invalid, "an operator's or an auditor's token cannot be limited to a workspace")
	case owner.GetWorkspaceId() != "" && owner.GetWorkspaceId() != workspaceID:
		return refusal.New(refusal.Invalid, "this user belongs to workspace %q, and reaches no other", owner.GetWorkspaceId())
	}
	return nil
}

// dropOldMemberToken keeps a user to memberTokens tokens that others made for one workspace.
func dropOldMemberToken(owner *stored.Account, workspaceID string) {
	var made []int
	for i, token := range owner.GetTokens() {
		if info := token.GetInfo(); info.GetCreatedBy() != "" && info.GetScope().GetWorkspaceId() == workspaceID {
			made = append(made, i)
		}
	}
	if len(made) > memberTokens {
		owner.Tokens = slices.Delete(owner.Tokens, made[0], made[0]+1)
	}
}

// listable returns the ids of the users that the caller may list, in order: all of them, or those of one workspace,
// or those of the workspaces that the caller administers. shows tells which of those users to show.
func (s Service) listable(
	ctx context.Context, workspaceID string,
) (userIDs []string, shows func(*boardlogv1.User) bool, err error) {
	notAuditor := RequireAuditor(ctx)
	if notAuditor == nil && workspaceID == "" {
		userIDs, err = s.Users.Store().IDs(ctx)
		return userIDs, func(*boardlogv1.User) bool { return true }, err
	}
	if notAuditor != nil && !access.Isolated(ctx) {
		return nil, nil, notAuditor
	}
	workspaces, err := s.Walls.Overseen(ctx, UserOf(ctx), workspaceID)
	if err != nil {
		return nil, nil, err
	}
	for id := range workspaces {
		userIDs = append(userIDs, s.Walls.Catalog.EverMembers(id)...)
	}
	slices.Sort(userIDs)
	return slices.Compact(userIDs), func(user *boardlogv1.User) bool {
		for id, state := range workspaces {
			if id == user.GetWorkspaceId() || state.Get(api.MemberKey(user.GetId())) != nil {
				return true
			}
		}
		return false
	}, nil
}
