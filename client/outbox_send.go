package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// uploadPerTimeout is how many bytes the slowest connection is assumed to upload within Config.Timeout. Larger
// requests get a longer timeout.
const uploadPerTimeout = 128 << 10

// sendFrom sends a board's queue, from its first entry, until it is empty or the outbox stops.
func (o *Outbox) sendFrom(entry *Entry) {
	for entry != nil {
		response, refusal, err := o.deliver(entry)
		if err == nil {
			entry, err = o.settle(entry, response, refusal)
		}
		if err != nil {
			o.stop(err)
			return
		}
	}
}

// deliver sends an entry until the server accepts or refuses it, or until an error stops the outbox. A refused
// token stops the outbox and leaves the entry waiting, because the request itself may be valid.
func (o *Outbox) deliver(entry *Entry) (response *boardlogv1.SubmitResponse, refusal, stop error) {
	again := retry{client: o.client}
	for {
		response, err := o.submit(entry)
		if err == nil {
			return response, nil, nil
		}
		if final := again.final(err); errors.Is(final, ErrUnauthenticated) {
			return nil, nil, final
		} else if final != nil {
			return nil, final, nil
		}
		if o.Err() != nil {
			return nil, nil, o.Err()
		}
		o.mu.Lock()
		entry.err = err
		o.mu.changed.Notify()
		o.mu.Unlock()
		if err := sleep(o.ctx, again.delay(o.client.offline(err))); err != nil {
			return nil, nil, err
		}
	}
}

func (o *Outbox) submit(entry *Entry) (response *boardlogv1.SubmitResponse, err error) {
	select {
	case o.slots <- struct{}{}:
		defer func() { <-o.slots }()
	case <-o.ctx.Done():
		return nil, o.ctx.Err()
	}
	limit := o.client.config.Timeout * time.Duration(1+entry.bytes/uploadPerTimeout)
	err = withWatchdog(o.ctx, limit, func(ctx context.Context) error {
		response, err = o.client.Board.Submit(ctx, entry.request)
		return err
	})
	return response, err
}

// settle records that an entry was accepted or refused, and returns the board's next entry, if any. The store
// is updated before the next request is sent, so a crash cannot change the order of requests.
func (o *Outbox) settle(entry *Entry, response *boardlogv1.SubmitResponse, refusal error) (*Entry, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if refusal != nil {
		if err := o.save(entry, failureOf(refusal)); err != nil {
			return nil, err
		}
		o.refused = append(o.refused, entry)
	} else {
		if err := o.release(entry); err != nil {
			return nil, err
		}
		o.accepted.add(entry, response)
	}
	entry.settled, entry.response, entry.err = true, response, refusal
	o.mu.changed.Notify()

	boardID := entry.request.GetBoardId()
	queue := o.queues[boardID]
	if len(queue) == 1 {
		delete(o.queues, boardID)
		return nil, nil
	}
	queue[0], o.queues[boardID] = nil, queue[1:]
	return queue[1], nil
}

func (o *Outbox) save(entry *Entry, refusal *boardlogv1.Failure) error {
	data, err := encodeEntry(entry.request, refusal)
	if err == nil {
		err = o.store.Put(entry.id, data)
	}
	if err != nil {
		return fmt.Errorf("store a request in the outbox: %w", err)
	}
	return nil
}

func (o *Outbox) release(entry *Entry) error {
	if err := o.store.Delete(entry.id); err != nil {
		return fmt.Errorf("remove a request from the outbox: %w", err)
	}
	o.held, o.bytes = o.held-1, o.bytes-entry.bytes
	return nil
}
