package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// The headers of the tables of subscriptions and of attempts.
var (
	SubscriptionHeader = []string{"ID", "KIND", "COVERS", "STATE", "LAG"}
	AttemptHeader      = []string{"TIME", "DELIVERY", "TYPE", "TOOK", "RESULT"}
)

// SubscriptionRow returns the cells under SubscriptionHeader.
func SubscriptionRow(sub *boardlogv1.Subscription) []string {
	kind := "pull"
	if sub.GetWebhook() != nil {
		kind = "webhook"
	}
	return []string{sub.GetId(), kind, coverage(sub), stateWords(sub.GetState()), lagWords(sub.GetLag())}
}

// Subscription describes a subscription in a few lines.
func Subscription(sub *boardlogv1.Subscription) string {
	var text strings.Builder
	line := func(name, value string) {
		if value != "" {
			text.WriteString(labelled(name, value))
		}
	}
	line("id", sub.GetId())
	line("covers", coverage(sub))
	line("types", strings.Join(sub.GetTypes(), ", "))
	line("condition", sub.GetCondition())
	if sub.GetIncludeImported() {
		line("imports", "included")
	}
	if hook := sub.GetWebhook(); hook != nil {
		line("webhook", hook.GetUrl()+" ("+Word(hook.GetFormat())+")")
	} else {
		line("ack wait", sub.GetAckWait().AsDuration().String())
	}
	line("state", SubscriptionState(sub))
	line("position", sub.GetPosition())
	line("lag", lagWords(sub.GetLag()))
	if len(sub.GetFailures()) > 0 {
		text.WriteString("\n" + failureTable(sub.GetFailures()))
	}
	return text.String()
}

// SubscriptionState returns a subscription's state, with the reason if there is one.
func SubscriptionState(sub *boardlogv1.Subscription) string {
	return strings.TrimSuffix(stateWords(sub.GetState())+": "+sub.GetStateReason(), ": ")
}

func labelled(name, value string) string { return pad(name, 11) + Clean(value) + "\n" }

// WebhookSecret returns the line that shows a secret, or "" if there is none.
func WebhookSecret(secret string) string {
	if secret == "" {
		return ""
	}
	return labelled("secret", secret)
}

func coverage(sub *boardlogv1.Subscription) string {
	if sub.GetBoardId() != "" {
		return "board " + sub.GetBoardId()
	}
	return "workspace " + sub.GetWorkspaceId()
}

func stateWords(state boardlogv1.SubscriptionState) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(state.String(), "SUBSCRIPTION_STATE_"), "_", " "))
}

func lagWords(lag *boardlogv1.SubscriptionLag) string {
	var parts []string
	if lag.GetBoards() > 0 {
		age := time.Duration(lag.GetSeconds()) * time.Second
		parts = append(parts, fmt.Sprintf("%s on %s, the oldest %s old", Count(lag.GetEvents(), "event"), Count(lag.GetBoards(), "board"), age))
	}
	if lag.GetUnreadCommits() > 0 {
		parts = append(parts, Count(lag.GetUnreadCommits(), "commit")+" to read")
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

func failureTable(failures []*boardlogv1.FailedDelivery) string {
	rows := make([][]string, len(failures))
	for i, failure := range failures {
		rows[i] = []string{
			failure.GetBoardId(), failure.GetDeliveryId(), fmt.Sprint(failure.GetAttempts()),
			Time(failure.GetRetryAt(), time.UTC), failure.GetError(),
		}
	}
	return Table([]string{"BOARD", "FAILED DELIVERY", "ATTEMPTS", "NEXT ATTEMPT", "ERROR"}, rows)
}

// AttemptRow returns the cells under AttemptHeader.
func AttemptRow(attempt *boardlogv1.WebhookAttempt) []string {
	return []string{
		Time(attempt.GetTime(), time.UTC), attempt.GetDeliveryId(), attempt.GetType(), took(attempt),
		cmp.Or(attempt.GetError(), fmt.Sprint(attempt.GetStatus())),
	}
}

func took(attempt *boardlogv1.WebhookAttempt) string {
	return fmt.Sprintf("%d ms", attempt.GetDuration().AsDuration().Milliseconds())
}

// WebhookTest says how a receiver answered a test. It returns "" if no answer came.
func WebhookTest(tested *boardlogv1.TestWebhookResponse) string {
	attempt := tested.GetAttempt()
	if attempt.GetStatus() == 0 {
		return ""
	}
	text := fmt.Sprintf("The receiver answered %d in %s.\n", attempt.GetStatus(), took(attempt))
	if answer := strings.TrimSpace(tested.GetAnswer()); answer != "" {
		text += Clean(answer) + "\n"
	}
	return text
}
