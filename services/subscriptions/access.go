package subscriptions

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/services/auth"
)

func notFound(id string) error {
	return refusal.New(refusal.NotFound, "subscription %q does not exist, or you have no access to it", id)
}

// controls reports whether a user may do everything with a subscription.
func controls(user *boardlogv1.User, settings *boardlogv1.Subscription) bool {
	owns := user.GetId() == settings.GetOwnerId() || slices.Contains(user.GetAliasIds(), settings.GetOwnerId())
	return (owns || auth.IsOperator(user)) && inScope(user, settings)
}

// mayKnowURL reports whether a user may see all of a webhook's URL. A read-only token may not, because the URL often
// lets anyone post to the receiver.
func mayKnowURL(user *boardlogv1.User, settings *boardlogv1.Subscription) bool {
	return controls(user, settings) && !user.GetTokenScope().GetReadOnly()
}

// inScope reports whether a user's token reaches a subscription. One that is limited to some boards reaches only the
// subscriptions of those boards that have no webhook, since a webhook's URL is a secret.
func inScope(user *boardlogv1.User, settings *boardlogv1.Subscription) bool {
	only := user.GetTokenScope().GetBoardIds()
	return len(only) == 0 || slices.Contains(only, settings.GetBoardId()) && settings.GetWebhook() == nil
}

// requireRole refuses a caller who lacks a role on a board or, if boardID is empty, in a workspace. It returns the
// id of the workspace.
func (h *host) requireRole(ctx context.Context, workspaceID, boardID string, need boardlogv1.Role) (string, error) {
	user, source := auth.UserOf(ctx), h.config.Summaries.Current
	if boardID != "" {
		view, err := access.Authorize(ctx, source, user, boardID, need)
		if err != nil {
			return "", err
		}
		return view.State.Board().GetWorkspaceId(), nil
	}
	caller, err := access.Caller(ctx, source, user, workspaceID)
	if err != nil {
		return "", err
	}
	return workspaceID, caller.RequireInWorkspace(workspaceID, need)
}

// administers reports whether the caller is an admin of a board or, if boardID is empty, of a workspace.
func (h *host) administers(ctx context.Context, workspaceID, boardID string) (bool, error) {
	_, err := h.requireRole(ctx, workspaceID, boardID, boardlogv1.Role_ROLE_ADMIN)
	if reason := refusal.ReasonOf(err); reason == refusal.Forbidden || reason == refusal.NotFound || reason == refusal.BoardNotFound {
		return false, nil
	}
	return err == nil, err
}

// visible returns a subscription that the caller controls, or whose board or workspace they administer.
func (h *host) visible(ctx context.Context, id string) (*subscription, error) {
	if err := h.checkUndamaged(ctx, id); err != nil {
		return nil, err
	}
	sub, user := h.lookUp(id), auth.UserOf(ctx)
	if sub == nil || !inScope(user, sub.settings()) {
		return nil, notFound(id)
	}
	if reached, err := h.inWorkspaceScope(ctx, sub.settings()); !reached {
		return nil, cmp.Or(err, notFound(id))
	}
	if controls(user, sub.settings()) {
		return sub, nil
	}
	isAdmin, err := h.administers(ctx, sub.current.Load().GetCountedWorkspaceId(), "")
	if boardID := sub.settings().GetBoardId(); err == nil && !isAdmin && boardID != "" {
		isAdmin, err = h.administers(ctx, "", boardID)
	}
	if err == nil && !isAdmin {
		err = notFound(id)
	}
	return sub, err
}

// controlled returns a subscription that the caller controls.
func (h *host) controlled(ctx context.Context, id string) (*subscription, error) {
	sub, err := h.visible(ctx, id)
	if err == nil && !controls(auth.UserOf(ctx), sub.settings()) {
		err = refusal.New(refusal.Forbidden, "only the owner of subscription %q may do this; you may see it and delete it", id)
	}
	return sub, err
}

// controlledKind is like controlled, for a call that is only for webhooks, or only for the others.
func (h *host) controlledKind(ctx context.Context, id string, isWebhook bool) (*subscription, error) {
	sub, err := h.controlled(ctx, id)
	switch {
	case err != nil || sub.isWebhook() == isWebhook:
		return sub, err
	case isWebhook:
		return nil, refusal.New(refusal.Invalid, "subscription %q is not a webhook", id)
	}
	return nil, refusal.New(refusal.Invalid, "subscription %q is a webhook, so it sends its deliveries by itself", id)
}

// sees reports whether a user may see a board now.
func (h *host) sees(ctx context.Context, user *boardlogv1.User, summary *board.State) (bool, error) {
	caller, err := access.Caller(ctx, h.config.Summaries.Cached, user, access.WorkspaceOf(ctx, summary))
	return err == nil && caller.RoleOn(summary) >= boardlogv1.Role_ROLE_VIEWER, err
}

// admits reports whether an event is to be delivered: the owner may see its board now, and the condition holds. An
// error leaves the event waiting.
func (h *host) admits(ctx context.Context, sub *subscription, delivery consumer.Delivery) (bool, error) {
	now := sub.current.Load()
	account, err := h.config.Users.Resolve(ctx, now.GetSubscription().GetOwnerId())
	if err != nil {
		return false, err
	}
	owner := account.GetUser()
	if owner == nil || owner.GetDisabled() || owner.GetErased() {
		return false, refusal.New(refusal.Forbidden, "the subscription's owner is disabled")
	}
	if sees, err := h.sees(ctx, owner, delivery.Board.State); !sees {
		return false, err
	}
	condition, err := now.condition()
	if err != nil {
		return false, err
	}
	holds, err := condition.Holds(delivery.Event)
	if refusal.ReasonOf(err) != refusal.Invalid {
		return holds, err // A condition that costs too much might be true, so its event waits.
	}
	// The condition has no answer. No retry would change that, so the event must not hold up its board.
	sub.warning.Store(new(fmt.Sprintf("event %d of board %s was left out; %s",
		delivery.Event.GetSeq(), delivery.BoardID, refusal.Of(err).Message)))
	return false, nil
}
