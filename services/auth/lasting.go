package auth

import (
	"context"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// RequireUnlimited refuses a token that has a scope or expires. Use it for a call that sets up access which would
// outlast the token, or be wider. A browser's session passes. what completes "a limited token cannot".
func RequireUnlimited(ctx context.Context, what string) error {
	token := callerOf(ctx).token
	if token.GetScope() != nil || token.GetExpiresAt() != nil && !token.GetSession() {
		return refusal.New(refusal.Forbidden, "a token that expires or has a scope cannot %s", what)
	}
	return nil
}
