// Package natsconn provides one connection to JetStream. The server is either an external server or cluster, or
// is embedded in this process. The embedded server flushes every write and locks its directory.
//
// Its reads report that a message is absent only when that is proven, and its writes stop before
// the disk is full. While the connection is down, calls fail at once, and nothing is buffered.
package natsconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// Timeout bounds one round trip to JetStream.
const Timeout = 4 * time.Second

// MinPayload is the smallest max_payload that holds the largest commit.
const MinPayload = 4 << 20

// OldestServer is the oldest NATS version that boardlog is tested on. Version 2.12.0 checks each expected
// sequence in an atomic batch against the wrong subject, so moves between boards fail.
const OldestServer = "2.12.1"

// MaxFetch is the most messages that one read may ask for.
const MaxFetch = 1000

// Config says which NATS to use.
type Config struct {
	// URL is the address of an external server, or a comma-separated list of addresses. If URL is empty, an
	// embedded server is started, which stores its data under Dir.
	URL string
	Dir string
	// Credentials is a .creds file. TLSCA, TLSCert and TLSKey are PEM files.
	Credentials string
	TLSCA       string
	TLSCert     string
	TLSKey      string
	// Replicas is how many copies of each stream to keep. With zero, an existing stream keeps its setting, and
	// a new stream gets one copy.
	Replicas int
	// Namespace is a prefix for every stream name and subject, so that installations can share a NATS account.
	Namespace string
	// Domain is the JetStream domain, for a connection through a leaf node.
	Domain string
	// MaxBytes is divided between the streams to set their max_bytes. With zero, an existing stream keeps its
	// limit, and a new stream has no limit.
	MaxBytes int64
	Logger   *slog.Logger
}

// Conn is a connection to JetStream.
type Conn struct {
	JetStream jetstream.JetStream
	config    Config
	embedded  *embedded
	closed    chan struct{}
	peeking   chan struct{}
	// streams holds the streams that have been opened, by name.
	streams sync.Map
	// monitor is nil until Monitor is called, which only a server does.
	monitor atomic.Pointer[Monitor]
}

// Open connects, after starting the embedded server if there is no URL.
func Open(config Config) (*Conn, error) {
	if err := checkNames(config); err != nil {
		return nil, err
	}
	conn := &Conn{config: config, closed: make(chan struct{}), peeking: make(chan struct{}, 1)}
	options := append(clientOptions(config), nats.ClosedHandler(func(*nats.Conn) { close(conn.closed) }))
	if config.URL == "" {
		if config.Replicas > 1 {
			return nil, errors.New("the embedded NATS server keeps one copy; more replicas need an outside cluster")
		}
		if config.Namespace != "" || config.Domain != "" || config.MaxBytes != 0 {
			return nil, errors.New("a namespace, a domain and a size limit are for an external NATS server")
		}
		var err error
		if conn.embedded, err = startEmbedded(config); err != nil {
			return nil, err
		}
		options = append(options, nats.InProcessServer(conn.embedded))
	}
	client, err := nats.Connect(config.URL, options...)
	if err != nil {
		conn.embedded.stop()
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	if config.Domain == "" {
		conn.JetStream, err = jetstream.New(client, jetstream.WithDefaultTimeout(Timeout))
	} else {
		conn.JetStream, err = jetstream.NewWithDomain(client, config.Domain, jetstream.WithDefaultTimeout(Timeout))
	}
	err = errors.Join(err, checkVersion(client.ConnectedServerVersion()), checkPayload(client.MaxPayload()))
	if err != nil {
		client.Close()
		conn.embedded.stop()
		return nil, err
	}
	return conn, nil
}

// Embedded reports whether the server runs in this process.
func (c *Conn) Embedded() bool { return c.embedded != nil }

// Close ends the connection and stops the embedded server, if any.
func (c *Conn) Close() {
	c.JetStream.Conn().Close()
	<-c.closed
	c.embedded.stop()
}

// Bound returns a context with a timeout for one call to NATS. It also reports a leak if ctx belongs to a
// request that has already ended.
func Bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	telemetry.Use(ctx, "NATS")
	return context.WithTimeout(ctx, timeout)
}

// Unavailable turns a NATS error into an Unavailable refusal. If ctx has ended, it returns ctx's error instead.
// An error that is already a refusal is returned unchanged.
func Unavailable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.As(cause, new(*refusal.Error)) {
		return cause
	}
	return refusal.New(refusal.Unavailable, "the log is unavailable; try again").WithCause(cause)
}

func clientOptions(config Config) []nats.Option {
	logger := config.Logger
	options := []nats.Option{
		nats.Name("boardlog"),
		nats.Timeout(Timeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectBufSize(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.FlusherTimeout(Timeout),
		// Each fetch allocates a queue of this length. The default would take half a megabyte.
		nats.SyncQueueLen(2 * MaxFetch),
		nats.PingInterval(5 * time.Second),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				logger.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(client *nats.Conn) {
			logger.Info("reconnected to NATS", "server", client.ConnectedUrlRedacted())
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Warn("NATS reported an error", "error", err)
		}),
	}
	if config.Credentials != "" {
		options = append(options, nats.UserCredentials(config.Credentials))
	}
	if config.TLSCA != "" {
		options = append(options, nats.RootCAs(config.TLSCA))
	}
	if config.TLSCert != "" || config.TLSKey != "" {
		options = append(options, nats.ClientCert(config.TLSCert, config.TLSKey))
	}
	return options
}

func isAtLeast(version, oldest string) bool { return semver.Compare("v"+version, "v"+oldest) >= 0 }

func (c *Conn) serverIsAtLeast(version string) bool {
	return isAtLeast(c.JetStream.Conn().ConnectedServerVersion(), version)
}

func checkVersion(version string) error {
	if !isAtLeast(version, OldestServer) {
		return fmt.Errorf("the NATS server is version %s, and boardlog needs %s or later: upgrade it", version, OldestServer)
	}
	return nil
}

func checkPayload(maxPayload int64) error {
	if maxPayload < MinPayload {
		return fmt.Errorf("the NATS server's max_payload is %d bytes, and boardlog needs %d: set max_payload to 8MB in its configuration",
			maxPayload, MinPayload)
	}
	return nil
}
