package auth

import (
	"context"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/telemetry"
)

type callerKey struct{}

type caller struct {
	user *boardlogv1.User
	Grant
}

// WithUser returns a context for work done on behalf of a user.
func WithUser(ctx context.Context, user *boardlogv1.User) context.Context {
	return context.WithValue(ctx, callerKey{}, caller{user: user})
}

// WithGrant returns a context for work done under a verified credential. It puts the token's scope on
// the user, so that every authorization check sees it.
func WithGrant(ctx context.Context, granted Grant) context.Context {
	user := granted.account.GetUser()
	telemetry.TraceOf(ctx).SetUser(user.GetId())
	if scope := granted.token.GetScope(); scope != nil {
		user = proto.CloneOf(user)
		user.TokenScope = scope
	}
	return context.WithValue(ctx, callerKey{}, caller{user, granted})
}

func callerOf(ctx context.Context) caller {
	found, _ := ctx.Value(callerKey{}).(caller)
	return found
}

// UserOf returns the authenticated caller. Every call of the API has one.
func UserOf(ctx context.Context) *boardlogv1.User { return callerOf(ctx).user }

// TokenIDOf returns the id of the caller's token or session. It is "" for other credentials, such as a JWT.
func TokenIDOf(ctx context.Context) string { return callerOf(ctx).token.GetId() }

// IsOperator reports whether a user is an operator, to whom no limit per user applies.
func IsOperator(user *boardlogv1.User) bool {
	return user.GetRole() == boardlogv1.ServerRole_SERVER_ROLE_OPERATOR
}

// RequireOperator refuses every caller but an operator.
func RequireOperator(ctx context.Context) error {
	if !IsOperator(UserOf(ctx)) {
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
