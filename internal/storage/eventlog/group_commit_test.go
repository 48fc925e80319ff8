package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestBoardsThatShareAFlushKeepTheirOwnGuards(t *testing.T) {
	env := testenv.Log(t)
	const boards, rounds = 60, 5
	var writers sync.WaitGroup
	for i := range boards {
		writers.Go(func() {
			key := eventlog.Board(fmt.Sprint("b", i))
			var head eventlog.Mark
			for round := range rounds {
				// Now and then a stale commit spoils the batch that it is in.
				if round > 0 && i%20 == round {
					if err := env.Log.Append(t.Context(), commitAfter(key, eventlog.Mark{}, 1)); !errors.Is(err, eventlog.ErrAppendUnconfirmed) {
						t.Errorf("a stale commit to %s got %v", key, err)
					}
				}
				commit := commitAfter(key, head, 1)
				if err := env.Log.Append(t.Context(), commit); err != nil {
					t.Error(key, err)
					return
				}
				head = commit.Mark
				if stored := must(env.Log.Head(t.Context(), key)); stored.StreamSeq != head.StreamSeq || stored.Tag != head.Tag {
					t.Errorf("%s was told %v, and the log has %v", key, head, stored.Mark)
				}
			}
		})
	}
	writers.Wait()
	if end := must(env.Log.End(t.Context())); end != boards*rounds {
		t.Errorf("the log has %d commits", end)
	}
	batched, stream := 0, must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG"))
	for seq := range uint64(boards * rounds) {
		if must(stream.GetMsg(t.Context(), seq+1)).Header.Get("Nats-Batch-Id") != "" {
			batched++
		}
	}
	if batched == 0 {
		t.Error("no commits shared a flush")
	}
}

type faultyObserver struct {
	seen   chan uint64
	resets chan struct{}
}

func (o faultyObserver) Observe(commit *eventlog.Commit) {
	if commit.Seq == 1 {
		panic("a fault")
	}
	o.seen <- commit.Seq
}

func (o faultyObserver) Reset() { o.resets <- struct{}{} }

func TestAPanicInAnObserverResetsItAndTheFeedGoesOn(t *testing.T) {
	log := testenv.Log(t).Log
	feed, observer := must(log.Follow(t.Context())), faultyObserver{make(chan uint64, 1), make(chan struct{}, 1)}
	testenv.Background(t, func(ctx context.Context) { feed.Run(ctx, observer) })
	grow(t, log, one, grow(t, log, one, eventlog.Mark{}, 1), 1)
	if seq := <-observer.seen; seq != 2 || len(observer.resets) != 1 {
		t.Errorf("saw event %d after %d resets", seq, len(observer.resets))
	}
}
