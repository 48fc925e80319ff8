package natsconn

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// startTimeout leaves room to check a large store after a crash.
const startTimeout = 10 * time.Minute

// embedded is a NATS server that listens on no port, so only this process reaches it.
type embedded struct {
	server *server.Server
	lock   *flock.Flock
}

func startEmbedded(dir string, logger *slog.Logger) (*embedded, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the log's directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the log's directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another boardlog is using %s: stop it, or use another data directory", dir)
	}
	nats, err := server.NewServer(&server.Options{
		ServerName: "boardlog",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   dir,
		SyncAlways: true,
		MaxPayload: 2 * MinPayload,
		MaxPending: 256 << 20,
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("configure the embedded NATS server: %w", err), lock.Unlock())
	}
	started := &embedded{server: nats, lock: lock}
	nats.SetLogger(serverLog{logger.With("component", "nats")}, false, false)
	nats.Start()
	if !nats.JetStreamEnabled() || !nats.ReadyForConnections(startTimeout) {
		started.stop()
		return nil, fmt.Errorf("the embedded NATS server did not start in %s: the lines logged above have the cause", dir)
	}
	return started, nil
}

func (e *embedded) stop() {
	if e == nil {
		return
	}
	e.server.Shutdown()
	e.server.WaitForShutdown()
	_ = e.lock.Unlock() // The lock ends with the process in any case.
}

// serverLog passes on what the embedded server logs, with its routine notices as debug lines.
type serverLog struct{ to *slog.Logger }

func (l serverLog) Noticef(format string, args ...any) { l.to.Debug(fmt.Sprintf(format, args...)) }
func (l serverLog) Warnf(format string, args ...any)   { l.to.Warn(fmt.Sprintf(format, args...)) }
func (l serverLog) Errorf(format string, args ...any)  { l.to.Error(fmt.Sprintf(format, args...)) }
func (l serverLog) Fatalf(format string, args ...any)  { l.to.Error(fmt.Sprintf(format, args...)) }
func (serverLog) Debugf(string, ...any)                {}
func (serverLog) Tracef(string, ...any)                {}
