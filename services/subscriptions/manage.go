package subscriptions

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/condition"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/server/webhook"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

const defaultAckWait = 30 * time.Second

// check refuses settings that could never deliver, and names the field at fault.
func check(settings *boardlogv1.Subscription, allowed webhook.Allowed) error {
	for i, pattern := range settings.GetTypes() {
		if !schema.KnownType(pattern) {
			return refusal.New(refusal.Invalid,
				"types[%d]: no event has the type %.80q; give one such as card.moved, or a kind such as card.*", i, pattern)
		}
	}
	if _, err := condition.Compile("condition", settings.GetCondition()); err != nil || settings.GetWebhook() == nil {
		return err
	}
	if settings.GetAckWait() != nil {
		return refusal.New(refusal.Invalid, "ackWait: a webhook has none, because its receiver's answer is the acknowledgement")
	}
	return allowed.CheckURL("webhook.url", settings.GetWebhook().GetUrl())
}

// typesOf reads the types in a request, in which * alone means all.
func typesOf(patterns []string) []string {
	if slices.Equal(patterns, []string{"*"}) {
		return nil
	}
	return patterns
}

func settingsOf(request *boardlogv1.CreateSubscriptionRequest, ownerID string) *boardlogv1.Subscription {
	settings := &boardlogv1.Subscription{
		Id: request.GetSubscriptionId(), OwnerId: ownerID, WorkspaceId: request.GetWorkspaceId(), BoardId: request.GetBoardId(),
		Types: typesOf(request.GetTypes()), Condition: request.GetCondition(), IncludeImported: request.GetIncludeImported(),
		Webhook: proto.CloneOf(request.GetWebhook()), AckWait: request.GetAckWait(), CreatedAt: timestamppb.Now(),
	}
	if hook := settings.GetWebhook(); hook != nil {
		hook.Format = cmp.Or(hook.GetFormat(), boardlogv1.WebhookFormat_WEBHOOK_FORMAT_STANDARD)
	} else if settings.GetAckWait() == nil {
		settings.AckWait = durationpb.New(defaultAckWait)
	}
	return settings
}

func (h *host) create(ctx context.Context, request *boardlogv1.CreateSubscriptionRequest) (*boardlogv1.CreateSubscriptionResponse, error) {
	settings := settingsOf(request, auth.UserOf(ctx).GetId())
	workspaceID, err := h.requireRole(ctx, settings.GetWorkspaceId(), settings.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	if err := check(settings, h.config.Allowed); err != nil {
		return nil, err
	}
	entry := &stored.SubscriptionEntry{Subscription: settings, Consumer: pullKind + ids.New(), CountedWorkspaceId: workspaceID}
	if settings.GetWebhook() != nil {
		entry.Consumer, entry.Secrets = webhookKind+ids.New(), []*stored.WebhookSecret{{Secret: webhook.NewSecret()}}
	}
	if entry.StartStreamSeq, err = h.streamSeqOf(ctx, request.GetAfterPosition()); err != nil {
		return nil, err
	}
	var sub *subscription
	if err := h.changing(ctx, nil, func() (err error) { sub, err = h.insert(ctx, entry); return err }); err != nil {
		return nil, err
	}
	response := new(boardlogv1.CreateSubscriptionResponse)
	if secrets := sub.current.Load().GetSecrets(); len(secrets) > 0 {
		response.Secret = secrets[0].GetSecret()
	}
	response.Subscription, err = h.describe(ctx, sub)
	return response, err
}

// insert stores and starts a new subscription, or returns the one that an equal request has made.
func (h *host) insert(ctx context.Context, entry *stored.SubscriptionEntry) (*subscription, error) {
	settings := entry.GetSubscription()
	if err := h.checkUndamaged(ctx, settings.GetId()); err != nil {
		return nil, err
	}
	if existing := h.lookUp(settings.GetId()); existing != nil {
		settings.CreatedAt = existing.settings().GetCreatedAt()
		if proto.Equal(settings, existing.settings()) {
			return existing, nil
		}
		return nil, refusal.New(refusal.IDTaken,
			"there is already a subscription %q, with another owner or other settings; change that one, or pick another id", settings.GetId())
	}
	if err := h.checkRoom(entry); err != nil {
		return nil, err
	}
	if err := h.store(ctx, entry); err != nil {
		return nil, err
	}
	sub := newSubscription(entry)
	h.add(sub)
	return sub, nil
}

func (h *host) checkRoom(entry *stored.SubscriptionEntry) error {
	inWorkspace, owned := 1, 1
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, other := range h.byID {
		if other.current.Load().GetCountedWorkspaceId() == entry.GetCountedWorkspaceId() {
			inWorkspace++
		}
		if other.settings().GetOwnerId() == entry.GetSubscription().GetOwnerId() {
			owned++
		}
	}
	if err := limits.WorkspaceSubscriptions.Check(inWorkspace); err != nil {
		return err
	}
	return limits.UserSubscriptions.Check(owned)
}

// streamSeqOf reads a position that a caller gave. An empty one is the end of the log.
func (h *host) streamSeqOf(ctx context.Context, position string) (uint64, error) {
	if position == "" {
		return h.config.Log.End(ctx)
	}
	parsed, err := api.ParseCursor(position)
	if err != nil {
		return 0, refusal.New(refusal.CursorMalformed, "afterPosition: %v", err)
	}
	return parsed.Seq, h.config.Log.CheckPosition(ctx, parsed)
}

func (h *host) update(ctx context.Context, request *boardlogv1.UpdateSubscriptionRequest) (*boardlogv1.UpdateSubscriptionResponse, error) {
	sub, err := h.controlled(ctx, request.GetSubscriptionId())
	if err != nil {
		return nil, err
	}
	if request.GetWebhook() != nil && !sub.isWebhook() {
		return nil, refusal.New(refusal.Invalid, "webhook: subscription %q has none; create another one", sub.id)
	}
	err = h.changing(ctx, sub, func() error {
		settings := updated(sub.settings(), request)
		if err := check(settings, h.config.Allowed); err != nil {
			return err
		}
		if err := h.edit(ctx, sub, func(entry *stored.SubscriptionEntry) { entry.Subscription = settings }); err != nil {
			return err
		}
		sub.warning.Store(nil)
		sub.history.forgive()
		h.term.Start(h.running, h.specOf(sub))
		return nil
	})
	if err != nil {
		return nil, err
	}
	described, err := h.describe(ctx, sub)
	return &boardlogv1.UpdateSubscriptionResponse{Subscription: described}, err
}

func updated(before *boardlogv1.Subscription, request *boardlogv1.UpdateSubscriptionRequest) *boardlogv1.Subscription {
	settings := proto.CloneOf(before)
	if len(request.GetTypes()) > 0 {
		settings.Types = typesOf(request.GetTypes())
	}
	if request.Condition != nil {
		settings.Condition = request.GetCondition()
	}
	if request.GetWebhook() != nil {
		proto.Merge(settings.GetWebhook(), request.GetWebhook())
	}
	settings.AckWait = cmp.Or(request.GetAckWait(), settings.GetAckWait())
	return settings
}

func (h *host) delete(ctx context.Context, request *boardlogv1.DeleteSubscriptionRequest) (*boardlogv1.DeleteSubscriptionResponse, error) {
	sub, err := h.visible(ctx, request.GetSubscriptionId())
	if err != nil {
		return nil, err
	}
	return new(boardlogv1.DeleteSubscriptionResponse), h.remove(ctx, sub)
}
