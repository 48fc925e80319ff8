package runner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
)

func TestASweepIsFollowedByWhatCameMeanwhile(t *testing.T) {
	t.Parallel()
	w, starting := newWorld(t, testenv.Log(t)), newGate(t)
	w.put("first", "c", "one")
	w.put("first", "deleted", "one")
	w.put("second", "c", "one")
	w.put("purged-before", "c", "secret")
	w.purge("purged-before")
	w.put("purged-during", "c", "secret")
	starting.armed.Store(true)
	n := w.start(titles{fromState: true, before: func(batch projections.Batch) error {
		starting.pass()
		if len(batch.Events) > 0 && batch.Events[0].GetSeq() == 1 && batch.BoardID != "added" {
			t.Errorf("the history of %s was read", batch.BoardID)
		}
		return nil
	}})
	starting.await()
	w.put("first", "c", "two")
	w.put("second", "c", "two")
	w.put("first", "deleted", "")
	w.put("added", "c", "one")
	w.purge("purged-during")
	close(starting.released)
	n.agrees()
}

func TestASweepGoesOnAfterFailingBetweenAnyTwoSteps(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		const boards = 12
		for n := range boards {
			w.put(fmt.Sprint("idle", n), "c", "title")
		}
		var steps, allowed, firstRendered atomic.Int64
		w.start(titles{fromState: true, before: func(batch projections.Batch) error {
			if batch.BoardID == "idle0" {
				firstRendered.Add(1)
			}
			return nil
		}}, batchesOf(1), func(p *projection) {
			p.timing.lease.Renew, p.timing.cleanup, p.timing.retry = time.Second, time.Minute, 0
		},
			tapping(func(context.Context, string) error {
				if steps.Add(1) <= 1+allowed.Load()%7 {
					return nil
				}
				steps.Store(0)
				allowed.Add(1)
				return errors.New("crashed")
			}))
		w.churn(rand.New(rand.NewPCG(7, 7)), 12)
		w.node(titles{fromState: true}).agrees()
		if allowed.Load() < boards || firstRendered.Load() > 7 {
			t.Fatalf("in %d failures, an early board was rendered %d times", allowed.Load(), firstRendered.Load())
		}
	})
}

func TestABoardThatIsMadeAgainDuringASweepKeepsItsDocuments(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	// At one event a second, the sweep would pause for an hour after the first board.
	events := make([]*boardlogv1.Event, 3600)
	for i := range events {
		events[i] = w.titled("first", "c", fmt.Sprint(i))
	}
	w.append(w.commit("first", events...))
	w.put("second", "c", "one")
	n := w.start(titles{fromState: true})
	n.agrees()
	passed := errors.New("the first board is passed")
	if err := n.Rebuild(t.Context(), &boardlogv1.RebuildRequest{MaxEventsPerSecond: new(uint32(1))},
		func(progress *boardlogv1.RebuildResponse) error {
			if progress.GetEvents() == 0 {
				return nil
			}
			return passed
		}); !errors.Is(err, passed) {
		t.Fatal(err)
	}
	for _, boardID := range []string{"first", "second"} {
		n.rebuildAs(&boardlogv1.RebuildRequest{BoardId: boardID})
	}
	// A higher limit shortens the pause that is under way.
	n.rebuildAs(&boardlogv1.RebuildRequest{MaxEventsPerSecond: new(uint32(1_000_000))})
	n.agrees()
}

func TestASweepCountsNoEventOfAPurgedBoard(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	for _, boardID := range []string{"kept", "kept", "purged", "purged", "purged"} {
		w.put(boardID, "c", "title")
	}
	w.purge("purged")
	n := w.start(titles{fromState: true})
	n.agrees()
	if last := n.rebuild(); last.GetEvents() != 2 {
		t.Errorf("the rebuild ended with %v", last)
	}
}

func TestASweepParksOnlyTheBoardsThatFail(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	for _, boardID := range []string{"broken", "fails", "fine"} {
		w.put(boardID, "c", "one")
	}
	head := w.heads["broken"]
	head.Seq += 5
	w.heads["broken"] = head
	w.put("broken", "c", "two")
	n := w.start(titles{fromState: true, before: func(batch projections.Batch) error {
		if batch.BoardID == "fails" {
			return errors.New("cannot render")
		}
		return nil
	}})
	w.forget("broken")
	w.forget("fails")
	n.agrees()
	_, err := n.titles(Read{BoardIDs: []string{"broken"}})
	refused(t, err, refusal.Quarantined)
	_, err = n.titles(Read{BoardIDs: []string{"fails"}})
	refused(t, err, refusal.Unavailable)
}
