package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	webhookID = "hook"
	// posters is how many requests the bare client has under way. A webhook has as many.
	posters = 16
)

var (
	postRate   = measure{name: "rate", unit: "deliveries/s"}
	arrivalP99 = measure{"p99", "ms", true}
	arrivalP50 = measure{"p50", "ms", true}
)

// hooked is a server whose webhooks may call a receiver on loopback.
type hooked struct {
	*writers
	server *server
	to     *receiver
}

func (s *stage) newHooked(ctx context.Context, count int) (*hooked, error) {
	to, err := s.startReceiver(ctx)
	if err != nil {
		return nil, err
	}
	server, err := s.emptyServer(ctx)
	if err != nil {
		return nil, err
	}
	server.flags = append(server.flags, "--webhook-allow", "127.0.0.1")
	if err := server.restart(ctx); err != nil {
		return nil, err
	}
	boards, err := server.addBoards(ctx, count, firstCards)
	return &hooked{s.writers(server, boards, firstCards), server, to}, err
}

// subscribe makes a webhook for the team's workspace, and returns the position at which it starts.
func (h *hooked) subscribe(ctx context.Context) (string, error) {
	created, err := h.server.user(0).api.Subscription.CreateSubscription(ctx, &boardlogv1.CreateSubscriptionRequest{
		SubscriptionId: webhookID, WorkspaceId: workspaceID, Webhook: &boardlogv1.Webhook{Url: h.to.url},
	})
	return created.GetSubscription().GetPosition(), err
}

// webhooks times the delivery of a stretch of the log, to which the webhook seeks back in each turn.
func webhooks(ctx context.Context, s *stage) (contest, error) {
	h, err := s.newHooked(ctx, s.size(1000))
	if err != nil {
		return contest{}, err
	}
	start, err := h.subscribe(ctx)
	if err != nil {
		return contest{}, err
	}
	count := s.size(30_000)
	sent, _, err := h.to.await(ctx, count, func() error {
		return inParallel(ctx, callers, count, func(ctx context.Context, n int) error {
			_, err := h.server.user(n).rename(ctx, h.boards[n%len(h.boards)], n%firstCards)
			return err
		})
	})
	if err != nil {
		return contest{}, err
	}
	seek := &boardlogv1.SeekSubscriptionRequest{
		SubscriptionId: webhookID, To: &boardlogv1.SeekSubscriptionRequest_AfterPosition{AfterPosition: start},
	}
	ours := func(ctx context.Context) (figures, error) {
		return h.rateOf(ctx, h.server.process, count, func() error {
			_, err := h.server.user(0).api.Subscription.SeekSubscription(ctx, seek)
			return err
		})
	}
	bare := func(ctx context.Context) (figures, error) {
		return h.rateOf(ctx, new(process), count, func() error { return postAll(ctx, h.to.url, sent) })
	}
	return contest{ours, bare}, h.server.settle(ctx)
}

func (h *hooked) rateOf(ctx context.Context, sender *process, count int, send func() error) (figures, error) {
	h.to.rewind()
	took, err := h.timed(ctx, sender, func() error {
		_, _, err := h.to.await(ctx, count, send)
		return err
	})
	return figures{postRate: perSecond(count, took)}, err
}

// postAll posts ready bodies with Go's HTTP client, in order within each board.
func postAll(ctx context.Context, url string, deliveries []delivered) error {
	var boards [][]delivered
	places := map[string]int{}
	for _, next := range deliveries {
		board, _, _ := strings.Cut(next.id, "_")
		if _, known := places[board]; !known {
			places[board], boards = len(boards), append(boards, nil)
		}
		boards[places[board]] = append(boards[places[board]], next)
	}
	return inParallel(ctx, posters, len(boards), func(ctx context.Context, board int) error {
		for _, next := range boards[board] {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(next.body))
			if err != nil {
				return err
			}
			request.Header.Set("Webhook-Id", next.id)
			response, err := web.Do(request)
			if err != nil {
				return err
			}
			_ = response.Body.Close()
		}
		return nil
	})
}

// webhookLatency makes one write at a time, and times it and then its delivery. The baseline is those same writes.
func webhookLatency(ctx context.Context, s *stage) (contest, error) {
	h, err := s.newHooked(ctx, 1)
	if err != nil {
		return contest{}, err
	}
	var writes, arrivals []time.Duration
	writeOne := func(on line) error {
		sent, answered := time.Now(), time.Time{}
		_, arrived, err := h.to.await(ctx, 1, func() error {
			_, err := h.write(on, 0)
			answered = time.Now()
			return err
		})
		// A delivery may arrive before the write's answer does.
		writes, arrivals = append(writes, answered.Sub(sent)), append(arrivals, max(arrived.Sub(answered), time.Microsecond))
		return err
	}
	of := func(times []time.Duration) figures {
		return figures{arrivalP50: percentile(times, 0.5), arrivalP99: percentile(times, 0.99)}
	}
	ours := func(ctx context.Context) (figures, error) {
		writes, arrivals = nil, nil
		if _, err := s.callLatency(ctx, h.server.process, writeOne); err != nil {
			return nil, err
		}
		return of(arrivals), h.server.settle(ctx)
	}
	_, err = h.subscribe(ctx)
	return contest{ours, func(context.Context) (figures, error) { return of(writes), nil }}, err
}

// idleSubscriptions compares the writes to two servers, one of which has subscriptions that deliver nothing.
func idleSubscriptions(ctx context.Context, s *stage) (contest, error) {
	with, err := s.newHooked(ctx, s.size(1000))
	if err != nil {
		return contest{}, err
	}
	without, err := s.newHooked(ctx, s.size(1000))
	if err != nil {
		return contest{}, err
	}
	rate := func(of *hooked) turn {
		return func(ctx context.Context) (figures, error) { return of.rateAndCost(ctx, writeSpan) }
	}
	return contest{rate(with), rate(without)}, with.addIdle(ctx, s.size(1000))
}

// addIdle puts 100 subscriptions in each workspace, beginning with the one that is written to. Half are webhooks for a
// type of event that doesn't occur. The others take every event, and nobody pulls from them.
func (h *hooked) addIdle(ctx context.Context, count int) error {
	const perWorkspace = 100
	owner, workspace := h.server.user(0), workspaceID
	for n := range count {
		if n > 0 && n%perWorkspace == 0 {
			workspace = fmt.Sprint("quiet-", n)
			team := &boardlogv1.SubmitWorkspaceRequest{WorkspaceId: workspace, Commands: teamCommands([]*user{owner})}
			if _, err := owner.api.Workspace.SubmitWorkspace(ctx, team); err != nil {
				return err
			}
		}
		request := &boardlogv1.CreateSubscriptionRequest{WorkspaceId: workspace}
		if n%2 == 0 {
			request.Types, request.Webhook = []string{api.EventCommentAdded}, &boardlogv1.Webhook{Url: h.to.url}
		}
		if _, err := owner.api.Subscription.CreateSubscription(ctx, request); err != nil {
			return err
		}
	}
	return nil
}
