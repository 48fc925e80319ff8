package server

import (
	"fmt"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func subscribe(t *testing.T, owner *servertest.Client, fields string, args ...any) string {
	request := servertest.Parse[boardlogv1.CreateSubscriptionRequest]("{"+fields+"}", args...)
	return servertest.Must(owner.Subscription.CreateSubscription(t.Context(), request)).GetSubscription().GetId()
}

// Subscriptions and rules run in the background, with no request to say that workspaces are isolated.
func testBackgroundWork(t *testing.T, server *servertest.Server, ours, _ tenant) {
	ctx := t.Context()
	ours.newBoard(t, "watched")
	ours.editor.Do(t, "watched", `{"setRule":{"ruleId":"r","on":["card.created"],"then":[{"updateCard":{"done":true}}]}}`)
	servertest.Must(call(t, ours.editor, methodNamed("BacktestRule"),
		`{"boardId":"watched","rule":{"on":["card"],"then":[{"updateCard":{"done":true}}]}}`))
	const wanted = `"workspaceId":%q,"types":["card.created","rule.failed"]`
	admins, leavers := subscribe(t, ours.admin, wanted, ours.id), subscribe(t, ours.editor, wanted, ours.id)
	pull := func(owner *servertest.Client, id, wait string) []*boardlogv1.Delivery {
		return servertest.Must(owner.Subscription.Pull(ctx, servertest.Parse[boardlogv1.PullRequest](`{"subscriptionId":%q,"wait":%q}`, id, wait))).
			GetDeliveries()
	}
	inWorkspace(t, ours.admin, ours.id, removal(ours.editor.UserID))
	ours.admin.Do(t, "watched", addCard)

	for _, want := range []string{"card.created", "rule.failed"} {
		request := servertest.Parse[boardlogv1.PullRequest](`{"subscriptionId":%q,"wait":"50s","limit":1}`, admins)
		got := servertest.Must(ours.admin.Subscription.Pull(ctx, request)).GetDeliveries()
		if len(got) != 1 || got[0].GetEvent().GetType() != want {
			t.Fatalf("the workspace's admin got %v of a private board, want %s", got, want)
		}
		servertest.Must(ours.admin.Subscription.Ack(ctx, &boardlogv1.AckRequest{SubscriptionId: admins, Ids: []string{got[0].GetId()}}))
	}
	if got := pull(ours.editor, leavers, "0.1s"); len(got) > 0 {
		t.Errorf("someone who has left got %v", got)
	}

	servertest.Must(deleteWorkspace(t, server.Operator, ours.id))
	testenv.Eventually(t, "the workspace's subscriptions are gone", func() bool {
		return reasonOf(errorOf(ours.admin.Subscription.GetSubscription(ctx, &boardlogv1.GetSubscriptionRequest{SubscriptionId: admins}))) == refusal.NotFound
	})
}

// What a token for one workspace sets up must not reach beyond it later.
func testWorkspaceTokensSetUpNothingWider(t *testing.T, server *servertest.Server, ours, other tenant) {
	inWorkspace(t, server.Operator, ours.id, setRole(other.admin.UserID, "ADMIN"))
	defer inWorkspace(t, server.Operator, ours.id, removal(other.admin.UserID))
	ours.newBoard(t, "narrow")
	minted := tokenOf(t, ours.admin, fmt.Sprintf(`"userId":%q`, other.admin.UserID))
	_, err := minted.Try(t, "narrow", `{"setRule":{"on":["card.created"],"then":[{"moveCardToBoard":{"toBoardId":"others","listId":"todo"}}]}}`)
	servertest.Refused(t, err, refusal.BoardNotFound)

	own := subscribe(t, minted, `"boardId":"narrow"`)
	for _, id := range []string{subscribe(t, other.admin, `"boardId":"others"`), subscribe(t, other.admin, `"workspaceId":%q`, other.id)} {
		servertest.Refused(t, errorOf(minted.Subscription.Pull(t.Context(), &boardlogv1.PullRequest{SubscriptionId: id})), refusal.NotFound)
	}
	listed := servertest.Must(minted.Subscription.ListSubscriptions(t.Context(), &boardlogv1.ListSubscriptionsRequest{})).GetSubscriptions()
	if len(listed) != 1 || listed[0].GetId() != own {
		t.Errorf("the token lists %v", listed)
	}
}
