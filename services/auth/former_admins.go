package auth

import (
	"cmp"
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/users"
)

// RevokeTokensMadeBy revokes the tokens that former admins of a workspace made for its other members, since they may
// have kept the secrets. An operator's stay, because an operator needs no role to make them. It goes on if the
// caller leaves, and past an account that it cannot change.
func (s Service) RevokeTokensMadeBy(ctx context.Context, workspaceID string, formerAdmins []string) error {
	ctx = natsconn.Essential(context.WithoutCancel(ctx))
	var makers []string
	for _, userID := range formerAdmins {
		account, err := s.Users.Current(ctx, userID)
		if err != nil {
			return err
		}
		if !IsOperator(account.GetUser()) {
			makers = append(append(makers, userID), account.GetUser().GetAliasIds()...)
		}
	}
	if len(makers) == 0 {
		return nil
	}
	if err := s.Walls.Catalog.Sync(ctx); err != nil {
		return err
	}
	var failed error
	for _, userID := range s.Walls.Catalog.EverMembers(workspaceID) {
		err := s.revokeWhere(ctx, userID, func(owner *boardlogv1.User, token *boardlogv1.TokenInfo) bool {
			reaches := cmp.Or(owner.GetWorkspaceId(), token.GetScope().GetWorkspaceId())
			return reaches == workspaceID && slices.Contains(makers, token.GetCreatedBy())
		})
		if refusal.ReasonOf(err) == refusal.Unavailable {
			return err // Each other account would wait and fail in the same way.
		}
		failed = cmp.Or(failed, err)
	}
	return failed
}

// revokeWhere revokes those of a user's tokens that match.
func (s Service) revokeWhere(ctx context.Context, userID string, match func(*boardlogv1.User, *boardlogv1.TokenInfo) bool) error {
	// Look first, since even an update that changes nothing may write.
	found, err := s.Users.Current(ctx, userID)
	matches := func(token *stored.Token) bool { return match(found.GetUser(), token.GetInfo()) }
	if err != nil || !slices.ContainsFunc(found.GetTokens(), matches) {
		return err
	}
	_, err = s.Users.Update(ctx, userID, func(owner *stored.Account) error {
		var kept []*stored.Token
		for _, token := range owner.GetTokens() {
			if hasExpired(token) || !match(owner.GetUser(), token.GetInfo()) {
				kept = append(kept, token)
				continue
			}
			entry := aboutToken(owner.GetUser(), auditlog.TokenRevoked, token.GetInfo())
			entry.ActorId = UserOf(ctx).GetId()
			if err := s.Audit.RecordOnce(ctx, auditlog.TokenRevoked+token.GetInfo().GetId(), entry); err != nil {
				return err
			}
		}
		if len(kept) == len(owner.GetTokens()) {
			return users.ErrUnchanged
		}
		owner.Tokens = kept
		return nil
	})
	return err
}
