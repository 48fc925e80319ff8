package subscriptions_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestOnOneNode(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, quickWebhooks)
	for name, test := range map[string]func(*testing.T, *team){
		"workers share boards in order":        workersShareBoards,
		"unacknowledged deliveries return":     deliveriesReturn,
		"the SDK's workers":                    sdkWorkers,
		"filters":                              filters,
		"a condition with no answer warns":     conditionWithNoAnswer,
		"pause and seek":                       pauseAndSeek,
		"access and redaction at delivery":     accessAtDelivery,
		"bad input":                            badInput,
		"limited tokens":                       limitedTokens,
		"a purge deletes its subscriptions":    purge,
		"webhooks carry application data":      applicationData,
		"webhooks are signed":                  signatures,
		"a failing board can be skipped":       failingBoard,
		"410 and Retry-After":                  goneAndRetryAfter,
		"a receiver that hangs stops no other": hangingReceiver,
		"the chat format":                      chatFormat,
		"erasing the owner": func(t *testing.T, m *team) {
			m.subscribe("")
			servertest.Must(server.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: m.bot.UserID}))
			awaitGone(t, server.Operator, m.id)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTeam(t, server))
		})
	}
}

func workersShareBoards(t *testing.T, m *team) {
	m.add("a", "earlier")
	m.subscribe("")
	m.add("a", "a1", "a2", "a3")
	last := m.add("b", "b1")
	if lag := m.get().GetLag(); lag.GetEvents() != 4 || lag.GetBoards() != 2 || lag.GetSeconds() <= 0 {
		t.Errorf("the lag is %v", lag)
	}
	first, second := m.pull(2, "a1", "a2"), m.pull(0, "b1")
	m.ack(first[1])
	m.pull(0) // a3 must wait for a1.
	m.ack(first[0], second[0], second[0])
	m.ack(m.pull(0, "a3")...)
	if done := m.get(); done.GetLag().GetEvents() != 0 || seqOf(done.GetPosition()) < seqOf(last) || !api.ValidID(first[0]) {
		t.Errorf("in the end it is %v, and an id was %q", done, first[0])
	}
}

func seqOf(position string) uint64 { return servertest.Must(api.ParseCursor(position)).Seq }

func deliveriesReturn(t *testing.T, m *team) {
	m.subscribe(`"ackWait":"0.1s"`)
	m.add("a", "a1", "a2", "a3")
	first := m.pull(0, "a1", "a2", "a3")
	m.ack(first[1])
	if again := m.pull(0, "a1", "a3"); again[0] != first[0] || again[1] != first[2] {
		t.Errorf("the ids were %q, and then %q", first, again)
	}
}

func sdkWorkers(t *testing.T, m *team) {
	m.subscribe(`"ackWait":"1s"`)
	m.add("a", "a1", "a2")
	m.add("b", "b1")
	sdk := servertest.Must(client.New(client.Config{URL: m.bot.URL, Token: client.StaticToken(m.bot.Token)}))
	defer sdk.Close()
	var failed atomic.Bool
	handled := make(chan string, 100)
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			_ = sdk.Work(ctx, m.id, func(_ context.Context, delivery *boardlogv1.Delivery) error {
				card := delivery.GetEvent().GetCard().GetId()
				if card == "a1" && !failed.Swap(true) {
					return errors.New("not yet")
				}
				handled <- card
				return nil
			})
		})
	}
	var got []string
	for !slices.Contains(got, "a2") || !slices.Contains(got, "b1") {
		got = append(got, <-handled)
	}
	stop()
	workers.Wait()
	if first := slices.Index(got, "a1"); first < 0 || first > slices.Index(got, "a2") || m.get().GetLag().GetEvents() != 0 {
		t.Errorf("the workers handled %q, and left %v", got, m.get())
	}
	if err := sdk.Work(t.Context(), "unknown", nil); api.RefusalOf(err).GetReason() != refusal.NotFound {
		t.Errorf("an unknown subscription gives %v", err)
	}
}

