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
	// maxRequestBytes is the server's limit. It may cut the connection on a larger request, which
	// would then be sent for ever.
	maxRequestBytes = 4 << 20
	// maxSending bounds the requests in flight, which are all to different boards.
	maxSending = 8
)

// Outbox lands edits once each, and in the order added for each board. A request is sent again,
// unchanged, until the server accepts or refuses it. A refused one holds up no other, and is kept
// until it is discarded.
type Outbox struct {
	client  *Client
	store   Store
	ctx     context.Context
	stop    context.CancelCauseFunc
	senders sync.WaitGroup
	slots   chan struct{}

	mu changes
	// queues holds each board's waiting entries. A board that has any has one sender.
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

// OpenOutbox returns an outbox that starts sending what store holds. With a nil store, entries are
// kept only in memory. It runs until ctx ends, Close is called, the token is refused or the store
// fails; whatever is still waiting then stays in the store.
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

// Add stores commands as one request to the board that the user was looking at, and returns
// without waiting for the network.
//
// A command that has no base gets one: what that copy shows, with the edits of this outbox that the
// copy doesn't have yet on top. So the server refuses to overwrite a change that the user never saw.
func (o *Outbox) Add(seen *Board, commands ...*boardlogv1.Command) (*Entry, error) {
	request := proto.CloneOf(&boardlogv1.SubmitRequest{BoardId: seen.ID(), Commands: commands, Since: seen.Cursor()})
	o.mu.Lock()
	defer o.mu.Unlock()
	own := o.accepted.missingFrom(seen)
	for _, entry := range o.queues[seen.ID()] {
		own = append(own, entry.request.GetCommands()...)
	}
	fillBases(seen, own, request.GetCommands())
	return o.add(request)
}

// AddRequest is Add for a request that is sent as it is, such as one that creates a board. Only a
// missing request id, or the missing id of a new board, is filled in.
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
		// The write may have got far enough to be loaded later, and the caller is told that it failed.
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

// Refused returns the entries that the server refused, oldest first, with those of earlier runs.
func (o *Outbox) Refused() []*Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	return oldestFirst(slices.Clone(o.refused))
}

func oldestFirst(entries []*Entry) []*Entry {
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.id, b.id) })
	return entries
}

// Discard forgets a refused entry. One that is waiting cannot be taken back, since it may have landed.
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

// Changed returns a channel that is closed when an entry is next added, tried, answered or
// discarded, or the outbox stops. Take it before reading the entries, and no change is missed.
func (o *Outbox) Changed() <-chan struct{} { return o.mu.changed.Next() }

// Flush returns once nothing is waiting. Some entries may have been refused.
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

// Err returns the refusal of a refused entry, or why the last attempt at a waiting one failed.
func (e *Entry) Err() error {
	e.outbox.mu.Lock()
	defer e.outbox.mu.Unlock()
	return e.err
}

// Wait returns the server's answer or its refusal. If ctx ends or the outbox stops first, it
// returns the reason, and the entry goes on waiting.
func (e *Entry) Wait(ctx context.Context) (*boardlogv1.SubmitResponse, error) {
	if err := e.outbox.mu.await(ctx, func() (bool, error) { return e.settled, e.outbox.Err() }); err != nil {
		return nil, err
	}
	return e.response, e.err
}
