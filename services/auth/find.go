package auth

import (
	"context"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// FindUser implements UserService. Disabled users are not found.
func (s Service) FindUser(ctx context.Context, request *boardlogv1.FindUserRequest) (*boardlogv1.FindUserResponse, error) {
	email := strings.TrimSpace(request.GetEmail())
	userIDs, err := s.Users.Store().WithEmail(ctx, email)
	if err != nil {
		return nil, err
	}
	var found *boardlogv1.User
	for _, userID := range userIDs {
		holder, err := s.Users.Current(ctx, userID)
		visible := false
		if err == nil {
			visible, err = s.Walls.MaySee(ctx, UserOf(ctx), holder.GetUser())
		}
		switch user := holder.GetUser(); {
		case err != nil:
			return nil, err
		case !visible || user.GetDisabled() || !strings.EqualFold(user.GetEmail(), email):
		case found != nil:
			return nil, refusal.New(refusal.Conflict,
				"several users have the address %q; ask the person for their user id", email)
		default:
			found = &boardlogv1.User{Id: user.GetId(), Name: user.GetName(), Email: user.GetEmail()}
		}
	}
	if found == nil {
		return nil, refusal.New(refusal.NotFound, "no user has the address %q; they may have to sign in once first", email)
	}
	return &boardlogv1.FindUserResponse{User: found}, nil
}
