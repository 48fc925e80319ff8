package subscriptions

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/condition"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/server/webhook"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/fault"
)

// A subscription's consumer has a name that begins with one of these.
const pullKind, webhookKind = "pull.", "webhook."

// host runs every subscription, for one term of the lease.
type host struct {
	config Config
	term   *consumer.Term
	// running ends when the host does. The consumers run under it.
	running  context.Context
	entries  statestore.Table[*stored.SubscriptionEntry]
	attempts statestore.Table[*stored.WebhookAttempts]
	sender   *webhook.Sender
	// sharedRequests bounds the requests beyond the first of each webhook.
	sharedRequests chan struct{}
	// changeTurn is held while anything is stored or deleted.
	changeTurn chan struct{}
	// damaged holds the ids of the entries that could not be loaded. Only load changes it.
	damaged []string

	mu   sync.Mutex
	byID map[string]*subscription
}

// subscription is one subscription in memory.
type subscription struct {
	id       string
	current  atomic.Pointer[version]
	consumer *consumer.Consumer
	// warning names the last event for which the condition had no answer. It is not stored.
	warning atomic.Pointer[string]
	// These are for a webhook. ownRequest is the one request that it may always have under way.
	history    history
	ownRequest chan struct{}
}

// version is a subscription's settings at one time. It never changes.
type version struct {
	*stored.SubscriptionEntry
	// condition compiles the condition on first use. It fails only for one that a newer build has stored.
	condition func() (*condition.Condition, error)
}

func (s *subscription) set(entry *stored.SubscriptionEntry) {
	s.current.Store(&version{entry, sync.OnceValues(func() (*condition.Condition, error) {
		return condition.Compile("condition", entry.GetSubscription().GetCondition())
	})})
}

func (s *subscription) settings() *boardlogv1.Subscription { return s.current.Load().GetSubscription() }

func (s *subscription) isWebhook() bool { return s.settings().GetWebhook() != nil }

// Lead runs the subscriptions and answers their calls, until ctx ends.
func (s *Service) Lead(ctx context.Context, term *consumer.Term) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work, ctx := errgroup.WithContext(ctx)
	h := &host{
		config: s.config, term: term, running: ctx, byID: map[string]*subscription{},
		entries:  statestore.NewTable[*stored.SubscriptionEntry](s.config.State, statestore.Required, "subscription"),
		attempts: statestore.NewTable[*stored.WebhookAttempts](s.config.State, statestore.Optional, "webhook-attempts"),
		sender:   webhook.NewSender(s.config.Allowed, 0), sharedRequests: make(chan struct{}, sharedRequests),
		changeTurn: make(chan struct{}, 1),
	}
	defer h.close()
	if err := h.load(ctx); err != nil {
		return err
	}
	s.host.Store(h)
	s.hosting.Notify()
	defer s.host.Store(nil)
	for _, job := range []func(context.Context) error{
		h.answerOthers, h.followPurges, func(ctx context.Context) error { return h.keepTidy(ctx, s.erased) },
	} {
		work.Go(func() error { return fault.Catch(func() error { return job(ctx) }) })
	}
	return work.Wait()
}

func newSubscription(entry *stored.SubscriptionEntry) *subscription {
	sub := &subscription{id: entry.GetSubscription().GetId(), ownRequest: make(chan struct{}, 1)}
	sub.set(entry)
	return sub
}

// add starts a subscription, and lets calls find it.
func (h *host) add(sub *subscription) {
	// It starts paused, so that no handler runs before sub.consumer is set.
	spec := h.specOf(sub)
	paused := spec.Paused
	spec.Paused = true
	sub.consumer = h.term.Start(h.running, spec)
	sub.consumer.SetPaused(paused)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byID[sub.id] = sub
}

func (h *host) specOf(sub *subscription) consumer.Spec {
	now := sub.current.Load()
	settings := now.GetSubscription()
	spec := consumer.Spec{
		Name: now.GetConsumer(), WorkspaceID: settings.GetWorkspaceId(), BoardID: settings.GetBoardId(),
		After: new(now.GetStartStreamSeq()), WithImported: settings.GetIncludeImported(), Paused: now.GetPausedBecause() != "",
		Wants: func(_ string, event *boardlogv1.Event) bool {
			return schema.AnyTypeMatches(settings.GetTypes(), event.GetType())
		},
	}
	if sub.isWebhook() {
		spec.Outbound, spec.Workers = true, webhookWorkers
		spec.Handle = func(ctx context.Context, delivery consumer.Delivery) error { return h.deliver(ctx, sub, delivery) }
	}
	return spec
}

// close stops the consumers, and stores the attempts that have not been stored yet.
func (h *host) close() {
	for _, sub := range h.all() {
		sub.consumer.Stop()
	}
	h.sender.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.running), closeTime)
	defer cancel()
	_ = h.saveAttempts(ctx) // They are only for debugging.
}

// all returns the subscriptions, in order of id.
func (h *host) all() []*subscription {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.byID), func(a, b *subscription) int { return strings.Compare(a.id, b.id) })
}

func (h *host) lookUp(id string) *subscription {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byID[id]
}

// inTurn runs work while no other change runs.
func (h *host) inTurn(ctx context.Context, work func() error) error {
	select {
	case h.changeTurn <- struct{}{}:
		defer func() { <-h.changeTurn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// changing is like inTurn, but refuses once the host has ended or the subscription has been deleted.
func (h *host) changing(ctx context.Context, sub *subscription, work func() error) error {
	return h.inTurn(ctx, func() error {
		if h.running.Err() != nil {
			return consumer.Moving()
		}
		if sub != nil && h.lookUp(sub.id) != sub {
			return notFound(sub.id)
		}
		return work()
	})
}

// edit stores a change to a subscription. The caller must hold the turn.
func (h *host) edit(ctx context.Context, sub *subscription, change func(*stored.SubscriptionEntry)) error {
	before := sub.current.Load().SubscriptionEntry
	entry := proto.CloneOf(before)
	change(entry)
	if proto.Equal(entry, before) {
		return nil
	}
	if err := h.store(ctx, entry); err != nil {
		return err
	}
	sub.set(entry)
	return nil
}

func (h *host) store(ctx context.Context, entry *stored.SubscriptionEntry) error {
	write, err := h.entries.Write(entry.GetSubscription().GetId(), entry)
	if err != nil {
		return err
	}
	return h.term.Apply(ctx, write)
}

// remove deletes a subscription. The entry goes first, so that a crash cannot leave it without its progress.
func (h *host) remove(ctx context.Context, sub *subscription) error {
	return h.changing(ctx, sub, func() error {
		if err := h.entries.Delete(ctx, sub.id); err != nil {
			return err
		}
		h.mu.Lock()
		delete(h.byID, sub.id)
		h.mu.Unlock()
		name := sub.current.Load().GetConsumer()
		if err := h.term.Remove(ctx, name); err != nil || !sub.isWebhook() {
			return err
		}
		return h.attempts.Delete(ctx, name)
	})
}
