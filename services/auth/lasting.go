package auth

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// RequireUnlimited refuses a token that has a scope or expires. Use it for a call that sets up access which would
// outlast the token, or be wider. A browser's session passes. what completes "a limited token cannot".
func RequireUnlimited(ctx context.Context, what string) error {
	if isLimited(callerOf(ctx).token) {
		return refusal.New(refusal.Forbidden, "a token that expires or has a scope cannot %s", what)
	}
	return nil
}

// IsUnlimitedOperator reports whether the caller is an operator whose token passes RequireUnlimited. Only such a caller
// could add any user, or act as one.
func IsUnlimitedOperator(ctx context.Context) bool {
	return IsOperator(UserOf(ctx)) && !isLimited(callerOf(ctx).token)
}

func isLimited(token *boardlogv1.TokenInfo) bool {
	return token.GetScope() != nil || token.GetExpiresAt() != nil && !token.GetSession()
}
