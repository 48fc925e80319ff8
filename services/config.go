package services

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/projections/store"
)

// Config says where a Server keeps things, and how much. Zero values mean the defaults.
type Config struct {
	// Role says whether the node serves the API, runs the projections, or both. The default is both.
	Role Role
	// DataDir holds the embedded NATS server's files and the node's board index. With an external server it may be
	// empty. The index is then kept in a temporary directory, and filled from the log at each start.
	DataDir string
	NATS    NATSConfig
	// MongoURI names the MongoDB that holds the projections. If it is empty they are kept in
	// memory, and refilled from the log at each start.
	MongoURI string
	// MongoDatabase is "boardlog" by default, or "boardlog_NAME" with a NATS namespace.
	MongoDatabase string

	// BasePath, such as "/boards", comes before every route.
	BasePath string
	// AllowedOrigins, such as "https://app.example", may call the API from a browser, besides
	// the server's own. One "*" in an origin stands for any text.
	AllowedOrigins []string
	// PublicURL, such as "https://boards.example", is where browsers find a server that is behind
	// a proxy. If it has no path, BasePath follows it.
	PublicURL string
	OIDC      OIDCConfig
	// RequiredClaims, such as "hd=example.com", are what the issuer must say of a person. If a claim is named several
	// times, any of those values will do.
	RequiredClaims []string
	// Authenticate lets a program that embeds the server use its own login. It gets each request that needs a
	// user and has no boardlog token, and returns nil if nobody is signed in. An error means that it could not
	// check, and the caller is told to try again. It must not read the request's body.
	Authenticate func(*http.Request) (*Identity, error)
	// IsolateWorkspaces makes each workspace a tenant, whose people and boards no other can see. Set it on
	// every node.
	IsolateWorkspaces bool
	Mail              MailConfig
	Files             FilesConfig
	// SessionLifetime is how long a browser stays signed in; 7 days by default.
	SessionLifetime time.Duration

	// CacheBytes bounds the boards held in memory; 512 MiB by default.
	CacheBytes int
	// WorkBytes bounds what calls hold outside that cache: boards being loaded, past states, copies,
	// undos and reports; 384 MiB by default. A call waits for room for up to 30 seconds.
	WorkBytes int
	// RingBytes bounds the recent events held for subscribers; 64 MiB by default.
	RingBytes int
	// FrameBytes caps a page or a frame, unless one request alone is larger; 1 MiB by default.
	FrameBytes int
	// ColdReads bounds the reads of old history that run at once; 4 by default.
	ColdReads int
	// ConnectionsPerUser bounds a user's streams, sockets and waiting polls on this node; 1,000 by
	// default. SubscriptionsPerUser bounds the boards on all of them; 20,000. Operators are exempt.
	ConnectionsPerUser   int
	SubscriptionsPerUser int
	// RequestsPerSecond is a user's rate on this node, after a burst of RequestBurst; 5,000 and
	// 50,000 by default. Operators are exempt.
	RequestsPerSecond int
	RequestBurst      int
	// CallsInFlight limits the calls in progress, and BytesInFlight the total size of their requests; 8,192 and 256
	// MiB by default. Further calls are refused at once. One user may use half of each limit, and an operator all
	// of it.
	CallsInFlight int
	BytesInFlight int
	// AnonymousConnections bounds the sockets that have not yet authenticated, and likewise the
	// requests whose credentials are being looked up; 2,000 of each by default.
	AnonymousConnections int

	// Heartbeat is how long a stream may be silent; 15 seconds by default.
	Heartbeat time.Duration
	// MaxWait is the longest that a poll waits; a minute by default.
	MaxWait time.Duration
	// ReceiveTimeout is how long a client may take to send each 64 KiB of a request; 30 seconds
	// by default.
	ReceiveTimeout time.Duration
	// SendTimeout is how long a client may take to accept each 64 KiB of an answer before it is
	// dropped; a minute by default.
	SendTimeout time.Duration
	// TicketLifetime is how long a ticket lasts once no stream uses it; 5 minutes by default.
	TicketLifetime time.Duration
	// PresenceLifetime is how long a presence lasts unless it is set again; 45 seconds by default.
	PresenceLifetime time.Duration

	// WebhookAllow lists the loopback, private and link-local ranges that webhooks may call. Any node may send
	// them, so give every node the same list.
	WebhookAllow []netip.Prefix
	// WebhookPauseAfter is how long a receiver may fail every attempt before its webhook is paused; a day by default.
	WebhookPauseAfter time.Duration
	// FirstRetry is the wait after a delivery's first failure, which then doubles; a second by default.
	FirstRetry time.Duration

	// DrainDelay is how long Drain keeps serving after the readiness check starts to fail, so that a proxy has time
	// to notice. DrainSpread is how long Drain may then take to end the streams. Both are zero by default.
	DrainDelay  time.Duration
	DrainSpread time.Duration

	// Logger is slog's default unless one is given.
	Logger *slog.Logger
	// SlowRequest is how long a request may take without being logged; a second by default.
	SlowRequest time.Duration
	// Traces gets a span for each request and its steps. Without it there is no tracing.
	Traces trace.TracerProvider
	// Debug, such as the handlers of net/http/pprof, is served under /debug/ to operators only.
	Debug http.Handler
}