func filters(t *testing.T, m *team) {
	m.subscribe(`"types":["card.*"],"condition":"event.card.title != 'no'"`)
	m.add("a", "no", "yes")
	m.admin.Do(t, m.board("a"), `{"createList":{"name":"Another"}}`)
	servertest.Must(m.admin.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: m.board("a"), WorkspaceId: m.id}))
	servertest.Must(m.admin.Import.ImportTrello(t.Context(), &boardlogv1.ImportTrelloRequest{
		BoardId: m.board("old"), WorkspaceId: m.id,
		File: []byte(`{"id":"65e10000aaaaaaaaaaaaaaaa","name":"Old","lists":[{"id":"l","name":"L","pos":1}],
			"cards":[{"id":"65e10001aaaaaaaaaaaaaaaa","name":"imported","idList":"l","pos":1}],"actions":[]}`),
	}))
	m.admin.Do(t, m.board("old"), `{"updateBoard":{"visibility":"VISIBILITY_WORKSPACE"}}`)
	m.addBoard("later", "VISIBILITY_WORKSPACE")
	m.add("later", "later")
	m.pull(0, "yes", "later")

	servertest.Must(m.bot.Subscription.DeleteSubscription(t.Context(), &boardlogv1.DeleteSubscriptionRequest{SubscriptionId: m.id}))
	m.subscribe(`"afterPosition":"0","includeImported":true,"types":["card.created"],"condition":"event.card.title == 'imported'"`)
	m.pull(0, "imported")
}

func conditionWithNoAnswer(t *testing.T, m *team) {
	m.subscribe(`"condition":"event.card.title.split('-')[1] == 'yes'"`)
	before := m.add("b", "b-no")
	m.add("a", "a1", "a-yes")
	m.ack(m.pull(0, "a-yes")...)
	if reason := m.awaitState(active).GetStateReason(); !strings.Contains(reason, "event 3 of board "+m.board("a")+" was left out; condition: line 1") {
		t.Errorf("the reason is %q", reason)
	}
	seen := servertest.Must(m.admin.Subscription.GetSubscription(t.Context(), &boardlogv1.GetSubscriptionRequest{SubscriptionId: m.id}))
	servertest.Must(m.bot.Subscription.UpdateSubscription(t.Context(),
		&boardlogv1.UpdateSubscriptionRequest{SubscriptionId: m.id, Condition: new("")}))
	m.seek(`"afterPosition":%q`, before)
	m.pull(0, "a1", "a-yes")
	if reasons := seen.GetSubscription().GetStateReason() + m.get().GetStateReason(); reasons != "" {
		t.Errorf("an admin sees the warning, or it has outlasted its condition: %q", reasons)
	}
}

func pauseAndSeek(t *testing.T, m *team) {
	m.subscribe("")
	servertest.Must(m.bot.Subscription.PauseSubscription(t.Context(), &boardlogv1.PauseSubscriptionRequest{SubscriptionId: m.id}))
	afterFirst := m.add("a", "a1")
	m.add("a", "a2")
	between := time.Now()
	m.add("a", "a3")
	m.pull(0)
	m.awaitState(paused)
	m.resume()
	ids := m.pull(0, "a1", "a2", "a3")
	m.ack(ids...)

	m.seek(`"afterPosition":%q`, afterFirst)
	if again := m.pull(0, "a2", "a3"); !slices.Equal(again, ids[1:]) {
		t.Errorf("the ids were %q, and then %q", ids, again)
	}
	m.seek(`"time":%q`, between.Format(time.RFC3339Nano))
	m.pull(0, "a3")
	m.seek(`"now":true`)
	m.add("a", "a4")
	m.pull(0, "a4")
}

func accessAtDelivery(t *testing.T, m *team) {
	m.addBoard("private", "VISIBILITY_PRIVATE")
	m.addBoard("moved", "VISIBILITY_WORKSPACE")
	m.subscribe(`"types":["card.created"],"condition":"event.card.title != 'secret'"`)
	m.add("private", "hidden")
	m.add("a", "withdrawn")
	m.add("moved", "elsewhere")
	m.add("b", "secret")
	m.admin.Do(t, m.board("a"), `{"updateBoard":{"visibility":"VISIBILITY_PRIVATE"}}`)
	m.admin.Do(t, m.board("moved"), `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}, {"transferBoard":{"workspaceId":%q}}`,
		m.bot.UserID, m.admin.UserID)
	m.admin.Do(t, m.board("b"), `{"redact":{"key":"cards/secret"}}`)
	if lag := m.get().GetLag(); lag.GetBoards() != 1 {
		t.Errorf("the lag counts boards that the owner cannot see: %v", lag)
	}
	m.pull(0, "") // Not even the condition sees the redacted title.
}

