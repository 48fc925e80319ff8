package access

import (
	"cmp"
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

type isolationKey struct{}

// WithIsolation returns a context in which every check treats workspaces as tenants. A server with isolated
// workspaces gives one to each request and each background task.
func WithIsolation(ctx context.Context) context.Context {
	return context.WithValue(ctx, isolationKey{}, true)
}

// Isolated reports whether workspaces are tenants.
func Isolated(ctx context.Context) bool { return ctx.Value(isolationKey{}) != nil }

// WorkspaceOf returns the workspace on which roles on a board depend, or "" if there is none. Pass it to Caller.
func WorkspaceOf(ctx context.Context, state *board.State) string {
	if Isolated(ctx) {
		return state.Board().GetWorkspaceId()
	}
	return state.SharedWorkspace()
}

// OnlyWorkspace returns the workspace that a user's account or token is limited to, or "".
func OnlyWorkspace(user *boardlogv1.User) string {
	return cmp.Or(user.GetWorkspaceId(), user.GetTokenScope().GetWorkspaceId())
}
