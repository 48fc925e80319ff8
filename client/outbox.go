package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	maxOutboxEntries = 10_000
	maxOutboxBytes   = 256 << 20
	// maxRequestBytes is the server's limit on the size of a request. The outbox checks it too, because the
	// server may close the connection on a larger request, and the outbox would then retry for ever.
	maxRequestBytes = 4 << 20
	// maxSending limits the number of requests in flight. Each board has at most one in flight.
	maxSending = 8
)

// Outbox sends edits so that each is applied exactly once. A board's edits are sent in the order in which they
// were added. A request is resent, unchanged, until the server accepts or refuses it. A refused request does
// not block later ones, and is kept until it is discarded.
type Outbox struct {
	client  *Client
	store   Store
	ctx     context.Context
	stop    context.CancelCauseFunc
	senders sync.WaitGroup
	slots   chan struct{}

	mu changes
	// queues holds each board's waiting entries. Each non-empty queue has one goroutine that sends it.
	queues      map[string][]*Entry
	refused     []*Entry
	accepted    acceptedEdits
	lastID      uint64
	held, bytes int
}

// Entry is a request in an outbox.
type Entry struct {
	outbox  *Outbox
	id      uint64
	request *boardlogv1.SubmitRequest
	bytes   int

	// These are guarded by the outbox's lock.
	settled  bool
	response *boardlogv1.SubmitResponse
	err      error
}

// OpenOutbox returns an outbox, which starts by sending the entries already in store. With a nil store, entries
// are kept only in memory. The outbox runs until ctx ends, Close is called, the token is refused or the store
// fails. Entries that are still waiting at that point stay in the store.
func (c *Client) OpenOutbox(ctx context.Context, store Store) (*Outbox, error) {
	if store == nil {
		store = noStore{}
	}
	stored, err := store.Load()
	if err != nil {
		return nil, fmt.Errorf("load the outbox: %w", err)
	}
	o := &Outbox{client: c, store: store, slots: make(chan struct{}, maxSending), queues: map[string][]*Entry{}}
	var entries []*Entry
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		request, refusal, err := decodeEntry(stored[id])
		if err != nil {
			return nil, fmt.Errorf("entry %d of the outbox is damaged, or comes from a newer build: %w", id, err)
		}
		entry := &Entry{outbox: o, id: id, request: request, bytes: proto.Size(request)}
		if refusal != nil {
			entry.settled, entry.err = true, finalError{failureError(refusal)}
		}
		entries = append(entries, entry)
	}
	o.ctx, o.stop = context.WithCancelCause(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	context.AfterFunc(o.ctx, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.mu.changed.Notify()
	})
	for _, entry := range entries {
		o.hold(entry)
	}
	return o, nil
}

// Add stores commands as one request, and returns without waiting for the network. seen is the board that the
// user was looking at.
//
// Add fills in the base of each command that has none. The base comes from seen, plus this outbox's edits that
// seen does not include yet. With a base, the server refuses to overwrite a change that the user never saw.
func (o *Outbox) Add(seen *Board, commands ...*boardlogv1.Command) (*Entry, error) {
	request := proto.CloneOf(&boardlogv1.SubmitRequest{BoardId: seen.ID(), Commands: commands, Since: seen.Cursor()})
	o.mu.Lock()
	defer o.mu.Unlock()
	fillBases(seen, o.missingFrom(seen), request.GetCommands())
	return o.add(request)
}

// missingFrom returns this outbox's commands that seen does not include yet, oldest first. The caller holds the lock.
func (o *Outbox) missingFrom(seen *Board) []*boardlogv1.Command {
	own := o.accepted.missingFrom(seen)
	for _, entry := range o.queues[seen.ID()] {
		own = append(own, entry.request.GetCommands()...)
	}
	return own
}

// AddRequest is like Add, but takes a whole request and adds no bases. Use it, for example, to create a board.
// It fills in only the request id and the id of a new board, if they are missing.
func (o *Outbox) AddRequest(request *boardlogv1.SubmitRequest) (*Entry, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.add(proto.CloneOf(request))
}

