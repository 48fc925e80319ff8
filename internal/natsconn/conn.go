// Package natsconn gives one connection to JetStream: to a server embedded in this process, which
// flushes every write and locks its directory, or to an outside server or cluster.
//
// While the connection is down, calls fail at once. Nothing is buffered to be sent later.
package natsconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/internal/trail"
)

// Timeout bounds one round trip to JetStream.
const Timeout = 4 * time.Second

// MinPayload is the smallest max_payload that holds the largest commit.
const MinPayload = 4 << 20

// MaxFetch is the most messages that one read may ask for.
const MaxFetch = 1000

// Config says which NATS to use.
type Config struct {
	// URL names an outside server, or several with commas between. If it is empty, a server is
	// embedded, and stores under Dir.
	URL string
	Dir string
	// Credentials is a .creds file. TLSCA, TLSCert and TLSKey are PEM files.
	Credentials string
	TLSCA       string
	TLSCert     string
	TLSKey      string
	// Replicas is how many copies of each stream to keep. Zero keeps what a stream has, or one.
	Replicas int
	Logger   *slog.Logger
}

// Conn is a connection to JetStream.
type Conn struct {
	JetStream jetstream.JetStream
	replicas  int
	embedded  *embedded
	closed    chan struct{}
	// onlyCopies holds streams by name.
	onlyCopies sync.Map
}

// Open connects, after starting the embedded server if there is no URL.
func Open(config Config) (*Conn, error) {
	conn := &Conn{replicas: config.Replicas, closed: make(chan struct{})}
	options := append(clientOptions(config), nats.ClosedHandler(func(*nats.Conn) { close(conn.closed) }))
	if config.URL == "" {
		if config.Replicas > 1 {
			return nil, errors.New("the embedded NATS server keeps one copy; more replicas need an outside cluster")
		}
		var err error
		if conn.embedded, err = startEmbedded(config.Dir, config.Logger); err != nil {
			return nil, err
		}
		options = append(options, nats.InProcessServer(conn.embedded.server))
	}
	client, err := nats.Connect(config.URL, options...)
	if err != nil {
		conn.embedded.stop()
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	if conn.JetStream, err = jetstream.New(client, jetstream.WithDefaultTimeout(Timeout)); err == nil {
		err = checkPayload(client.MaxPayload())
	}
	if err != nil {
		client.Close()
		conn.embedded.stop()
		return nil, err
	}
	return conn, nil
}

// Close ends the connection and stops the embedded server, if any.
func (c *Conn) Close() {
	c.JetStream.Conn().Close()
	<-c.closed
	c.embedded.stop()
}

// Bound returns the context for one use of NATS.
func Bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	trail.Use(ctx, "NATS")
	return context.WithTimeout(ctx, timeout)
}

// Unavailable turns a failure of NATS into the refusal that callers see. If the caller itself
// gave up, that is the error instead.
func Unavailable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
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
		nats.SyncQueueLen(2 * MaxFetch), // Each fetch makes such a queue, by default of half a megabyte.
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

func checkPayload(maxPayload int64) error {
	if maxPayload < MinPayload {
		return fmt.Errorf("the NATS server's max_payload is %d bytes, and boardlog needs %d: set max_payload to 8MB in its configuration",
			maxPayload, MinPayload)
	}
	return nil
}
