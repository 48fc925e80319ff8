package eventlog

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/nats-io/nats.go"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	// flushesAtOnce is how many appends may be in flight. With two, one is being sent while the other is flushed.
	flushesAtOnce = 2
	// A batch takes several flushes, so fewer commits than minGroupCommits are sent one by one.
	minGroupCommits = 6
	maxGroupBytes   = 1 << 20
	// After a conflict, a board's commits are sent separately for conflictPause, because one conflict fails a
	// whole batch.
	conflictPause = 10 * time.Second
)

// groupCommitter sends the waiting commits of different boards as one atomic batch, so that they share a flush.
// It has no goroutine of its own. The first caller in the queue becomes the leader, and sends the whole batch.
type groupCommitter struct {
	// send stores messages all or none, and returns the stream sequence of the last.
	send func(context.Context, []*nats.Msg) (uint64, error)

	mu         sync.Mutex
	flushing   int
	waiting    []*waiter
	conflicted *simplelru.LRU[string, time.Time]
}

type waiter struct {
	message *nats.Msg
	told    chan outcome
}

// outcome is the result that a waiter receives. The zero outcome means that the waiter must send its message
// separately, for example because its batch failed.
type outcome struct {
	streamSeq uint64
	// leads is set if the waiter has become a leader. It is the batch to send, starting with the waiter itself.
	leads []*waiter
}

func newGroupCommitter(send func(context.Context, []*nats.Msg) (uint64, error)) *groupCommitter {
	conflicted, _ := simplelru.NewLRU[string, time.Time](4096, nil) // NewLRU fails only if the size is below 1.
	return &groupCommitter{send: send, conflicted: conflicted}
}

// publish stores one message that has an expected sequence, and returns its stream sequence. Sending it again after a
// batch has failed is safe: if the batch was stored after all, the expected sequence no longer matches.
func (g *groupCommitter) publish(ctx context.Context, message *nats.Msg) (uint64, error) {
	result, err := g.await(ctx, &waiter{message: message, told: make(chan outcome, 1)})
	if result.leads != nil {
		result.streamSeq, err = g.lead(ctx, result.leads)
	}
	if err == nil && result.streamSeq == 0 {
		result.streamSeq, err = g.send(ctx, []*nats.Msg{message})
	}
	if natsconn.IsSequenceConflict(err) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.conflicted.Add(message.Subject, time.Now())
	}
	return result.streamSeq, err
}

func (g *groupCommitter) await(ctx context.Context, w *waiter) (outcome, error) {
	g.mu.Lock()
	if lostAt, ok := g.conflicted.Peek(w.message.Subject); ok && time.Since(lostAt) < conflictPause {
		g.mu.Unlock()
		return outcome{}, nil
	}
	g.waiting = append(g.waiting, w)
	g.dispatch()
	g.mu.Unlock()
	select {
	case result := <-w.told:
		return result, nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	place := slices.Index(g.waiting, w)
	if place >= 0 {
		g.waiting = slices.Delete(g.waiting, place, place+1)
	}
	g.mu.Unlock()
	if place >= 0 {
		return outcome{}, ctx.Err()
	}
	return <-w.told, nil // The message is already in a batch. The leader's deadline limits this wait.
}

// lead sends a batch, and passes the outcome to the other waiters in it. If a batch of several messages fails,
// lead returns zero and no error. Every waiter, including the leader, must then send its message separately.
func (g *groupCommitter) lead(ctx context.Context, batch []*waiter) (first uint64, err error) {
	defer func() {
		g.mu.Lock()
		g.flushing--
		g.dispatch()
		g.mu.Unlock()
		for i, member := range batch[1:] {
			if first == 0 {
				member.told <- outcome{}
			} else {
				member.told <- outcome{streamSeq: first + uint64(i) + 1}
			}
		}
	}()
	messages := make([]*nats.Msg, len(batch))
	for i, member := range batch {
		messages[i] = member.message
	}
	last, err := g.send(ctx, messages)
	switch {
	case err == nil:
		return last - uint64(len(batch)-1), nil
	case len(batch) == 1:
		return 0, err
	}
	return 0, nil
}

// dispatch passes the next batch to its leader, unless too many appends are in flight. The caller must hold g.mu.
func (g *groupCommitter) dispatch() {
	if g.flushing == flushesAtOnce || len(g.waiting) == 0 {
		return
	}
	count := 0
	for bytes := 0; count < min(len(g.waiting), MaxBatch) && bytes < maxGroupBytes; count++ {
		bytes += len(g.waiting[count].message.Data)
	}
	if count < minGroupCommits {
		count = 1
	}
	batch := slices.Clone(g.waiting[:count])
	g.waiting = slices.Delete(g.waiting, 0, count)
	g.flushing++
	batch[0].told <- outcome{leads: batch}
}
