package tenants

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/users"
)

// CreateManagedUser implements TenantService.
func (s Service) CreateManagedUser(
	ctx context.Context, request *boardlogv1.CreateManagedUserRequest,
) (*boardlogv1.CreateManagedUserResponse, error) {
	id := request.GetWorkspaceId()
	caller, err := access.Caller(ctx, s.Accounts.Walls.Boards.Current, auth.UserOf(ctx), id)
	if err == nil {
		err = caller.RequireInWorkspace(id, boardlogv1.Role_ROLE_ADMIN)
	}
	switch {
	case err != nil:
		return nil, err
	case !caller.Isolated:
		return nil, refusal.New(refusal.Forbidden, "a workspace has managed users only on a server that was started with --isolate-workspaces")
	case board.IsPersonalWorkspace(id):
		return nil, refusal.New(refusal.Invalid, "a personal workspace has no other members")
	case strings.TrimSpace(request.GetName()) == "":
		return nil, refusal.New(refusal.Invalid, "a user's name cannot be blank")
	}
	// The account is stored first, since only a user who exists can become a member. It gets its name last, because
	// the workspace's admins can neither list nor erase an account that has failed to join.
	user, err := s.ensureUser(ctx, request)
	if err != nil {
		return nil, err
	}
	position, err := s.ensureMember(ctx, id, user.GetId(), request.GetRole())
	if err == nil && user.GetName() == "" {
		user, err = s.nameUser(context.WithoutCancel(ctx), user.GetId(), request.GetName())
	}
	if err != nil {
		return nil, err
	}
	return &boardlogv1.CreateManagedUserResponse{User: user, Position: position}, nil
}

// ensureMember gives a user a role, and returns a position that includes it. If no role is asked for, it changes
// nothing for a present or former member, so that their next visit does not undo a removal.
func (s Service) ensureMember(ctx context.Context, workspaceID, userID string, role boardlogv1.Role) (position string, _ error) {
	walls := s.Accounts.Walls
	if role == boardlogv1.Role_ROLE_UNSPECIFIED {
		if err := walls.Catalog.Sync(ctx); err != nil {
			return "", err
		}
		if walls.Catalog.EverMember(workspaceID, userID) {
			view, err := walls.Boards.Current(ctx, eventlog.Workspace(workspaceID))
			return view.Head.Position().String(), err
		}
	}
	member := &boardlogv1.SetMember{UserId: userID, Role: cmp.Or(role, boardlogv1.Role_ROLE_EDITOR)}
	commands := []*boardlogv1.WorkspaceCommand{{Kind: &boardlogv1.WorkspaceCommand_SetMember{SetMember: member}}}
	joined, err := s.Commands.SubmitWorkspace(ctx, &boardlogv1.SubmitWorkspaceRequest{WorkspaceId: workspaceID, Commands: commands})
	return joined.GetPosition(), err
}

// nameUser gives a new account its name, unless it has got one or has been erased meanwhile.
func (s Service) nameUser(ctx context.Context, userID, name string) (*boardlogv1.User, error) {
	account, err := s.Accounts.Users.Update(ctx, userID, func(account *stored.Account) error {
		user := account.GetUser()
		if user == nil || user.GetName() != "" || user.GetErased() {
			return users.ErrUnchanged
		}
		user.Name = name
		return nil
	})
	return account.GetUser(), err
}

func (s Service) ensureUser(ctx context.Context, request *boardlogv1.CreateManagedUserRequest) (*boardlogv1.User, error) {
	workspaceID := request.GetWorkspaceId()
	userID := board.UserIDPrefix + ids.Derived("managed", workspaceID, cmp.Or(request.GetKey(), ids.New()))
	account, err := s.Accounts.Users.Update(ctx, userID, func(account *stored.Account) error {
		switch known := account.GetUser(); {
		case known.GetWorkspaceId() == workspaceID:
			return users.ErrUnchanged
		case known != nil:
			return refusal.New(refusal.IDTaken, "the user with this key has been erased; choose another key")
		}
		account.User = &boardlogv1.User{
			Id: userID, WorkspaceId: workspaceID,
			Role: boardlogv1.ServerRole_SERVER_ROLE_USER, CreatedAt: timestamppb.Now(),
		}
		entry := auth.About(account.GetUser(), auditlog.UserCreated, "role", account.GetUser().GetRole().String())
		entry.ActorId = auth.UserOf(ctx).GetId()
		return s.Accounts.Audit.RecordOnce(ctx, auditlog.UserCreated+userID, entry)
	})
	return account.GetUser(), err
}
