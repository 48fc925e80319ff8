package natsconn

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const (
	// startTimeout is long enough for NATS to check a large store after a crash.
	startTimeout = 10 * time.Minute
	// compactInterval is how soon NATS frees disk space after a purge. NATS's default is two minutes.
	compactInterval = 3 * time.Second
	// blockBytes is the size of NATS's largest files.
	blockBytes = 8 << 20
)

// embedded is a NATS server that listens on no port, so only this process reaches it.
type embedded struct {
	dir    string
	logger *slog.Logger
	lock   *flock.Flock
	disk   *disk
	// server is nil during a restart.
	server atomic.Pointer[server.Server]
	// loggedError is set whenever the server logs an error, because the error may mean that a write failed.
	loggedError atomic.Bool
}

func startEmbedded(config Config) (*embedded, error) {
	dir := config.Dir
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
	e := &embedded{dir: dir, logger: config.Logger.With("component", "nats"), lock: lock, disk: openDisk(dir)}
	if err := e.disk.borrow(essentialBytes, e.start); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return e, nil
}

func (e *embedded) start() error {
	nats, err := server.NewServer(&server.Options{
		ServerName:   "boardlog",
		DontListen:   true,
		NoSigs:       true,
		JetStream:    true,
		StoreDir:     e.dir,
		SyncAlways:   true,
		SyncInterval: compactInterval,
		MaxPayload:   2 * MinPayload,
		MaxPending:   256 << 20,
		// By default, NATS stops at 75% of the disk, and then has no room for a purge. The Monitor limits
		// writes instead.
		JetStreamMaxStore: 1 << 60,
	})
	if err != nil {
		return fmt.Errorf("configure the embedded NATS server: %w", err)
	}
	nats.SetLogger(serverLog{e.logger, &e.loggedError}, false, false)
	nats.Start()
	if !nats.JetStreamEnabled() || !nats.ReadyForConnections(startTimeout) {
		shutDown(nats)
		return fmt.Errorf("the embedded NATS server did not start in %s: the lines logged above have the cause", e.dir)
	}
	e.server.Store(nats)
	return nil
}

// InProcessConn connects to the currently running server, so that the client can reconnect after a restart.
func (e *embedded) InProcessConn() (net.Conn, error) {
	if running := e.server.Load(); running != nil {
		return running.InProcessConn()
	}
	return nil, errors.New("the embedded NATS server is restarting")
}

var errDiskUnfit = errors.New("the disk does not take writes")

// restart restarts the server, which clears NATS's error state after a failed write. If the disk still fails,
// the old server is left running: it can still serve reads, and a new server might not start.
func (e *embedded) restart() error {
	if err := e.tryDisk(); err != nil {
		return fmt.Errorf("%w: %w", errDiskUnfit, err)
	}
	e.logger.Warn("restarting the embedded NATS server, now that its disk takes writes")
	shutDown(e.server.Swap(nil))
	return e.start()
}

// tryDisk tests whether NATS could start and write. It opens several files at once, and then writes and flushes
// data at the end of a block-sized file.
func (e *embedded) tryDisk() error {
	const descriptors, dataBytes = 24, 64 << 10
	for range descriptors {
		dir, err := os.Open(e.dir)
		if err != nil {
			return err
		}
		defer dir.Close()
	}
	trial, err := os.Create(filepath.Join(e.dir, "trial"))
	if err != nil {
		return err
	}
	_, err = trial.WriteAt(make([]byte, dataBytes), blockBytes-dataBytes)
	return errors.Join(err, trial.Sync(), trial.Close(), os.Remove(trial.Name()))
}

// clearFor removes leftover files before a stream is created. Such files mean that NATS failed to open the
// stream at startup. If they hold data and the stream is not disposable, clearFor fails instead, because a new
// stream would hide that data.
func (e *embedded) clearFor(stream string, use Use) error {
	files := filepath.Join(e.dir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams", stream)
	blocks, err := os.ReadDir(filepath.Join(files, "msgs"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !holdsData(blocks):
		return os.RemoveAll(files)
	case use.Disposable:
		e.logger.Error("NATS could not open a stream, so it is replaced by an empty one; check the disk", "stream", stream)
		return os.RemoveAll(files)
	}
	return fmt.Errorf("NATS could not open its files in %s, and the lines logged above have the cause; "+
		"copy the data directory before you try to repair it, or restore a backup", files)
}

func holdsData(files []fs.DirEntry) bool {
	for _, file := range files {
		if info, err := file.Info(); filepath.Ext(file.Name()) == ".blk" && (err != nil || info.Size() > 0) {
			return true
		}
	}
	return false
}

func (e *embedded) stop() {
	if e == nil {
		return
	}
	shutDown(e.server.Swap(nil))
	_ = e.lock.Unlock() // The error is ignored, because the lock is released when the process exits.
}

func shutDown(nats *server.Server) {
	if nats != nil {
		nats.Shutdown()
		nats.WaitForShutdown()
	}
}

// serverLog forwards the embedded server's log. Routine notices are logged at debug level.
type serverLog struct {
	to          *slog.Logger
	loggedError *atomic.Bool
}

func (l serverLog) Errorf(format string, args ...any) {
	l.loggedError.Store(true)
	l.to.Error(fmt.Sprintf(format, args...))
}

func (l serverLog) Noticef(format string, args ...any) { l.to.Debug(fmt.Sprintf(format, args...)) }
func (l serverLog) Warnf(format string, args ...any)   { l.to.Warn(fmt.Sprintf(format, args...)) }
func (l serverLog) Fatalf(format string, args ...any)  { l.Errorf(format, args...) }
func (serverLog) Debugf(string, ...any)                {}
func (serverLog) Tracef(string, ...any)                {}
