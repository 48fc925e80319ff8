package replay

import (
	"context"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// logFilter decides what one call of ReplayLog gets.
type logFilter struct {
	*boardlogv1.ReplayLogRequest
	user *boardlogv1.User
	// seesAll is true for an operator or an auditor whose token is not limited to some boards or to a workspace.
	seesAll bool
	// plain is true for the only kind of call that the first release accepted. Its clients may tell a board's
	// frame from a workspace's by the workspace id, and expect no heartbeats unless they follow.
	plain bool
}

func newLogFilter(request *boardlogv1.ReplayLogRequest, user *boardlogv1.User) (logFilter, error) {
	f := logFilter{ReplayLogRequest: request, user: user}
	f.seesAll = board.Caller{Role: user.GetRole()}.SeesEveryBoard() && len(user.GetTokenScope().GetBoardIds()) == 0 &&
		access.OnlyWorkspace(user) == ""
	f.plain = f.seesAll && f.GetWorkspaceId() == "" && len(f.GetTypes()) == 0 &&
		!f.GetFromNow() && !f.GetSkipImported() && !f.GetWithWorkspace() && !f.GetWithWorkspaceEvents()
	for i, pattern := range f.GetTypes() {
		if !schema.KnownType(pattern) {
			return f, refusal.New(refusal.Invalid, "types[%d]: %.80q is not a type of event, or a kind such as card; the types are %s",
				i, pattern, strings.Join(schema.EventTypes(), ", "))
		}
	}
	return f, nil
}

// considers reports whether a history may be wanted, going by its key alone.
func (f logFilter) considers(key eventlog.Key) bool {
	if key.BoardID() == "" {
		if wanted := f.GetWorkspaceId(); wanted != "" {
			return f.GetWithWorkspaceEvents() && wanted == key.WorkspaceID()
		}
		return f.seesAll || f.GetWithWorkspaceEvents()
	}
	return board.Caller{OnlyBoards: f.user.GetTokenScope().GetBoardIds()}.Reaches(key.BoardID())
}

// admits reports whether the caller wants and may see a history that the filter considers. now is its summary.
func (f logFilter) admits(ctx context.Context, key eventlog.Key, now boardcache.View, summaries boardcache.Source) (bool, error) {
	if workspaceID := key.WorkspaceID(); workspaceID != "" && !f.seesAll {
		caller, err := access.Caller(ctx, summaries, f.user, workspaceID)
		return err == nil && caller.RequireInWorkspace(workspaceID, boardlogv1.Role_ROLE_VIEWER) == nil, err
	}
	if wanted := f.GetWorkspaceId(); wanted != "" && key.BoardID() != "" && wanted != now.State.Board().GetWorkspaceId() {
		return false, nil
	}
	if f.seesAll {
		return true, nil
	}
	_, err := access.Authorize(ctx, summaries, f.user, key.BoardID(), boardlogv1.Role_ROLE_VIEWER)
	if refusal.ReasonOf(err) == refusal.BoardNotFound {
		return false, nil
	}
	return err == nil, err
}

// events returns the wanted events of a decoded commit, without the text that the board has redacted since.
func (f logFilter) events(commit *eventlog.Commit, now *board.State) []*boardlogv1.Event {
	if f.GetSkipImported() && commit.Imported() {
		return nil
	}
	return slices.DeleteFunc(now.BlankAll(commit.Events), func(event *boardlogv1.Event) bool {
		return !schema.AnyTypeMatches(f.GetTypes(), event.GetType())
	})
}
