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
	// flushesAtOnce lets one append travel while another is flushed.
	flushesAtOnce = 2
	// A batch takes several flushes, so fewer commits than leastShared go one by one.
	leastShared = 6
	sharedBytes = 1 << 20
	// A board that has lost its guard stays out of batches for contestedFor, since it would fail them whole.
	contestedFor = 10 * time.Second
)

// sharer lets the commits of different boards that wait for the disk go out as one atomic batch.
// It has no goroutine: the first in line sends for those behind it.
type sharer struct {
	// send stores messages all or none, and returns the stream sequence of the last.
	send func(context.Context, []*nats.Msg) (uint64, error)

	mu        sync.Mutex
	flushing  int
	waiting   []*waiter
	contested *simplelru.LRU[string, time.Time]
}

type waiter struct {
	message *nats.Msg
	told    chan outcome
}

// outcome ends a wait. The zero outcome says that a batch failed, and the message must go alone.
type outcome struct {
	streamSeq uint64
	// leads is the batch that the waiter must send, itself first.
	leads []*waiter
}

func newSharer(send func(context.Context, []*nats.Msg) (uint64, error)) *sharer {
	contested, _ := simplelru.NewLRU[string, time.Time](4096, nil) // It fails only for a size of zero.
	return &sharer{send: send, contested: contested}
}

// publish stores one guarded message, and returns its stream sequence. Sending it again after a
// batch has failed is safe: if the batch was stored after all, the guard refuses it.
func (s *sharer) publish(ctx context.Context, message *nats.Msg) (uint64, error) {
	result, err := s.await(ctx, &waiter{message: message, told: make(chan outcome, 1)})
	if result.leads != nil {
		result.streamSeq, err = s.lead(ctx, result.leads)
	}
	if err == nil && result.streamSeq == 0 {
		result.streamSeq, err = s.send(ctx, []*nats.Msg{message})
	}
	if natsconn.LostGuard(err) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.contested.Add(message.Subject, time.Now())
	}
	return result.streamSeq, err
}

func (s *sharer) await(ctx context.Context, w *waiter) (outcome, error) {
	s.mu.Lock()
	if lostAt, ok := s.contested.Peek(w.message.Subject); ok && time.Since(lostAt) < contestedFor {
		s.mu.Unlock()
		return outcome{}, nil
	}
	s.waiting = append(s.waiting, w)
	s.dispatch()
	s.mu.Unlock()
	select {
	case result := <-w.told:
		return result, nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	place := slices.Index(s.waiting, w)
	if place >= 0 {
		s.waiting = slices.Delete(s.waiting, place, place+1)
	}
	s.mu.Unlock()
	if place >= 0 {
		return outcome{}, ctx.Err()
	}
	return <-w.told, nil // It is in a batch, whose leader's own deadline bounds this.
}

// lead sends a batch and tells its members. It returns neither a sequence nor an error if the
// leader, like the others, must now go alone.
func (s *sharer) lead(ctx context.Context, batch []*waiter) (first uint64, err error) {
	defer func() {
		s.mu.Lock()
		s.flushing--
		s.dispatch()
		s.mu.Unlock()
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
	last, err := s.send(ctx, messages)
	switch {
	case err == nil:
		return last - uint64(len(batch)-1), nil
	case len(batch) == 1:
		return 0, err
	}
	return 0, nil
}

// dispatch hands the next batch to its leader, if the disk is free. It needs the mutex.
func (s *sharer) dispatch() {
	if s.flushing == flushesAtOnce || len(s.waiting) == 0 {
		return
	}
	count := 0
	for bytes := 0; count < min(len(s.waiting), MaxBatch) && bytes < sharedBytes; count++ {
		bytes += len(s.waiting[count].message.Data)
	}
	if count < leastShared {
		count = 1
	}
	batch := slices.Clone(s.waiting[:count])
	s.waiting = slices.Delete(s.waiting, 0, count)
	s.flushing++
	batch[0].told <- outcome{leads: batch}
}
