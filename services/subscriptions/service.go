// Package subscriptions serves SubscriptionService: durable subscriptions that workers pull from, and webhooks.
//
// Each subscription is a consumer. The node that holds the consumers' lease has them all in memory, and answers every
// call. Other nodes authenticate a call and forward it there. Access is checked for each delivery, as the owner.
package subscriptions

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/server/webhook"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/system/broadcast"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/users"
)

// Config is what a Service needs. Zero times mean the defaults.
type Config struct {
	Conn      *natsconn.Conn
	Log       *eventlog.Log
	Boards    *boardcache.Cache
	Summaries *boardsummary.Cache
	State     *statestore.Store
	Users     *users.Directory
	Logger    *slog.Logger

	// Allowed lists the private ranges that webhooks may call.
	Allowed webhook.Allowed
	// MaxWait is the longest that a pull waits.
	MaxWait time.Duration
	// PauseAfter is how long a webhook's receiver may fail every attempt before the webhook is paused.
	PauseAfter time.Duration
}

// Service implements SubscriptionService.
type Service struct {
	config Config
	// host is set while this node holds the lease.
	host    atomic.Pointer[host]
	hosting broadcast.Notifier
	// erased gets a signal when a user is seen to be erased, or a workspace to be deleted.
	erased chan struct{}
}

// New returns a Service. The caller must pass its Lead method to the consumers' Runner.
func New(config Config) *Service {
	config.MaxWait = cmp.Or(config.MaxWait, defaults.MaxWait)
	config.PauseAfter = cmp.Or(config.PauseAfter, defaults.WebhookPauseAfter)
	s := &Service{config: config, erased: make(chan struct{}, 1)}
	config.Users.AddObserver(erasureWatch(s.erased))
	return s
}

// A webhook goes on sending after the token that set it up has ended.
const setUpWebhook = "set up a webhook"

// CreateSubscription implements SubscriptionService.
func (s *Service) CreateSubscription(
	ctx context.Context, request *boardlogv1.CreateSubscriptionRequest,
) (*boardlogv1.CreateSubscriptionResponse, error) {
	if err := auth.RequireUnlimited(ctx, setUpWebhook); err != nil && request.GetWebhook() != nil {
		return nil, err
	}
	request = proto.CloneOf(request)
	request.SubscriptionId = cmp.Or(request.GetSubscriptionId(), ids.New())
	return call[*boardlogv1.CreateSubscriptionResponse](ctx, s, request)
}

// GetSubscription implements SubscriptionService.
func (s *Service) GetSubscription(
	ctx context.Context, request *boardlogv1.GetSubscriptionRequest,
) (*boardlogv1.GetSubscriptionResponse, error) {
	return call[*boardlogv1.GetSubscriptionResponse](ctx, s, request)
}

// ListSubscriptions implements SubscriptionService.
func (s *Service) ListSubscriptions(
	ctx context.Context, request *boardlogv1.ListSubscriptionsRequest,
) (*boardlogv1.ListSubscriptionsResponse, error) {
	return call[*boardlogv1.ListSubscriptionsResponse](ctx, s, request)
}

// UpdateSubscription implements SubscriptionService.
func (s *Service) UpdateSubscription(
	ctx context.Context, request *boardlogv1.UpdateSubscriptionRequest,
) (*boardlogv1.UpdateSubscriptionResponse, error) {
	if err := auth.RequireUnlimited(ctx, setUpWebhook); err != nil && request.GetWebhook() != nil {
		return nil, err
	}
	return call[*boardlogv1.UpdateSubscriptionResponse](ctx, s, request)
}

// DeleteSubscription implements SubscriptionService.
func (s *Service) DeleteSubscription(
	ctx context.Context, request *boardlogv1.DeleteSubscriptionRequest,
) (*boardlogv1.DeleteSubscriptionResponse, error) {
	return call[*boardlogv1.DeleteSubscriptionResponse](ctx, s, request)
}

// PauseSubscription implements SubscriptionService.
func (s *Service) PauseSubscription(
	ctx context.Context, request *boardlogv1.PauseSubscriptionRequest,
) (*boardlogv1.PauseSubscriptionResponse, error) {
	return call[*boardlogv1.PauseSubscriptionResponse](ctx, s, request)
}

