package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is a log, and what a consumer has been given of it.
type world struct {
	t     *testing.T
	conn  *natsconn.Conn
	log   *eventlog.Log
	heads map[string]eventlog.Mark

	mu  sync.Mutex
	got map[string][]uint64
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	url := testenv.StartNATS(t, func(options *server.Options) { options.SyncAlways = false }).URL()
	conn := testenv.Connect(t, natsconn.Config{URL: url})
	return &world{
		t: t, conn: conn, log: must(eventlog.Open(t.Context(), conn, testenv.Logger(t))),
		heads: map[string]eventlog.Mark{}, got: map[string][]uint64{},
	}
}

// write appends a commit with an event of each type.
func (w *world) write(boardID string, types ...string) {
	head := w.heads[boardID]
	var events []*boardlogv1.Event
	for i, eventType := range types {
		events = append(events, &boardlogv1.Event{Seq: head.Seq + uint64(i) + 1, Type: eventType, Time: timestamppb.Now()})
	}
	commit := must(eventlog.NewCommit(eventlog.Board(boardID), head, events, []*stored.Receipt{{FirstSeq: head.Seq + 1}}))
	must(0, w.log.Append(w.t.Context(), commit))
	w.heads[boardID] = commit.Mark
}

func (w *world) record(_ context.Context, delivery consumer.Delivery) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.got[delivery.BoardID] = append(w.got[delivery.BoardID], delivery.Event.GetSeq())
	return nil
}

// await waits until as many events have been given as are wanted, and then demands exactly those.
func (w *world) await(want map[string][]uint64) {
	w.t.Helper()
	count := func(of map[string][]uint64) int { return len(slices.Concat(slices.Collect(maps.Values(of))...)) }
	testenv.Eventually(w.t, "the events are delivered", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return count(w.got) >= count(want)
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if !maps.EqualFunc(w.got, want, slices.Equal) {
		w.t.Fatalf("got %v, want %v", w.got, want)
	}
}

// node is a running Runner. terms gets each term once its consumers have been started.
type node struct {
	terms chan *consumer.Term
	stop  func()
}

func (w *world) start(config consumer.Config, specs ...consumer.Spec) node {
	ctx, cancel := context.WithCancel(w.t.Context())
	config.Logger, config.FirstRetry = testenv.Logger(w.t), time.Millisecond
	config.Log = must(eventlog.Open(ctx, w.conn, config.Logger))
	config.Feed, config.State = must(config.Log.Follow(ctx)), must(statestore.Open(ctx, w.conn))
	boards := boardcache.New(config.Log, boardcache.Config{Logger: config.Logger})
	config.Summaries = boardsummary.New(config.Log, config.Feed, boards)
	runner, terms := consumer.NewRunner(config), make(chan *consumer.Term, 16)
	runner.Lead("test", func(ctx context.Context, term *consumer.Term) error {
		for _, spec := range specs {
			defer term.Start(ctx, spec).Stop()
		}
		terms <- term
		<-ctx.Done()
		return nil
	})
	var running sync.WaitGroup
	running.Go(func() { config.Feed.Run(ctx, boards, config.Summaries, runner) })
	running.Go(func() { runner.Run(ctx) })
	n := node{terms, func() { cancel(); running.Wait() }}
	w.t.Cleanup(n.stop)
	return n
}

var alone = consumer.Config{Alone: true}

func TestAFailingBoardHoldsUpOnlyItselfAndLosesNothingAtARestart(t *testing.T) {
	w := newWorld(t)
	w.write("before", "a")
	var failures atomic.Int64
	first := w.start(alone, consumer.Spec{Name: "c", Handle: func(ctx context.Context, delivery consumer.Delivery) error {
		if delivery.BoardID == "bad" && delivery.Event.GetSeq() == 2 {
			failures.Add(1)
			return errors.New("no")
		}
		return w.record(ctx, delivery)
	}})
	w.write("bad", "a", "a")
	w.write("good", "a")
	testenv.Eventually(t, "the delivery is tried again", func() bool { return failures.Load() > 2 })
	must(0, (<-first.terms).Flush(t.Context()))
	w.write("bad", "a")
	w.write("good", "a")
	w.await(map[string][]uint64{"bad": {1}, "good": {1, 2}})
	first.stop()

	w.write("bad", "a")
	w.write("good", "a")
	w.start(alone, consumer.Spec{Name: "c", Handle: w.record})
	w.await(map[string][]uint64{"bad": {1, 2, 3, 4}, "good": {1, 2, 3}})
}

func TestAConsumerThatANodeDoesNotRunKeepsItsPlace(t *testing.T) {
	w := newWorld(t)
	spec := consumer.Spec{Name: "c", Handle: w.record}
	first := w.start(alone, spec)
	w.write("b", "a")
	w.await(map[string][]uint64{"b": {1}})
	first.stop()

	without := w.start(alone)
	w.write("b", "a")
	must(0, (<-without.terms).Sync(t.Context()))
	without.stop()

	w.start(alone, spec)
	w.await(map[string][]uint64{"b": {1, 2}})
}

func TestConsumersThatKeepUpNeedNoWritesOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	var specs []consumer.Spec
	for i := range 600 {
		specs = append(specs, consumer.Spec{Name: fmt.Sprint("idle.", i), BoardID: "other", Handle: w.record})
	}
	running := w.start(alone, specs...)
	term := <-running.terms
	must(0, term.Flush(t.Context()))
	stateWrites := func() uint64 { return must(w.conn.Info(t.Context(), "BOARDLOG_STATE", "")).State.LastSeq }
	before := stateWrites()
	for range 20 {
		w.write("b", "a")
		must(0, errors.Join(term.Sync(t.Context()), term.Flush(t.Context())))
	}
	running.stop()
	if writes := stateWrites() - before; before < 600 || writes != 1 {
		t.Errorf("%d writes at the start, and %d afterwards, where only the shared position needs one", before, writes)
	}
}

