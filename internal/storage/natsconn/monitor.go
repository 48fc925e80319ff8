package natsconn

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const (
	checkInterval = time.Second
	// probeInterval is the longest time that an idle node takes to notice that writes would fail.
	probeInterval = 5 * time.Second
	// The delay between restarts grows while they do not help, up to longestRestartDelay.
	longestRestartDelay = 30 * time.Second
	// wholeReserve is the size to pass to withReserve to get the whole reserve.
	wholeReserve = math.MaxInt32
)

// space is where the streams are stored: the embedded server's disk, or an external server's quota.
// It keeps a reserve for essential writes.
type space interface {
	// free returns how many bytes ordinary writes may still use, if that is known.
	free() (bytes int64, known bool)
	full() bool
	// claim sets space aside for an ordinary write, if it fits. Call done after the write.
	claim(bytes int64) (done func(), ok bool)
	// proveRoom fails if NATS would run out of room partway through a batch.
	proveRoom(ctx context.Context, bytes int64) error
	// withReserve runs write with as much of the reserve as it needs.
	withReserve(ctx context.Context, bytes int64, write func() error) error
	// refused records that NATS had no room for a write.
	refused()
	// refresh measures the space again, and refills the reserve if there is room.
	refresh(ctx context.Context) error
}

// Monitor tracks whether the store accepts writes, and restores writing as soon as possible.
//
// After one failed write, NATS refuses all writes to that stream until it is restarted. So ordinary
// writes stop before the disk is full, and if one fails anyway, the embedded server is restarted.
type Monitor struct {
	conn  *Conn
	space space
	// failure is why NATS has stopped writing, if it has.
	failure atomic.Pointer[refusal.Error]
	// probing allows only one probe at a time.
	probing sync.Mutex

	// Only Run's goroutine uses these.
	wasFull               bool
	probedAt, restartedAt time.Time
	restartDelay          time.Duration
}

// Monitor returns a Monitor that checks all later writes on this connection. The caller must call its Run
// method. The size limits of logStream decide when the store is full. On an external server, the reserve is
// kept as a message on reserveSubject in reserveStream.
func (c *Conn) Monitor(ctx context.Context, logStream, reserveStream, reserveSubject string) *Monitor {
	monitor := &Monitor{conn: c}
	if c.embedded != nil {
		monitor.space = c.embedded.disk
	} else {
		monitor.space = newQuota(c, logStream, reserveStream, reserveSubject)
	}
	monitor.check(ctx)
	c.monitor.Store(monitor)
	return monitor
}

// Writable returns a refusal if ordinary writes would fail now.
func (m *Monitor) Writable() error {
	if err := m.failed(); err != nil {
		return err
	}
	if m.space.full() {
		return diskFull()
	}
	return nil
}

// FreeBytes returns how much can be written before the store counts as full, if that is known.
func (m *Monitor) FreeBytes() (bytes int64, known bool) {
	if m.space.full() {
		return 0, true
	}
	return m.space.free()
}

func (m *Monitor) failed() error {
	if failure := m.failure.Load(); failure != nil {
		// Callers may add details to a refusal, so each caller gets its own copy.
		return refusal.New(refusal.Unavailable, "%s", failure.Message).WithCause(failure.Cause)
	}
	return nil
}

// Run checks the store every second, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for pause(ctx, checkInterval) == nil {
		m.check(ctx)
	}
}

func (m *Monitor) check(ctx context.Context) {
	logger, embedded := m.conn.config.Logger, m.conn.embedded
	if m.failed() != nil || time.Since(m.probedAt) >= probeInterval || embedded != nil && embedded.loggedError.Swap(false) {
		m.probe(ctx)
		m.probedAt = time.Now()
	}
	if m.failed() != nil && embedded != nil && time.Since(m.restartedAt) >= m.restartDelay {
		m.restart(ctx)
	}
	if err := m.space.refresh(ctx); err != nil {
		logger.DebugContext(ctx, "could not measure the store's space, or keep its reserve", "error", err)
	}
	full := m.space.full()
	if full && !m.wasFull {
		logger.ErrorContext(
			ctx,
			"the log's disk is full: writes are refused until there is room, except purges, redactions and changes to users and tokens",
		)
	} else if m.wasFull && !full {
		logger.InfoContext(ctx, "the log's disk has room again")
	}
	m.wasFull = full
}

func (m *Monitor) restart(ctx context.Context) {
	logger := m.conn.config.Logger
	err := m.space.withReserve(ctx, wholeReserve, m.conn.embedded.restart)
	if errors.Is(err, errDiskUnfit) {
		logger.DebugContext(ctx, "the embedded NATS server cannot be restarted yet", "error", err)
		return
	}
	if err != nil {
		logger.ErrorContext(ctx, "could not restart the embedded NATS server", "error", err)
	}
	if time.Since(m.restartedAt) > 2*longestRestartDelay {
		m.restartDelay = 0
	}
	m.restartedAt, m.restartDelay = time.Now(), min(2*m.restartDelay+checkInterval, longestRestartDelay)
}

// afterWrite turns a write's error into the error for the caller. NATS sends no reply when a write fails on its
// disk, so afterWrite runs a probe after any unexplained error.
func (m *Monitor) afterWrite(ctx context.Context, err error) error {
	if err == nil || IsSequenceConflict(err) || ctx.Err() != nil {
		return err
	}
	if isFull(err) {
		m.space.refused()
	}
	m.probe(ctx)
	if failure := m.failed(); failure != nil {
		return failure
	}
	return explainFull(err)
}

// probe finds out whether NATS has stopped writing a stream. A purge of a subject with no messages
// changes nothing, but fails with the stream's write error. A replicated stream is not probed: a
// replica that cannot write steps down, and the stream then has another leader or none.
func (m *Monitor) probe(ctx context.Context) {
	if !m.probing.TryLock() {
		return
	}
	defer m.probing.Unlock()
	var failure error
	answered := true
	m.conn.streams.Range(func(key, _ any) bool {
		name, _ := key.(string)
		if m.conn.configOf(name).Replicas > 1 {
			return true
		}
		err := m.conn.purge(ctx, name, jetstream.StreamPurgeRequest{Subject: noSubject}, Timeout)
		if m.meansFailure(err) {
			failure = err
		}
		answered = err == nil || errors.Is(err, jetstream.ErrStreamNotFound)
		return answered && failure == nil
	})
	logger := m.conn.config.Logger
	switch {
	case failure != nil:
		if m.failure.Swap(m.describe(failure)) == nil {
			logger.ErrorContext(ctx, "NATS has stopped writing, and must be restarted once its disk works", "error", failure)
		}
	case answered && m.failure.Swap(nil) != nil:
		logger.InfoContext(ctx, "NATS writes again")
	}
}

// meansFailure reports whether a probe's error shows that the store has failed, and is not just slow or unreachable.
func (m *Monitor) meansFailure(err error) bool {
	const purgeFailed = 10110
	lostStream := errors.Is(err, nats.ErrNoResponders) || errors.As(err, new(*jetstream.APIError))
	return hasCode(err, purgeFailed) || m.conn.embedded != nil && lostStream
}

func (m *Monitor) describe(failure error) *refusal.Error {
	problem, next := "the log's disk has failed a write", "writes resume by themselves once it works"
	if isFull(failure) {
		problem, next = "the log's disk is full", "writes resume by themselves once an operator has made room"
	}
	if m.conn.embedded == nil {
		next = "writes resume once that is put right and NATS has restarted"
	}
	return refusal.New(refusal.Unavailable, "%s; %s", problem, next).WithCause(failure)
}
