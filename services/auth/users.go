package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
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
	// Issuer is the URL of the server's OpenID Connect issuer, if it has one.
	Issuer string
}

// NoUser is the refusal for an id that names no user.
func NoUser(userID string) *refusal.Error { return users.NoUser(userID) }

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
	response := &boardlogv1.GetUserNamesResponse{Names: map[string]string{}, MergedInto: map[string]string{}}
	for _, userID := range request.GetUserIds() {
		found, err := s.Users.Recent(ctx, userID)
		if err != nil {
			return nil, err
		}
		visible, err := maySee(found.GetUser())
		if err == nil && visible && found.GetUser().GetMergedInto() != "" {
			found, err = s.Users.Resolve(ctx, userID)
		}
		if err != nil {
			return nil, err
		}
		if user := found.GetUser(); visible && user.GetName() != "" {
			response.Names[userID] = user.GetName()
			if user.GetId() != userID {
				response.MergedInto[userID] = user.GetId()
			}
		}
	}
	return response, nil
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

// UpdateUser implements UserService.
func (s Service) UpdateUser(
	ctx context.Context, request *boardlogv1.UpdateUserRequest,
) (*boardlogv1.UpdateUserResponse, error) {
	if err := s.requireMayUpdate(ctx, request); err != nil {
		return nil, err
	}
	ctx = natsconn.Essential(context.WithoutCancel(ctx)) // Once it is recorded, it goes on if the caller leaves.
	audit := s.newRecorder()
	changed, err := s.Users.UpdateWithAddress(ctx, request.GetUserId(), request.GetEmail(), func(changed *stored.Account) error {
		if err := requireLive(request.GetUserId(), changed.GetUser()); err != nil {
			return err
		}
		if request.Email != nil && !users.SameAddress(request.GetEmail(), changed.GetUser().GetEmail()) {
			// Check now, so that a refused change is not recorded.
			if err := s.Users.RequireFree(ctx, request.GetEmail(), changed.GetUser().GetWorkspaceId()); err != nil {
				return err
			}
		}
		user, before := changed.GetUser(), proto.CloneOf(changed.GetUser())
		user.Role = cmp.Or(request.GetRole(), user.GetRole())
		if request.Name != nil {
			user.Name = request.GetName()
		}
		if request.Email != nil {
			user.Email = request.GetEmail()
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
		users.SettleImported(changed)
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
	// The id of a merged user stands for the whole person.
	person, err := s.Users.ResolveCurrent(ctx, request.GetUserId())
	if err != nil {
		return nil, err
	}
	userID := cmp.Or(person.GetUser().GetId(), request.GetUserId())
	if err := s.requireManager(ctx, userID); err != nil {
		return nil, err
	}
	return &boardlogv1.EraseUserResponse{}, s.Erase(ctx, userID)
}

// Erase erases a user, and every user who was merged into that one. The caller must have been authorized.
func (s Service) Erase(ctx context.Context, userID string) error {
	if userID == accounts.OperatorID {
		return keepOperator()
	}
	ctx = natsconn.Essential(context.WithoutCancel(ctx)) // It goes on if the caller leaves.
	return s.Users.Erase(ctx, userID, func(user *boardlogv1.User) error {
		return Record(ctx, s.Audit, About(user, auditlog.UserErased))
	})
}

func (s Service) updateExisting(
	ctx context.Context, userID string, change func(*stored.Account) error,
) (*stored.Account, error) {
	return s.Users.Update(ctx, userID, func(existing *stored.Account) error {
		if err := requireLive(userID, existing.GetUser()); err != nil {
			return err
		}
		return change(existing)
	})
}

// requireLive refuses a user who does not exist, or has been erased or merged.
func requireLive(userID string, user *boardlogv1.User) error {
	switch {
	case user == nil || user.GetErased():
		return NoUser(userID)
	case user.GetMergedInto() != "":
		return users.MergedAway(user)
	}
	return nil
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
