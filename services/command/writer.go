// Package command is the only writer of new events. It loads a board, lets the domain model decide, and
// appends on condition that the board has not changed. If another node appended first, it decides again.
//
// A successful answer means that the request is flushed and will not be applied again. Requests
// that arrive during a board's append are queued, and are then stored together as one commit.
package command

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/catalog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// Limits on the requests that wait to be appended on one node. Further requests are refused as busy.
const (
	maxWaitingRequests = 16_384
	maxWaitingBytes    = 256 << 20
)

// Writer appends to the log, one commit at a time for each board.
type Writer struct {
	// Alone says that nothing else writes to the log, so the cache is always up to date. Set it before any write.
	Alone bool
	// Files keeps the uploaded files that events name. If it is nil, none can be attached. Set it before any write.
	Files *filestore.Store

	log    *eventlog.Log
	boards *boardcache.Cache
	logger *slog.Logger
	now    func() time.Time
	// catalog is nil unless workspaces are isolated.
	catalog *catalog.Catalog

	// lifetime is the context for group commits, so that one caller cannot cancel the writes of others.
	lifetime context.Context // Close cancels it.
	stop     context.CancelFunc
	workers  sync.WaitGroup

	mu                            sync.Mutex
	queues                        map[eventlog.Key]*writeQueue
	waitingRequests, waitingBytes int
	closed                        bool
}

// writeQueue orders one board's writes on this node. It only reduces conflicts. Correctness comes
// from the conditional append, which also works between nodes.
type writeQueue struct {
	key  eventlog.Key
	turn chan struct{}

	// The Writer's mutex guards the fields below.
	users    int
	waiting  []*pendingWrite
	draining bool
}

// NewWriter returns a Writer. The caller must call Close when done.
func NewWriter(log *eventlog.Log, boards *boardcache.Cache, logger *slog.Logger) *Writer {
	lifetime, stop := context.WithCancel(context.Background())
	return &Writer{
		log: log, boards: boards, logger: logger, now: time.Now,
		lifetime: lifetime, stop: stop, queues: map[eventlog.Key]*writeQueue{},
	}
}

// Close makes the Writer refuse new requests, and waits until all accepted requests are answered.
func (w *Writer) Close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.workers.Wait()
	w.stop()
}

// submit returns the answer to a write. If ctx ends first, the write may still be applied.
func (w *Writer) submit(ctx context.Context, request *pendingWrite) (answer, error) {
	if err := w.searchOldHistory(ctx, request); err != nil {
		return answer{}, err
	}
	request.trace, request.queuedAt = telemetry.TraceOf(ctx), time.Now()
	request.gone, request.done = ctx.Done(), make(chan answer, 1)
	if request.other != "" || request.alone {
		err := w.exclusively(ctx, request.bytes, func() { w.commit(w.lifetime, []*pendingWrite{request}) }, request.key, request.other)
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

func (w *Writer) enqueue(request *pendingWrite) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.admit(request.bytes); err != nil {
		return err
	}
	queue := w.queues[request.key]
	if queue == nil || !queue.draining {
		queue = w.join(request.key)
		queue.draining = true
		w.workers.Go(func() { w.drain(queue) })
	}
	queue.waiting = append(queue.waiting, request)
	return nil
}

// drain commits a board's queue, a group at a time, until it is empty.
func (w *Writer) drain(queue *writeQueue) {
	for {
		queue.turn <- struct{}{}
		w.mu.Lock()
		group := queue.waiting
		queue.waiting = nil
		if len(group) == 0 {
			queue.draining = false
			w.leave(queue)
			w.mu.Unlock()
			<-queue.turn
			return
		}
		w.mu.Unlock()

		answered := w.commit(w.lifetime, group)
		<-queue.turn

		w.mu.Lock()
		for _, request := range group[:answered] {
			w.dismiss(request.bytes)
		}
		if answered < len(group) {
			queue.waiting = slices.Concat(group[answered:], queue.waiting)
		}
		w.mu.Unlock()
	}
}

// exclusively runs work while holding the write lock (writeQueue.turn) of every board in keys. It
// takes the locks in key order to prevent deadlock. Empty keys are ignored.
func (w *Writer) exclusively(ctx context.Context, bytes int, work func(), keys ...eventlog.Key) error {
	keys = slices.DeleteFunc(keys, func(key eventlog.Key) bool { return key == "" })
	slices.Sort(keys)
	w.mu.Lock()
	if err := w.admit(bytes); err != nil {
		w.mu.Unlock()
		return err
	}
	queues := make([]*writeQueue, len(keys))
	for i, key := range keys {
		queues[i] = w.join(key)
	}
	w.workers.Add(1)
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, queue := range queues {
			w.leave(queue)
		}
		w.dismiss(bytes)
		w.workers.Done()
	}()

	for _, queue := range queues {
		select {
		case queue.turn <- struct{}{}:
			defer func() { <-queue.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	work()
	return nil
}

// The caller of admit, dismiss, join and leave must hold the Writer's mutex.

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

func (w *Writer) join(key eventlog.Key) *writeQueue {
	if w.queues[key] == nil {
		w.queues[key] = &writeQueue{key: key, turn: make(chan struct{}, 1)}
	}
	w.queues[key].users++
	return w.queues[key]
}

func (w *Writer) leave(queue *writeQueue) {
	queue.users--
	if queue.users == 0 {
		delete(w.queues, queue.key)
	}
}
