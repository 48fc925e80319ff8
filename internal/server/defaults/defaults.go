// Package defaults holds the default of each server setting, for both the command line's flags and
// the packages that the settings configure. services.Config says what each setting means.
package defaults

import "time"

// Memory, in bytes.
const (
	CacheBytes    = 512 << 20
	WorkBytes     = 384 << 20
	RingBytes     = 64 << 20
	BytesInFlight = 256 << 20
	// FrameBytes keeps a frame, even as JSON, within the 4 MiB that Connect clients read by default.
	FrameBytes = 1 << 20
)

// Counts.
const (
	ColdReads            = 4
	ConnectionsPerUser   = 1000
	SubscriptionsPerUser = 20_000
	RequestsPerSecond    = 5000
	RequestBurst         = 50_000
	CallsInFlight        = 8192
	AnonymousConnections = 2000
)

// Times.
const (
	// Heartbeat is shorter than the usual idle timeout of a proxy.
	Heartbeat          = 15 * time.Second
	MaxWait            = time.Minute
	ReceiveTimeout     = 30 * time.Second
	SendTimeout        = time.Minute
	SlowRequest        = time.Second
	SessionLifetime    = 7 * 24 * time.Hour
	InvitationLifetime = 7 * 24 * time.Hour
	UploadLifetime     = 24 * time.Hour
	TicketLifetime     = 5 * time.Minute
	PresenceLifetime   = 45 * time.Second
	MailDelay          = 5 * time.Minute

	WebhookPauseAfter = 24 * time.Hour
)