func badInput(t *testing.T, m *team) {
	create := func(fields string) error {
		_, err := m.bot.Subscription.CreateSubscription(t.Context(),
			servertest.Parse[boardlogv1.CreateSubscriptionRequest](`{"workspaceId":%q,%s}`, m.id, fields))
		return err
	}
	m.subscribe("")
	m.subscribe("")
	for fields, want := range map[string]string{
		`"condition":"event.card.listId == 1"`:             "condition: line 1, column 11",
		`"types":["card.moved","card.mooved"]`:             "types[1]",
		`"webhook":{"url":"example.com"}`:                  "webhook.url",
		`"webhook":{"url":"http://10.0.0.1/"}`:             "--webhook-allow",
		`"afterPosition":"yesterday"`:                      "afterPosition",
		`"afterPosition":"99999999"`:                       "past the end",
		`"boardId":"both"`:                                 "only one of",
		`"types":["card"],"subscriptionId":"` + m.id + `"`: "already a subscription",
	} {
		if err := create(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
	m.add("a", "a1")
	_, err := m.bot.Subscription.Ack(t.Context(), &boardlogv1.AckRequest{SubscriptionId: m.id, Ids: append(m.pull(0, "a1"), "nonsense")})
	if servertest.Refused(t, err, refusal.Invalid); m.get().GetLag().GetEvents() != 1 {
		t.Error("a refused call has acknowledged a delivery")
	}
	for i := range 99 {
		servertest.Must(0, create(fmt.Sprintf(`"subscriptionId":"%s-%d"`, m.id, i)))
	}
	if limit := servertest.Refused(t, create(`"types":[]`), refusal.Full).GetLimit(); limit.GetMax() != 100 {
		t.Errorf("the limit is %v", limit)
	}
}

func limitedTokens(t *testing.T, m *team) {
	limited := func(fields string, args ...any) *servertest.Client {
		request := servertest.Parse[boardlogv1.CreateTokenRequest](fields, args...)
		return servertest.Dial(t, m.bot.URL, servertest.Must(m.bot.User.CreateToken(t.Context(), request)).GetToken())
	}
	reader, narrow := limited(`{"scope":{"readOnly":true}}`), limited(`{"scope":{"boardIds":[%q]}}`, m.board("a"))
	m.subscribe("")
	servertest.Must(reader.Subscription.Pull(t.Context(), &boardlogv1.PullRequest{SubscriptionId: m.id}))
	_, err := narrow.Subscription.Pull(t.Context(), &boardlogv1.PullRequest{SubscriptionId: m.id})
	servertest.Refused(t, err, refusal.NotFound)

	request := &boardlogv1.CreateSubscriptionRequest{BoardId: m.board("a")}
	servertest.Must(narrow.Subscription.CreateSubscription(t.Context(), request))
	request.Webhook = &boardlogv1.Webhook{Url: newReceiver(t, nil).url}
	_, err = narrow.Subscription.CreateSubscription(t.Context(), request)
	servertest.Refused(t, err, refusal.Forbidden)
	hook := servertest.Must(m.bot.Subscription.CreateSubscription(t.Context(), request)).GetSubscription()
	seen := servertest.Must(reader.Subscription.GetSubscription(t.Context(), &boardlogv1.GetSubscriptionRequest{SubscriptionId: hook.GetId()}))
	if !strings.Contains(hook.String(), "/secret") || strings.Contains(seen.String(), "/secret") {
		t.Errorf("the owner sees %v, and a read-only token %v", hook, seen)
	}
	_, err = narrow.Subscription.CreateSubscription(t.Context(), &boardlogv1.CreateSubscriptionRequest{BoardId: m.board("b")})
	servertest.Refused(t, err, refusal.BoardNotFound)
}

func purge(t *testing.T, m *team) {
	m.subscribe("")
	ofBoard := &boardlogv1.CreateSubscriptionRequest{SubscriptionId: m.board("a"), BoardId: m.board("a")}
	servertest.Must(m.bot.Subscription.CreateSubscription(t.Context(), ofBoard))
	m.add("a", "purged")
	m.add("b", "kept")
	servertest.Must(m.admin.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: m.board("a")}))
	m.ack(m.pull(0, "kept")...)
	awaitGone(t, m.bot, m.board("a"))
	m.awaitState(active)
}

func awaitGone(t *testing.T, caller *servertest.Client, id string) {
	testenv.Eventually(t, "the subscription is deleted", func() bool {
		_, err := caller.Subscription.GetSubscription(t.Context(), &boardlogv1.GetSubscriptionRequest{SubscriptionId: id})
		return api.RefusalOf(err).GetReason() == refusal.NotFound
	})
}
