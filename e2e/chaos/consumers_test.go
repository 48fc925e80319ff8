//go:build cluster

package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/e2e/cluster"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// ruled is a board whose rule comments on each new title.
const ruled = "ruled"

const (
	deliveredWrongly = "delivered wrongly"
	ruledWrongly     = "a rule did not act exactly once"
)

// consumers are a webhook and a pull subscription on all of the load's boards, and a rule with a writer of its own.
type consumers struct {
	work      *load
	receivers []*receiver
}

// startConsumers subscribes from the beginning of the log. The writer stops with the load's.
func (l *load) startConsumers() *consumers {
	hooked, pulled := &receiver{name: "the webhook"}, &receiver{name: "the pull subscription"}
	endpoint := httptest.NewServer(hooked)
	l.t.Cleanup(endpoint.Close)
	user := servertest.Dial(l.t, l.urls[0], l.token)
	for _, fields := range []string{`"subscriptionId":"pulled","ackWait":"2s"`, fmt.Sprintf(`"webhook":{"url":%q}`, endpoint.URL)} {
		servertest.Must(user.Subscription.CreateSubscription(l.ctx,
			servertest.Parse[boardlogv1.CreateSubscriptionRequest](`{"workspaceId":%q,"afterPosition":"0",%s}`, user.UserID, fields)))
	}
	var workers sync.WaitGroup
	for number := range 2 {
		sdk := l.dial(number, client.Config{})
		workers.Go(func() {
			err := sdk.Work(l.ctx, "pulled", func(_ context.Context, delivery *boardlogv1.Delivery) error {
				pulled.take(delivery)
				return nil
			})
			if l.ctx.Err() == nil {
				l.t.Errorf("a worker gave up: %v", err)
			}
		})
	}
	l.t.Cleanup(workers.Wait)

	user.Do(l.t, ruled, `{"createBoard":{"name":"A board"}}, {"createList":{"listId":"todo","name":"To do"}},
		{"createCard":{"cardId":"c","listId":"todo","title":"start"}},
		{"setRule":{"on":["card.updated"],"then":[{"addComment":{"text":"Seen"}}]}}`)
	outbox := servertest.Must(l.dial(0, client.Config{}).OpenOutbox(l.ctx, nil))
	l.t.Cleanup(outbox.Close)
	l.writers.Go(func() { l.keepTriggering(outbox) })
	return &consumers{l, []*receiver{hooked, pulled}}
}

func (l *load) keepTriggering(outbox *client.Outbox) {
	for count := 0; ; count++ {
		select {
		case <-time.After(2 * pace):
		case <-l.stopping:
			return
		case <-l.ctx.Done():
			return
		}
		ctx, cancel := context.WithTimeout(l.ctx, 5*time.Minute)
		entry, err := outbox.AddRequest(servertest.Request(ruled, `{"updateCard":{"cardId":"c","title":"t%d"}}`, count))
		if err == nil {
			_, err = entry.Wait(ctx)
		}
		cancel()
		if err != nil && l.ctx.Err() == nil {
			l.t.Errorf("a write to the rule's board failed: %v", err)
		}
	}
}

// receiver keeps the first delivery of each event. A delivery may repeat, but may not pass over an event.
type receiver struct {
	name string

	mu      sync.Mutex
	first   map[string][]*boardlogv1.Delivery
	repeats int
	faults  []string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var body struct{ Data json.RawMessage }
	delivery := new(boardlogv1.Delivery)
	if json.NewDecoder(request.Body).Decode(&body) != nil || protojson.Unmarshal(body.Data, delivery) != nil {
		w.WriteHeader(http.StatusBadRequest) // The node was killed while it was sending.
		return
	}
	delivery.Id = request.Header.Get("Webhook-Id")
	r.take(delivery)
}

func (r *receiver) take(delivery *boardlogv1.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.first == nil {
		r.first = map[string][]*boardlogv1.Delivery{}
	}
	board, seq := delivery.GetBoardId(), int(delivery.GetEvent().GetSeq())
	switch earlier := r.first[board]; {
	case seq == len(earlier)+1:
		r.first[board] = append(earlier, delivery)
	case seq > len(earlier):
		r.faults = append(r.faults, fmt.Sprintf("event %d of %s came after %d", seq, board, len(earlier)))
	case earlier[seq-1].GetId() != delivery.GetId():
		r.faults = append(r.faults, fmt.Sprintf("event %d of %s came as %s and as %s", seq, board, earlier[seq-1].GetId(), delivery.GetId()))
	default:
		r.repeats++
	}
}

// compare returns an error while events are missing. Once none is, it adds what is wrong to found.
func (r *receiver) compare(found findings, histories map[string][]*boardlogv1.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for board, history := range histories {
		if got := len(r.first[board]); got < len(history) && len(r.faults) == 0 {
			return fmt.Errorf("%s has %d of the %d events of %s", r.name, got, len(history), board)
		}
	}
	ids := map[string]bool{}
	for board, history := range histories {
		for i, delivery := range r.first[board] {
			if i >= len(history) || describe(delivery.GetEvent()) != describe(history[i]) || ids[delivery.GetId()] {
				found.add(deliveredWrongly, "%s got %s on %s, as %s", r.name, describe(delivery.GetEvent()), board, delivery.GetId())
			}
			ids[delivery.GetId()] = true
		}
	}
	for _, fault := range r.faults {
		found.add(deliveredWrongly, "%s: %s", r.name, fault)
	}
	return nil
}

// mustHold checks the consumers against the histories of a stopped load.
func (c *consumers) mustHold(t *testing.T) {
	sdk, found, histories := c.work.dial(0, client.Config{}), findings{}, map[string][]*boardlogv1.Event{}
	var triggers, causes []uint64
	must(t, cluster.Await(t.Context(), "the rule has acted on the last trigger", func(ctx context.Context) (err error) {
		if histories[ruled], err = readHistory(ctx, sdk, ruled); err != nil {
			return err
		}
		triggers, causes = triggersAndCauses(histories[ruled])
		if len(triggers) == 0 || !slices.Contains(causes, triggers[len(triggers)-1]) {
			return errors.New("it has not")
		}
		return nil
	}))
	if !slices.Equal(triggers, causes) {
		found.add(ruledWrongly, "the triggers were %v, and it acted on %v", triggers, causes)
	}
	for _, board := range boards {
		histories[board] = servertest.Must(readHistory(t.Context(), sdk, board))
	}
	for _, r := range c.receivers {
		must(t, cluster.Await(t.Context(), "every event is delivered", func(context.Context) error { return r.compare(found, histories) }))
		r.mu.Lock()
		t.Logf("%s got %d deliveries again", r.name, r.repeats)
		r.mu.Unlock()
	}
	found.report(t)
	t.Logf("the rule acted on %d triggers", len(causes))
}

func triggersAndCauses(history []*boardlogv1.Event) (triggers, causes []uint64) {
	for _, event := range history {
		switch event.GetType() {
		case api.EventCardUpdated:
			triggers = append(triggers, event.GetSeq())
		case api.EventCommentAdded:
			causes = append(causes, event.GetCause().GetSeq())
		}
	}
	return triggers, causes
}
