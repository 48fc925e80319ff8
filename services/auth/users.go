package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/server/tenancy"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/users"
)

const usersPerPage = 500

// Service implements UserService.
type Service struct {
	Users         *users.Directory
	Authenticator *Authenticator
	Walls         tenancy.Walls
	Audit         *auditlog.Log
}

// NoUser is the refusal for an id that names no user.
func NoUser(userID string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no user with the id %q; ids start with %s", userID, board.UserIDPrefix)
}

// GetCaller implements UserService.
func (Service) GetCaller(ctx context.Context, _ *boardlogv1.GetCallerRequest) (*boardlogv1.GetCallerResponse, error) {
	return &boardlogv1.GetCallerResponse{User: UserOf(ctx), IsolatedWorkspaces: access.Isolated(ctx)}, nil
}

// GetUserNames implements UserService.
func (s Service) GetUserNames(
	ctx context.Context, request *boardlogv1.GetUserNamesRequest,
) (*boardlogv1.GetUserNamesResponse, error) {
	maySee, err := s.Walls.Names(ctx, UserOf(ctx))
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for _, userID := range request.GetUserIds() {
		found, err := s.Users.Recent(ctx, userID)
		if err != nil {
			return nil, err
		}
		visible, err := maySee(found.GetUser())
		if err != nil {
			return nil, err
		}
		if name := found.GetUser().GetName(); visible && name != "" {
			names[userID] = name
		}
	}
	return &boardlogv1.GetUserNamesResponse{Names: names}, nil
}

// ListUsers implements UserService.
func (s Service) ListUsers(ctx context.Context, request *boardlogv1.ListUsersRequest) (*boardlogv1.ListUsersResponse, error) {
	userIDs, shows, err := s.listable(ctx, request.GetWorkspaceId())
	if err != nil {
		return nil, err
	}
	userIDs = slices.DeleteFunc(userIDs, func(id string) bool { return id <= request.GetPageToken() })
	response := new(boardlogv1.ListUsersResponse)
	if len(userIDs) > usersPerPage {
		userIDs = userIDs[:usersPerPage]
		response.NextPageToken = userIDs[usersPerPage-1]
	}
	for _, userID := range userIDs {
		found, err := s.Users.Current(ctx, userID)
		if err != nil {
			return nil, err
		}
		if found.GetUser() != nil && shows(found.GetUser()) {
			response.Users = append(response.Users, found.GetUser())
		}
	}
	return response, nil
}

// CreateUser implements UserService.
func (s Service) CreateUser(
	ctx context.Context, request *boardlogv1.CreateUserRequest,
) (*boardlogv1.CreateUserResponse, error) {
	if err := RequireOperator(ctx); err != nil {
		return nil, err
	}
	if err := checkName(request.GetName()); err != nil {
		return nil, err
	}
	response := &boardlogv1.CreateUserResponse{User: &boardlogv1.User{
		Id: board.UserIDPrefix + ids.New(), Name: request.GetName(), Email: request.GetEmail(),
		Role: cmp.Or(request.GetRole(), boardlogv1.ServerRole_SERVER_ROLE_USER), CreatedAt: timestamppb.Now(),
	}}
	_, err := s.Users.Update(ctx, response.GetUser().GetId(), func(added *stored.Account) error {
		added.User = proto.CloneOf(response.GetUser())
		response.Token = addToken(added, &boardlogv1.TokenInfo{Name: "first"})
		return s.Users.Store().IndexEmail(ctx, added.GetUser())
	})
	if err == nil {
		err = Record(ctx, s.Audit, About(response.GetUser(), auditlog.UserCreated, "role", response.GetUser().GetRole().String()))
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

// UpdateUser implements UserService.
func (s Service) UpdateUser(
	ctx context.Context, request *boardlogv1.UpdateUserRequest,
) (*boardlogv1.UpdateUserResponse, error) {
	if err := s.requireMayUpdate(ctx, request); err != nil {
		return nil, err
	}
	ctx = natsconn.Essential(context.WithoutCancel(ctx)) // Once it is recorded, it goes on if the caller leaves.
	audit := s.newRecorder()
	changed, err := s.updateExisting(ctx, request.GetUserId(), func(changed *stored.Account) error {
		user, before := changed.GetUser(), proto.CloneOf(changed.GetUser())
		user.Role = cmp.Or(request.GetRole(), user.GetRole())
		if request.Name != nil {
			user.Name = request.GetName()
		}
		if request.Disabled != nil {
			user.Disabled = request.GetDisabled()
		}
		if user.GetId() == accounts.OperatorID &&
			(user.GetDisabled() || user.GetRole() != boardlogv1.ServerRole_SERVER_ROLE_OPERATOR) {
			return keepOperator()
		}
		if user.GetWorkspaceId() != "" && user.GetRole() != boardlogv1.ServerRole_SERVER_ROLE_USER {
			return refusal.New(refusal.Invalid, "this user belongs to workspace %q, and cannot have a server role", user.GetWorkspaceId())
		}
		if err := checkName(user.GetName()); err != nil && request.Name != nil {
			return err
		}
		return audit.record(ctx, updateEntries(before, user)...)
	})
	if err != nil {
		return nil, err
	}
	return &boardlogv1.UpdateUserResponse{User: changed.GetUser()}, nil
}

// EraseUser implements UserService.
func (s Service) EraseUser(ctx context.Context, request *boardlogv1.EraseUserRequest) (*boardlogv1.EraseUserResponse, error) {
	if err := s.requireManager(ctx, request.GetUserId()); err != nil {
		return nil, err
	}
	return &boardlogv1.EraseUserResponse{}, s.Erase(ctx, request.GetUserId())
}

// Erase is EraseUser for a caller who has been authorized.
func (s Service) Erase(ctx context.Context, userID string) error {
	ctx = natsconn.Essential(context.WithoutCancel(ctx)) // It goes on if the caller leaves.
	audit := s.newRecorder()
	_, err := s.Users.Update(ctx, userID, func(erased *stored.Account) error {
		switch user := erased.GetUser(); {
		case user == nil:
			return NoUser(userID)
		case user.GetId() == accounts.OperatorID:
			return keepOperator()
		case !user.GetErased():
			if err := audit.record(ctx, About(user, auditlog.UserErased)); err != nil {
				return err
			}
		}
		loginKeys := erased.GetLoginKeys()
		// Reset also drops fields that only a newer build knows, which may be personal too.
		erased.Reset()
		proto.Merge(erased, accounts.Erased(userID, loginKeys))
		return nil
	})
	if err != nil {
		return err
	}
	return s.Users.Store().FinishErasure(ctx, userID)
}

func (s Service) updateExisting(
	ctx context.Context, userID string, change func(*stored.Account) error,
) (*stored.Account, error) {
	return s.Users.Update(ctx, userID, func(existing *stored.Account) error {
		if existing.GetUser() == nil || existing.GetUser().GetErased() {
			return NoUser(userID)
		}
		return change(existing)
	})
}

func checkName(name string) error {
	if strings.TrimSpace(name) == "" {
		return refusal.New(refusal.Invalid, "a user's name cannot be blank")
	}
	return nil
}

func keepOperator() error {
	return refusal.New(refusal.Forbidden,
		"the first operator cannot be disabled, demoted or erased; revoke its tokens instead")
}
