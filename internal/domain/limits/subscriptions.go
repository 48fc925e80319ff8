package limits

import (
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// The limits on subscriptions, which docs/reference/limits.md lists.
var (
	WorkspaceSubscriptions = Limit{"subscriptions in a workspace", 100, refusal.Full}
	UserSubscriptions      = Limit{"subscriptions of a user", 10_000, refusal.Full}
)

// The limits on a webhook's answer.
const (
	WebhookAnswerTime  = 15 * time.Second
	WebhookAnswerBytes = 64 << 10
)
