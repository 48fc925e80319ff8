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
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/users"
)

const usersPerPage = 500

// Service implements UserService.
type Service struct {
	Users         *users.Directory
	Authenticator *Authenticator
	// EraseMore removes what other services keep of a user, once the account is erased.
	EraseMore func(ctx context.Context, userID string) error
}

// NoUser is the refusal for an id that names no user.
func NoUser(userID string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no user with the id %q; ids start with %s", userID, board.UserIDPrefix)
}

// GetCaller implements UserService.
func (Service) GetCaller(ctx context.Context, _ *boardlogv1.GetCallerRequest) (*boardlogv1.GetCallerResponse, error) {
	return &boardlogv1.GetCallerResponse{User: UserOf(ctx)}, nil
}

// GetUserNames implements UserService.
func (s Service) GetUserNames(
	ctx context.Context, request *boardlogv1.GetUserNamesRequest,
) (*boardlogv1.GetUserNamesResponse, error) {
	names := map[string]string{}
	for _, userID := range request.GetUserIds() {
		found, err := s.Users.Recent(ctx, userID)
		if err != nil {
			return nil, err
		}
		if name := found.GetUser().GetName(); name != "" {
			names[userID] = name
		}
	}
	return &boardlogv1.GetUserNamesResponse{Names: names}, nil
}

// ListUsers implements UserService.
func (s Service) ListUsers(ctx context.Context, request *boardlogv1.ListUsersRequest) (*boardlogv1.ListUsersResponse, error) {
	if err := RequireAuditor(ctx); err != nil {
		return nil, err
	}
	userIDs, err := s.Users.Store().IDs(ctx)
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
		if found.GetUser() != nil {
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
	if err != nil {
		return nil, err
	}
	return response, nil
}

// UpdateUser implements UserService.
func (s Service) UpdateUser(
	ctx context.Context, request *boardlogv1.UpdateUserRequest,
) (*boardlogv1.UpdateUserResponse, error) {
	if err := RequireOperator(ctx); err != nil {
		return nil, err
	}
	changed, err := s.updateExisting(natsconn.Essential(ctx), request.GetUserId(), func(changed *stored.Account) error {
		user := changed.GetUser()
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
		if request.Name != nil {
			return checkName(user.GetName())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &boardlogv1.UpdateUserResponse{User: changed.GetUser()}, nil
}

// EraseUser implements UserService.
func (s Service) EraseUser(ctx context.Context, request *boardlogv1.EraseUserRequest) (*boardlogv1.EraseUserResponse, error) {
	if err := RequireOperator(ctx); err != nil {
		return nil, err
	}
	ctx = natsconn.Essential(context.WithoutCancel(ctx)) // It goes on if the caller leaves.
	_, err := s.Users.Update(ctx, request.GetUserId(), func(erased *stored.Account) error {
		switch user := erased.GetUser(); {
		case user == nil:
			return NoUser(request.GetUserId())
		case user.GetId() == accounts.OperatorID:
			return keepOperator()
		}
		loginKeys := erased.GetLoginKeys()
		// Reset also drops fields that only a newer build knows, which may be personal too.
		erased.Reset()
		proto.Merge(erased, accounts.Erased(request.GetUserId(), loginKeys))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := s.Users.Store().FinishErasure(ctx, request.GetUserId()); err != nil || s.EraseMore == nil {
		return &boardlogv1.EraseUserResponse{}, err
	}
	return &boardlogv1.EraseUserResponse{}, s.EraseMore(ctx, request.GetUserId())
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