// ResumeSubscription implements SubscriptionService.
func (s *Service) ResumeSubscription(
	ctx context.Context, request *boardlogv1.ResumeSubscriptionRequest,
) (*boardlogv1.ResumeSubscriptionResponse, error) {
	return call[*boardlogv1.ResumeSubscriptionResponse](ctx, s, request)
}

// SeekSubscription implements SubscriptionService.
func (s *Service) SeekSubscription(
	ctx context.Context, request *boardlogv1.SeekSubscriptionRequest,
) (*boardlogv1.SeekSubscriptionResponse, error) {
	return call[*boardlogv1.SeekSubscriptionResponse](ctx, s, request)
}

// Pull implements SubscriptionService. It waits and takes in separate calls to the lease holder. Otherwise a forwarded
// call whose caller has gone would still take deliveries, and hold up their boards until they return.
func (s *Service) Pull(ctx context.Context, request *boardlogv1.PullRequest) (*boardlogv1.PullResponse, error) {
	until := time.Now().Add(min(request.GetWait().AsDuration(), s.config.MaxWait))
	take := &boardlogv1.PullRequest{SubscriptionId: request.GetSubscriptionId(), Limit: request.GetLimit()}
	for {
		response, err := call[*boardlogv1.PullResponse](ctx, s, take)
		left := time.Until(until)
		if err != nil || len(response.GetDeliveries()) > 0 || left <= 0 {
			return response, err
		}
		await := &boardlogv1.PullRequest{SubscriptionId: take.GetSubscriptionId(), Wait: durationpb.New(min(left, longestAwait))}
		if _, err := call[*boardlogv1.PullResponse](ctx, s, await); err != nil {
			return nil, err
		}
	}
}

// Ack implements SubscriptionService.
func (s *Service) Ack(ctx context.Context, request *boardlogv1.AckRequest) (*boardlogv1.AckResponse, error) {
	return call[*boardlogv1.AckResponse](ctx, s, request)
}

// SkipDelivery implements SubscriptionService.
func (s *Service) SkipDelivery(
	ctx context.Context, request *boardlogv1.SkipDeliveryRequest,
) (*boardlogv1.SkipDeliveryResponse, error) {
	return call[*boardlogv1.SkipDeliveryResponse](ctx, s, request)
}

// RotateWebhookSecret implements SubscriptionService.
func (s *Service) RotateWebhookSecret(
	ctx context.Context, request *boardlogv1.RotateWebhookSecretRequest,
) (*boardlogv1.RotateWebhookSecretResponse, error) {
	if err := auth.RequireUnlimited(ctx, "get a webhook's secret"); err != nil {
		return nil, err
	}
	return call[*boardlogv1.RotateWebhookSecretResponse](ctx, s, request)
}

// TestWebhook implements SubscriptionService.
func (s *Service) TestWebhook(
	ctx context.Context, request *boardlogv1.TestWebhookRequest,
) (*boardlogv1.TestWebhookResponse, error) {
	return call[*boardlogv1.TestWebhookResponse](ctx, s, request)
}

// ListWebhookAttempts implements SubscriptionService.
func (s *Service) ListWebhookAttempts(
	ctx context.Context, request *boardlogv1.ListWebhookAttemptsRequest,
) (*boardlogv1.ListWebhookAttemptsResponse, error) {
	return call[*boardlogv1.ListWebhookAttemptsResponse](ctx, s, request)
}

// GetOutbound implements SubscriptionService.
func (s *Service) GetOutbound(
	ctx context.Context, request *boardlogv1.GetOutboundRequest,
) (*boardlogv1.GetOutboundResponse, error) {
	return call[*boardlogv1.GetOutboundResponse](ctx, s, request)
}

// SetOutbound implements SubscriptionService.
func (s *Service) SetOutbound(
	ctx context.Context, request *boardlogv1.SetOutboundRequest,
) (*boardlogv1.SetOutboundResponse, error) {
	if err := auth.RequireOperator(ctx); err != nil {
		return nil, err
	}
	return call[*boardlogv1.SetOutboundResponse](ctx, s, request)
}
