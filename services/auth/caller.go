package auth

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/refusal"
)

type userKey struct{}

// WithUser returns a context for work done on behalf of a user.
func WithUser(ctx context.Context, user *boardlogv1.User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// UserOf returns the authenticated caller. Every call of the API has one.
func UserOf(ctx context.Context) *boardlogv1.User {
	user, _ := ctx.Value(userKey{}).(*boardlogv1.User)
	return user
}

// RequireOperator refuses every caller but an operator.
func RequireOperator(ctx context.Context) error {
	if UserOf(ctx).GetRole() != boardlogv1.ServerRole_SERVER_ROLE_OPERATOR {
		return refusal.New(refusal.Forbidden, "only an operator may do this")
	}
	return nil
}

// RequireAuditor refuses every caller but an auditor or an operator.
func RequireAuditor(ctx context.Context) error {
	if UserOf(ctx).GetRole() != boardlogv1.ServerRole_SERVER_ROLE_AUDITOR && RequireOperator(ctx) != nil {
		return refusal.New(refusal.Forbidden, "only an operator or an auditor may do this")
	}
	return nil
}
