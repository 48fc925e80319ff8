package subscriptions

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// inWorkspaceScope reports whether the caller's token reaches a subscription, as far as its limit to one workspace
// goes. Like a token for some boards, it reaches no webhook.
func (h *host) inWorkspaceScope(ctx context.Context, settings *boardlogv1.Subscription) (bool, error) {
	only := auth.UserOf(ctx).GetTokenScope().GetWorkspaceId()
	switch {
	case only == "":
		return true, nil
	case settings.GetWebhook() != nil:
		return false, nil
	case settings.GetBoardId() == "":
		return settings.GetWorkspaceId() == only, nil
	}
	view, err := h.config.Summaries.Current(ctx, eventlog.Board(settings.GetBoardId()))
	return err == nil && view.State.Board().GetWorkspaceId() == only, err
}

// isOrphaned reports whether a subscription's owner has been erased, or its workspace deleted.
func (h *host) isOrphaned(ctx context.Context, settings *boardlogv1.Subscription) (bool, error) {
	owner, err := h.config.Users.Recent(ctx, settings.GetOwnerId())
	if err != nil || owner.GetUser().GetErased() || settings.GetWorkspaceId() == "" {
		return owner.GetUser().GetErased(), err
	}
	view, err := h.config.Summaries.Cached(ctx, eventlog.Workspace(settings.GetWorkspaceId()))
	return view.Purged, err
}

// Observe implements eventlog.Observer. A deleted workspace starts a search for orphaned subscriptions.
func (s *Service) Observe(commit *eventlog.Commit) {
	if commit.Purged && commit.Key.WorkspaceID() != "" {
		select {
		case s.erased <- struct{}{}:
		default:
		}
	}
}

// Reset implements eventlog.Observer.
func (*Service) Reset() {}
