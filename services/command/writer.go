// Package command is the only way into the log. It loads a board, has the rules decide, and
// appends under a guard, deciding again if another node came first.
//
// An answer means that the request is flushed and will not be applied again. Requests that queue
// behind a board's append go out together, as one commit.
package command

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// What may wait for the log on one node, before requests are turned away as busy.
const (
	maxWaitingRequests = 16_384
	maxWaitingBytes    = 256 << 20
)

// Writer appends to the log, one commit at a time for each board.
type Writer struct {
	// Alone says that nothing else writes to the log, so the cache is never behind it. Set it before any write.
	Alone bool

	log    *eventlog.Log
	boards *boardcache.Cache
	logger *slog.Logger
	now    func() time.Time

	// lifetime is the context of grouped work, which no single caller may cancel.
	lifetime context.Context // It is the Writer's own, and ends in Close.
	stop     context.CancelFunc
	workers  sync.WaitGroup

	mu                            sync.Mutex
	lanes                         map[eventlog.Key]*lane
	waitingRequests, waitingBytes int
	closed                        bool
}

// lane is the turn to append to one board on this node. It only saves conflicts: between nodes,
// and so in the end, the guard decides.
type lane struct {
	key  eventlog.Key
	turn chan struct{}

	// The Writer's mutex guards the rest.
	users    int
	queue    []*job
	draining bool
}

// NewWriter returns a Writer. Call its Close.
func NewWriter(log *eventlog.Log, boards *boardcache.Cache, logger *slog.Logger) *Writer {
	lifetime, stop := context.WithCancel(context.Background())
	return &Writer{log: log, boards: boards, logger: logger, now: time.Now, lifetime: lifetime, stop: stop, lanes: map[eventlog.Key]*lane{}}
}

// Close refuses new requests, and returns once those that it has accepted are answered.
func (w *Writer) Close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.workers.Wait()
	w.stop()
}

// submit returns the answer to a job. If ctx ends first, the job may still be applied.
func (w *Writer) submit(ctx context.Context, request *job) (answer, error) {
	request.trace, request.queuedAt, request.gone, request.done = telemetry.TraceOf(ctx), time.Now(), ctx.Done(), make(chan answer, 1)
	if request.other != "" || request.alone {
		err := w.exclusively(ctx, request.bytes, func() { w.commit(w.lifetime, []*job{request}) }, request.key, request.other)
		if err != nil {
			return answer{}, err
		}
	} else if err := w.enqueue(request); err != nil {
		return answer{}, err
	}
	giveUp := ctx.Done()
	if request.erases {
		giveUp = nil
	}
	select {
	case result := <-request.done:
		return result, result.err
	case <-giveUp:
		return answer{}, ctx.Err()
	}
}

func (w *Writer) enqueue(request *job) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.admit(request.bytes); err != nil {
		return err
	}
	lane := w.lanes[request.key]
	if lane == nil || !lane.draining {
		lane = w.join(request.key)
		lane.draining = true
		w.workers.Go(func() { w.drain(lane) })
	}
	lane.queue = append(lane.queue, request)
	return nil
}

// drain commits a lane's queue, a group at a time, until it is empty.
func (w *Writer) drain(lane *lane) {
	for {
		lane.turn <- struct{}{}
		w.mu.Lock()
		group := lane.queue
		lane.queue = nil
		if len(group) == 0 {
			lane.draining = false
			w.leave(lane)
			w.mu.Unlock()
			<-lane.turn
			return
		}
		w.mu.Unlock()

		answered := w.commit(w.lifetime, group)
		<-lane.turn

		w.mu.Lock()
		for _, request := range group[:answered] {
			w.dismiss(request.bytes)
		}
		if answered < len(group) {
			lane.queue = slices.Concat(group[answered:], lane.queue)
		}
		w.mu.Unlock()
	}
}

// exclusively runs work while it has the turn of every board named. Taking them in key order
// rules out deadlock. Empty keys are ignored.
func (w *Writer) exclusively(ctx context.Context, bytes int, work func(), keys ...eventlog.Key) error {
	keys = slices.DeleteFunc(keys, func(key eventlog.Key) bool { return key == "" })
	slices.Sort(keys)
	w.mu.Lock()
	if err := w.admit(bytes); err != nil {
		w.mu.Unlock()
		return err
	}
	lanes := make([]*lane, len(keys))
	for i, key := range keys {
		lanes[i] = w.join(key)
	}
	w.workers.Add(1)
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, lane := range lanes {
			w.leave(lane)
		}
		w.dismiss(bytes)
		w.workers.Done()
	}()

	for _, lane := range lanes {
		select {
		case lane.turn <- struct{}{}:
			defer func() { <-lane.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	work()
	return nil
}

// The rest need the Writer's mutex.

func (w *Writer) admit(bytes int) error {
	if w.closed {
		return refusal.New(refusal.Unavailable, "this server is shutting down; try again")
	}
	if w.waitingRequests >= maxWaitingRequests || w.waitingBytes+bytes > maxWaitingBytes {
		return refusal.New(refusal.Busy, "too many writes are waiting for the log; try again shortly")
	}
	w.waitingRequests++
	w.waitingBytes += bytes
	return nil
}

func (w *Writer) dismiss(bytes int) {
	w.waitingRequests--
	w.waitingBytes -= bytes
}

func (w *Writer) join(key eventlog.Key) *lane {
	if w.lanes[key] == nil {
		w.lanes[key] = &lane{key: key, turn: make(chan struct{}, 1)}
	}
	w.lanes[key].users++
	return w.lanes[key]
}

func (w *Writer) leave(lane *lane) {
	if lane.users--; lane.users == 0 {
		delete(w.lanes, lane.key)
	}
}

// findRequest returns a request that the board holds at view, or nil.
func (w *Writer) findRequest(ctx context.Context, view boardcache.View, request dedup.Request) (*dedup.Applied, error) {
	if view.Purged {
		return nil, nil
	}
	return dedup.Find(ctx, w.log, w.boards, view.Head, request)
}
