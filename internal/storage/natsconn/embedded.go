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
	// startTimeout leaves room to check a large store after a crash.
	startTimeout = 10 * time.Minute
	// compactInterval is how soon NATS gives back the room that a purge has made. Its default is two minutes.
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
	// loggedError is set whenever the server logs an error, which may be a failed write.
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
		// NATS would stop at 75% of the disk, and leave no room for a purge. The Monitor is the limit.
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

// InProcessConn connects to the server that runs now, so that a client follows a restart.
func (e *embedded) InProcessConn() (net.Conn, error) {
	if running := e.server.Load(); running != nil {
		return running.InProcessConn()
	}
	return nil, errors.New("the embedded NATS server is restarting")
}

var errDiskUnfit = errors.New("the disk does not take writes")

// restart makes NATS forget a failed write. A server that cannot write can still read, and might
// not start again, so it is left running until the disk works.
func (e *embedded) restart() error {
	if err := e.tryDisk(); err != nil {
		return fmt.Errorf("%w: %w", errDiskUnfit, err)
	}
	e.logger.Warn("restarting the embedded NATS server, now that its disk takes writes")
	shutDown(e.server.Swap(nil))
	return e.start()
}

// tryDisk does what NATS needs to start and write: it holds some files open, and flushes data at
// the end of a file as long as a block.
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

// clearFor prepares for a new stream. If NATS has files under that name, it failed to open them
// at start, and a new stream would hide what they hold.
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
	_ = e.lock.Unlock() // The lock ends with the process in any case.
}

func shutDown(nats *server.Server) {
	if nats != nil {
		nats.Shutdown()
		nats.WaitForShutdown()
	}
}

// serverLog passes on what the embedded server logs, with its routine notices as debug lines.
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