// Role says whether a node serves the API, runs the projections, or both.
type Role string

const (
	// RoleAll serves the API and keeps the projections up to date.
	RoleAll Role = "all"
	// RoleAPI serves the API, and only reads the projections.
	RoleAPI Role = "api"
	// RoleProjector keeps the projections up to date, and serves only health and metrics.
	RoleProjector Role = "projector"
)

// NATSConfig names an external NATS server or cluster. With no URL, one is embedded.
type NATSConfig struct {
	// URL names one server, or several with commas between.
	URL string
	// Credentials is a .creds file.
	Credentials string
	// TLSCA, TLSCert and TLSKey are PEM files.
	TLSCA   string
	TLSCert string
	TLSKey  string
	// Replicas is how many copies of the log to keep. Zero keeps what an existing log has, or one.
	Replicas int
	// Namespace comes before the name of every stream and subject, so that several installations
	// can share one NATS account. Nodes with the same Namespace are one installation.
	Namespace string
	// Domain is the JetStream domain, for a connection through a leaf node.
	Domain string
	// MaxBytes is divided between the streams as their max_bytes, for an account that requires
	// those. Zero keeps the limits that they have.
	MaxBytes int64
}

func (c Config) withDefaults() Config {
	c.Role = cmp.Or(c.Role, RoleAll)
	c.MongoDatabase = cmp.Or(c.MongoDatabase, store.DefaultDatabase(c.NATS.Namespace))
	c.BasePath = strings.Trim(c.BasePath, "/")
	if c.BasePath != "" {
		c.BasePath = "/" + c.BasePath
	}
	c.ReceiveTimeout = cmp.Or(c.ReceiveTimeout, defaults.ReceiveTimeout)
	c.SendTimeout = cmp.Or(c.SendTimeout, defaults.SendTimeout)
	c.FrameBytes = cmp.Or(c.FrameBytes, defaults.FrameBytes)
	c.SlowRequest = cmp.Or(c.SlowRequest, defaults.SlowRequest)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

var (
	basePathForm = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$`)
	originForm   = regexp.MustCompile(`^(\*|[a-zA-Z][a-zA-Z0-9+.-]*://[^/?#\s]+)$`)
)

func (c Config) check() error {
	if c.NATS.URL == "" && c.DataDir == "" {
		return errors.New("the log needs a place: give a data directory, or the URL of a NATS server")
	}
	if c.Role != RoleAll && c.Role != RoleAPI && c.Role != RoleProjector {
		return fmt.Errorf("the role %q must be all, api or projector", c.Role)
	}
	if c.Role != RoleAll && (c.NATS.URL == "" || c.MongoURI == "") {
		return fmt.Errorf("a node in the %s role shares its work with others, so it needs an external NATS and a MongoDB", c.Role)
	}
	if !basePathForm.MatchString(c.BasePath) {
		return fmt.Errorf("the base path %q must be a plain path, such as /boards", c.BasePath)
	}
	for _, origin := range c.AllowedOrigins {
		if !originForm.MatchString(origin) {
			return fmt.Errorf("the origin %q must be a scheme and a host with no path, such as https://app.example", origin)
		}
	}
	if min(c.CacheBytes, c.WorkBytes, c.RingBytes, c.FrameBytes, c.ColdReads) < 0 ||
		min(c.ConnectionsPerUser, c.SubscriptionsPerUser) < 0 ||
		min(c.RequestsPerSecond, c.RequestBurst, c.CallsInFlight, c.BytesInFlight, c.AnonymousConnections) < 0 ||
		min(c.Heartbeat, c.MaxWait, c.ReceiveTimeout, c.SendTimeout) < 0 ||
		min(c.TicketLifetime, c.PresenceLifetime, c.SessionLifetime) < 0 ||
		min(c.DrainDelay, c.DrainSpread, c.SlowRequest, c.WebhookPauseAfter, c.FirstRetry) < 0 {
		return errors.New("no size, count or time in the configuration may be negative")
	}
	// One user may use only half of the bytes in flight. The largest request must fit in that half, or retrying it
	// would never succeed.
	if c.BytesInFlight != 0 && c.BytesInFlight < 40<<20 {
		return errors.New("the bytes in flight must be at least 40 MiB")
	}
	if _, err := c.site(); err != nil {
		return err
	}
	if _, err := c.claimRules(); err != nil {
		return err
	}
	if _, err := c.mailSender(); err != nil {
		return err
	}
	return c.OIDC.check()
}

func (c Config) indexDir() string {
	if c.DataDir == "" {
		return ""
	}
	return filepath.Join(c.DataDir, "index")
}

func (c Config) natsConn() natsconn.Config {
	return natsconn.Config{
		URL: c.NATS.URL, Dir: filepath.Join(c.DataDir, "nats"), Replicas: c.NATS.Replicas, Logger: c.Logger,
		Credentials: c.NATS.Credentials, TLSCA: c.NATS.TLSCA, TLSCert: c.NATS.TLSCert, TLSKey: c.NATS.TLSKey,
		Namespace: c.NATS.Namespace, Domain: c.NATS.Domain, MaxBytes: c.NATS.MaxBytes,
	}
}
