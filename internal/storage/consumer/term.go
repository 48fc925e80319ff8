package consumer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/system/broadcast"
	"github.com/boardlog/boardlog/internal/system/fault"
)

// stopGrace is how long a stopping node waits for the deliveries under way, so that a restart repeats none.
const stopGrace = 2 * time.Second

// Term is one unbroken period in which this node runs the consumers.
type Term struct {
	runner *Runner
	config Config
	held   *lease.Term[*leaseRecord]
	abort  context.CancelCauseFunc
	// ended is closed when the term takes no more work.
	ended chan struct{}

	inbox  inbox
	recent *recentEvents
	// tailTurn is held while the shared position is being moved.
	tailTurn sync.Mutex
	// lagging gets a signal when a consumer may have to catch up with the shared position.
	lagging chan struct{}
	// saveTurn is held during a save. It guards saved, the shared position as it is stored, and saveFailure.
	saveTurn    chan struct{}
	saved       api.Cursor
	saveFailure error
	workers     sync.WaitGroup

	// mu guards the rest, and all of every Consumer.
	mu sync.Mutex
	// at is the shared position: the commits up to it have been given to every consumer that follows it.
	at    api.Cursor
	moved broadcast.Notifier
	// consumers also has those that have stored progress, but are not running.
	consumers map[string]*Consumer
	followers map[scope][]*Consumer
	// catchingUp holds the running consumers that are not following, in the order of their turns.
	catchingUp []*Consumer
	// inWorkspaces counts the running consumers that are limited to a workspace.
	inWorkspaces int
	// touched holds the consumers whose progress may differ from what is stored.
	touched        map[*Consumer]struct{}
	outboundPaused bool
	stopping       bool
}

func newTerm(runner *Runner, held *lease.Term[*leaseRecord], abort context.CancelCauseFunc) *Term {
	return &Term{
		runner: runner, config: runner.config, held: held, abort: abort, ended: make(chan struct{}),
		recent: newRecentEvents(), lagging: make(chan struct{}, 1), saveTurn: make(chan struct{}, 1),
		consumers: map[string]*Consumer{}, followers: map[scope][]*Consumer{}, touched: map[*Consumer]struct{}{},
	}
}

// run works until ctx ends, or until stop is closed. In the second case it ends cleanly, and saves.
func (t *Term) run(ctx context.Context, stop <-chan struct{}) error {
	working, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, work := range []func(context.Context) error{t.followTail, t.catchUp} {
		running.Go(func() {
			if err := fault.Catch(func() error { return work(working) }); working.Err() == nil {
				t.abort(err)
			}
		})
	}
	running.Go(func() { t.keepSaving(ctx, working.Done()) })
	running.Go(func() { t.runner.runFeatures(working, t) })
	select {
	case <-stop:
	case <-ctx.Done():
	}
	t.mu.Lock()
	t.stopping = true
	t.mu.Unlock()
	close(t.ended)
	grace := time.AfterFunc(stopGrace, cancel)
	t.workers.Wait()
	grace.Stop()
	cancel()
	running.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.touchAll()
	return t.save(ctx, true)
}

// Start runs a consumer until ctx ends or its Stop is called. It does no I/O. If a consumer of that name is running,
// Start stops it first. The progress carries over, and deliveries that have failed are tried again at once.
func (t *Term) Start(ctx context.Context, spec Spec) *Consumer {
	spec.Workers = cmp.Or(spec.Workers, 4)
	c := t.named(spec)
	c.control.Lock()
	defer c.control.Unlock()
	c.halt()
	t.mu.Lock()
	defer t.mu.Unlock()
	c.begin(ctx, spec)
	return c
}

// named returns the consumer that a spec names, and makes it if it has no progress yet.
func (t *Term) named(spec Spec) *Consumer {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.consumers[spec.Name]
	if c == nil {
		c = &Consumer{term: t, name: spec.Name, position: t.runner.startedAt, behind: map[string]*backlog{}}
		if spec.After != nil {
			c.position = *spec.After
		}
		t.consumers[spec.Name] = c
	}
	return c
}

// Consume runs a consumer until ctx ends, and returns once its handlers have returned.
func (t *Term) Consume(ctx context.Context, spec Spec) error {
	defer t.Start(ctx, spec).Stop()
	<-ctx.Done()
	return ctx.Err()
}

// Names returns the name of every consumer that runs or has progress, in order.
func (t *Term) Names() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.consumers))
}

// Remove stops a consumer, and deletes its progress.
func (t *Term) Remove(ctx context.Context, name string) error {
	t.mu.Lock()
	c := t.consumers[name]
	t.mu.Unlock()
	if c == nil {
		return nil
	}
	c.Stop()
	done, err := t.takeSaveTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	t.mu.Lock()
	delete(t.consumers, name)
	delete(t.touched, c)
	t.mu.Unlock()
	return t.runner.tables.progress.Delete(ctx, name)
}

// Apply stores up to statestore.FirstBatch entries, all or none, but only if this node still holds the lease. A
// failure ends the term, because the entries may or may not have been stored.
func (t *Term) Apply(ctx context.Context, writes ...statestore.Write) error {
	return t.commit(ctx, func(record *leaseRecord) { record.with = writes })
}

// commit stores a change of the lease's record. The caller going away does not cancel it.
func (t *Term) commit(ctx context.Context, change func(*leaseRecord)) error {
	err := t.held.Save(context.WithoutCancel(ctx), change)
	if err == nil {
		return nil
	}
	t.abort(err)
	if refusal.ReasonOf(err) == refusal.Unavailable {
		return err
	}
	return Moving().WithCause(err)
}

// Moving returns the refusal for a call that came while no node was running the consumers.
func Moving() *refusal.Error {
	return refusal.New(refusal.Unavailable, "no node is running the subscriptions just now; try again")
}

// Sync waits until the consumers that follow the log have been given every commit acknowledged before the call.
func (t *Term) Sync(ctx context.Context) error {
	end, err := t.config.Log.End(ctx)
	if err != nil {
		return err
	}
	for {
		moved := t.moved.Next()
		if t.position().Seq >= end {
			return nil
		}
		select {
		case <-moved:
		case <-t.ended:
			return Moving()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *Term) position() api.Cursor {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.at
}

// OutboundPaused reports whether webhooks and e-mail must wait. Check it before sending anything from a timer.
func (t *Term) OutboundPaused() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outboundPaused
}

// SetOutboundPaused pauses or resumes outbound delivery for the whole installation. Calls must not overlap.
func (t *Term) SetOutboundPaused(ctx context.Context, paused bool) error {
	write, err := t.runner.tables.outboundWrite(paused)
	if err != nil {
		return err
	}
	if err := t.Apply(ctx, write); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outboundPaused = paused
	for _, c := range t.consumers {
		c.dispatch()
	}
	return nil
}