// The consumer has room for 3 of the 8 boards, fails at random, and its node is replaced three times.
func TestEveryWantedEventComesOnceAndInOrder(t *testing.T) {
	w := newWorld(t)
	random, want := rand.New(rand.NewPCG(1, 2)), map[string][]uint64{}
	var attempts atomic.Int64
	spec := consumer.Spec{
		Name: "c", After: new(uint64(0)),
		Wants: func(_ string, event *boardlogv1.Event) bool { return event.GetType() == "wanted" },
		Handle: func(ctx context.Context, delivery consumer.Delivery) error {
			if attempts.Add(1)%5 == 0 {
				return errors.New("no")
			}
			return w.record(ctx, delivery)
		},
	}
	config := consumer.Config{MaxBehind: 3, Lease: lease.Timing{
		Renew: 50 * time.Millisecond, Expiry: time.Minute, Poll: 5 * time.Millisecond, Release: testenv.Patience,
	}}
	running := node{stop: func() {}}
	for range 4 {
		for range 60 {
			boardID, types := fmt.Sprint("b", random.IntN(8)), make([]string, 1+random.IntN(3))
			for i := range types {
				if types[i] = "other"; random.IntN(2) == 0 {
					types[i], want[boardID] = "wanted", append(want[boardID], w.heads[boardID].Seq+uint64(i)+1)
				}
			}
			w.write(boardID, types...)
		}
		next := w.start(config, spec)
		running.stop()
		<-next.terms
		running = next
	}
	w.await(want)
}

func TestANodeThatHasLostTheLeaseStoresNothing(t *testing.T) {
	w := newWorld(t)
	old := <-w.start(alone).terms
	taken := <-w.start(alone).terms // Both believe that they are alone, so the second takes the lease at once.
	table := statestore.NewTable[*stored.OutboundSwitch](must(statestore.Open(t.Context(), w.conn)), statestore.Optional, "test")
	must(0, taken.Apply(t.Context(), must(table.Write("new", new(stored.OutboundSwitch)))))
	err := old.Apply(t.Context(), must(table.Write("old", new(stored.OutboundSwitch))))
	if keys := must(table.Keys(t.Context(), ">")); !errors.Is(err, lease.ErrLost) || !slices.Equal(keys, []string{"new"}) {
		t.Errorf("the old holder got %v, and the keys are %v", err, keys)
	}
}

func TestNewEventsThatReuseTheSeqsOfLostOnesAreDelivered(t *testing.T) {
	w := newWorld(t)
	first := w.start(alone, consumer.Spec{Name: "c", Handle: func(ctx context.Context, delivery consumer.Delivery) error {
		if delivery.Event.GetSeq() == 2 {
			return errors.New("no")
		}
		return w.record(ctx, delivery)
	}})
	w.write("b", "lost", "lost")
	w.await(map[string][]uint64{"b": {1}})
	first.stop()

	must(0, w.conn.JetStream.DeleteStream(t.Context(), "BOARDLOG"))
	w.log, w.heads = must(eventlog.Open(t.Context(), w.conn, testenv.Logger(t))), map[string]eventlog.Mark{}
	w.write("b", "new", "new")
	w.start(alone, consumer.Spec{Name: "c", Handle: w.record})
	w.await(map[string][]uint64{"b": {1, 1, 2}})
}

func TestARunningNodeFollowsAShorterLogThatReplacesItsOwn(t *testing.T) {
	w := newWorld(t)
	w.write("old", "a")
	w.write("old", "a")
	running := w.start(alone, consumer.Spec{Name: "c", Handle: w.record})
	<-running.terms
	must(0, errors.Join(w.conn.JetStream.DeleteStream(t.Context(), "BOARDLOG"), statestore.Discard(t.Context(), w.conn)))
	w.log = must(eventlog.Open(t.Context(), w.conn, testenv.Logger(t)))
	must(statestore.Open(t.Context(), w.conn))
	<-running.terms
	w.write("new", "a")
	w.await(map[string][]uint64{"new": {1}})
}
