package server

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

var allowLoopbackWebhooks = servertest.With(func(config *services.Config) {
	config.WebhookAllow = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
})

// PULLED and HOOKED are subscriptions of another user.
var subscriptionCalls = map[string]callRow{
	"SubscriptionService/CreateSubscription":  {viewer, `{"workspaceId":"WORKSPACE"}`},
	"SubscriptionService/ListSubscriptions":   {stranger, `{"workspaceId":"WORKSPACE"}`},
	"SubscriptionService/GetSubscription":     {admin, `{"subscriptionId":"PULLED"}`},
	"SubscriptionService/DeleteSubscription":  {admin, `{"subscriptionId":"PULLED-spare"}`},
	"SubscriptionService/UpdateSubscription":  {operator, `{"subscriptionId":"PULLED","condition":"true"}`},
	"SubscriptionService/PauseSubscription":   {operator, `{"subscriptionId":"PULLED"}`},
	"SubscriptionService/ResumeSubscription":  {operator, `{"subscriptionId":"PULLED"}`},
	"SubscriptionService/SeekSubscription":    {operator, `{"subscriptionId":"PULLED","now":true}`},
	"SubscriptionService/Pull":                {operator, `{"subscriptionId":"PULLED"}`},
	"SubscriptionService/Ack":                 {operator, `{"subscriptionId":"PULLED"}`},
	"SubscriptionService/SkipDelivery":        {operator, `{"subscriptionId":"PULLED-skip","deliveryId":"DELIVERY"}`},
	"SubscriptionService/RotateWebhookSecret": {operator, `{"subscriptionId":"HOOKED"}`},
	"SubscriptionService/TestWebhook":         {operator, `{"subscriptionId":"HOOKED"}`},
	"SubscriptionService/ListWebhookAttempts": {operator, `{"subscriptionId":"HOOKED"}`},
	"SubscriptionService/GetOutbound":         {stranger, `{}`},
	"SubscriptionService/SetOutbound":         {operator, `{}`},
}

// hideSubscription adjusts the answer to a call that names a subscription: only an admin may learn that it exists.
func (s standing) hideSubscription(request string, want connect.Code) connect.Code {
	if strings.Contains(request, "subscriptionId") && s != nobody && s != admin && s != operator {
		return connect.CodeNotFound
	}
	return want
}

// stageSubscriptions makes the subscriptions that the rows name. They start before the board's first event.
func stageSubscriptions(t *testing.T, owner *servertest.Client, name string) *strings.Replacer {
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	create := func(fields string, args ...any) {
		request := servertest.Parse[boardlogv1.CreateSubscriptionRequest](fields, args...)
		request.BoardId, request.Condition = name, `event.type != "Private"`
		servertest.Must(owner.Subscription.CreateSubscription(t.Context(), request))
	}
	for _, id := range []string{name, name + "-spare", name + "-skip"} {
		create(`{"subscriptionId":%q,"afterPosition":"0"}`, id)
	}
	create(`{"subscriptionId":"%s-hook","types":["board.purged"],"webhook":{"url":%q}}`, name, receiver.URL)
	pulled := servertest.Must(owner.Subscription.Pull(t.Context(),
		servertest.Parse[boardlogv1.PullRequest](`{"subscriptionId":"%s-skip","wait":"50s"}`, name)))
	return strings.NewReplacer("PULLED", name, "HOOKED", name+"-hook", "DELIVERY", pulled.GetDeliveries()[0].GetId())
}