func (o *Outbox) add(request *boardlogv1.SubmitRequest) (*Entry, error) {
	if err := o.Err(); err != nil {
		return nil, err
	}
	if len(request.GetCommands()) == 0 {
		return nil, errors.New("a request needs at least one command")
	}
	request.RequestId = cmp.Or(request.GetRequestId(), newID())
	if request.GetCommands()[0].GetCreateBoard() != nil {
		request.BoardId = cmp.Or(request.GetBoardId(), newID())
	}
	entry := &Entry{outbox: o, id: o.lastID + 1, request: request, bytes: proto.Size(request)}
	if entry.bytes > maxRequestBytes {
		return nil, fmt.Errorf("too many bytes in a request: %d, and the limit is %d", entry.bytes, maxRequestBytes)
	}
	if o.held >= maxOutboxEntries || o.bytes+entry.bytes > maxOutboxBytes {
		return nil, fmt.Errorf("%w: it holds %d requests of %d bytes in all", ErrOutboxFull, o.held, o.bytes)
	}
	if err := o.save(entry, nil); err != nil {
		// The failed write may still have stored the entry. Delete it, so that a later run does not send a
		// request that was reported as failed.
		_ = o.store.Delete(entry.id)
		return nil, err
	}
	o.hold(entry)
	return entry, nil
}

func (o *Outbox) hold(entry *Entry) {
	o.lastID, o.held, o.bytes = entry.id, o.held+1, o.bytes+entry.bytes
	defer o.mu.changed.Notify()
	if entry.settled {
		o.refused = append(o.refused, entry)
		return
	}
	boardID := entry.request.GetBoardId()
	o.queues[boardID] = append(o.queues[boardID], entry)
	if len(o.queues[boardID]) == 1 {
		o.senders.Go(func() { o.sendFrom(entry) })
	}
}

// Waiting returns the entries that have no answer yet, oldest first.
func (o *Outbox) Waiting() []*Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	return oldestFirst(slices.Concat(slices.Collect(maps.Values(o.queues))...))
}

// Refused returns the entries that the server refused, oldest first, including entries stored by earlier runs.
func (o *Outbox) Refused() []*Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	return oldestFirst(slices.Clone(o.refused))
}

func oldestFirst(entries []*Entry) []*Entry {
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.id, b.id) })
	return entries
}

// Discard removes a refused entry. A waiting entry cannot be discarded, because the server may already have
// applied it.
func (o *Outbox) Discard(entry *Entry) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.Err(); err != nil {
		return err
	}
	index := slices.Index(o.refused, entry)
	if index < 0 {
		return errors.New("only a refused entry of this outbox can be discarded")
	}
	if err := o.release(entry); err != nil {
		return err
	}
	o.refused = slices.Delete(o.refused, index, index+1)
	o.mu.changed.Notify()
	return nil
}

// Changed returns a channel that is closed when an entry is next added, tried, answered or discarded, or when
// the outbox stops. Call Changed before reading the entries, so that no change is missed.
func (o *Outbox) Changed() <-chan struct{} { return o.mu.changed.Next() }

// Flush blocks until no entry is waiting. A nil error does not mean that every entry was accepted: some may
// have been refused.
func (o *Outbox) Flush(ctx context.Context) error {
	return o.mu.await(ctx, func() (bool, error) { return len(o.queues) == 0, o.Err() })
}

// Err returns why the outbox has stopped, or nil while it runs.
func (o *Outbox) Err() error { return context.Cause(o.ctx) }

// Close stops sending, and returns once the store is no longer used.
func (o *Outbox) Close() {
	o.mu.Lock()
	o.stop(ErrClosed)
	o.mu.Unlock()
	o.senders.Wait()
}

// Request returns a copy of the request as it is sent.
func (e *Entry) Request() *boardlogv1.SubmitRequest { return proto.CloneOf(e.request) }

// Err returns the refusal if the entry was refused. If the entry is still waiting, it returns the error of the
// last attempt to send it.
func (e *Entry) Err() error {
	e.outbox.mu.Lock()
	defer e.outbox.mu.Unlock()
	return e.err
}

// Wait blocks until the server accepts or refuses the entry, and returns the response or the refusal. If ctx
// ends or the outbox stops first, Wait returns the cause, and the entry stays in the outbox.
func (e *Entry) Wait(ctx context.Context) (*boardlogv1.SubmitResponse, error) {
	if err := e.outbox.mu.await(ctx, func() (bool, error) { return e.settled, e.outbox.Err() }); err != nil {
		return nil, err
	}
	return e.response, e.err
}
