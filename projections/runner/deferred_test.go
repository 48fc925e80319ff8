package runner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
)

// blockedOn returns a projector that passes a gate before each batch of one board.
func blockedOn(boardID string, g *gate) titles {
	return titles{before: func(batch projections.Batch) error {
		if batch.BoardID == boardID {
			g.pass()
		}
		return nil
	}}
}

func turnOf(length time.Duration) func(*projection) {
	return func(p *projection) { p.timing.boardTurn = length }
}

// keepsUp checks that a new write to a board can be read back.
func (n *node) keepsUp(boardID string) {
	n.w.t.Helper()
	title := fmt.Sprint("after ", n.w.position)
	n.w.put(boardID, "c", title)
	got, err := n.titles(Read{MinPosition: n.w.position, BoardIDs: []string{boardID}})
	if err != nil || got[boardID+"/c"] != title {
		n.w.t.Fatalf("board %s has %q, want %q: %v", boardID, got[boardID+"/c"], title, err)
	}
}

// readNow reads on a node of its own, which does not wait.
func (w *world) readNow(read Read) error {
	_, err := w.node(titles{}, func(p *projection) { p.timing.positionWait = 0 }).titles(read)
	return err
}

func (n *node) live() *checkpoint.Generation {
	current, err := n.checkpoints.Read(n.w.t.Context())
	check(n.w.t, err)
	return current.Live
}

func TestASlowBoardHoldsUpOnlyTheQueriesThatCoverIt(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		slow := newGate(t)
		n := w.start(blockedOn("slow", slow))
		w.put("slow", "c", "one")
		n.agrees()
		before := w.position
		slow.armed.Store(true)
		w.put("slow", "c", "two")
		changed := w.position
		n.keepsUp("other")
		w.put("slow", "later", "three")
		n.keepsUp("other")

		only := func(covered string) func(context.Context, string) (bool, error) {
			return func(_ context.Context, boardID string) (bool, error) { return boardID == covered, nil }
		}
		check(t, w.readNow(Read{MinPosition: before}))
		check(t, w.readNow(Read{MinPosition: w.position, Covers: only("other")}))
		for _, read := range []Read{
			{MinPosition: changed},
			{MinPosition: changed, BoardIDs: []string{"slow"}},
			{MinPosition: w.position, BoardIDs: []string{"other", "slow"}},
			{MinPosition: w.position, BoardIDs: []string{"other"}, Covers: only("slow")},
		} {
			refused(t, w.readNow(read), refusal.Unavailable)
		}
		if got := n.live().Position.Cursor().String(); got != before {
			t.Fatalf("the position that older builds read is %s, want %s", got, before)
		}
		close(slow.released)
		n.agrees()
		if live := n.live(); live.Ahead != nil {
			t.Fatalf("still deferred: %+v", live.Ahead)
		}
	})
}

func TestABoardWithManyRowsIsDeferredWithoutWaitingForItsTurnToEnd(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"apply", "purge"} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			w, writing := newWorld(t, testenv.Log(t)), newGate(t)
			n := w.start(titles{}, turnOf(testenv.Patience), writing.at(step))
			n.agrees()
			writing.armed.Store(true)
			events := make([]*boardlogv1.Event, turnRows)
			for i := range events {
				events[i] = w.titled("large", fmt.Sprint(i), "imported")
			}
			w.append(w.commit("large", events...))
			if step == "purge" {
				n.agrees()
				w.purge("large")
			}
			writing.await()
			n.keepsUp("other")
			close(writing.released)
			n.agrees()
		})
	}
}

func TestLargeCommitsAreProjectedHoweverManyBoardsHaveThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	n := w.start(titles{})
	n.agrees()
	var commits []*eventlog.Commit
	for i := range maxDeferred + 2 {
		boardID := fmt.Sprint("b", i)
		large := w.titled(boardID, "c", "title")
		large.RequestId = strings.Repeat("x", 64<<10)
		commits = append(commits, w.commit(boardID, large), w.commit(boardID, w.titled(boardID, "small", "title")))
	}
	w.append(commits...)
	n.agrees()
	if last := n.rebuild(); last.GetEvents() != uint64(len(commits)) {
		t.Errorf("the rebuild ended with %v", last)
	}
	n.agrees()
}

func TestDeferredWorkOutlastsItsLeaseHolder(t *testing.T) {
	t.Parallel()
	for name, olderBuild := range map[string]bool{"directly": false, "after an older build": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, slow := newWorld(t, testenv.Log(t)), newGate(t)
			first := w.start(blockedOn("slow", slow))
			first.agrees()
			slow.armed.Store(true)
			w.put("slow", "c1", "one")
			first.keepsUp("other")
			w.put("slow", "c2", "two")
			first.keepsUp("other")

			// An older build changes the lease, and keeps the fields that it does not know.
			check(t, first.checkpoints.Update(t.Context(), func(c *checkpoint.Checkpoint) error {
				next := c.LeaseState()
				next.Holder, next.Term = "", next.Term+1
				if olderBuild {
					c.Lease = checkpoint.Lease(next)
				} else {
					c.SetLeaseState(next)
				}
				return nil
			}))
			err := w.readNow(Read{MinPosition: w.position, BoardIDs: []string{"other"}})
			if (err != nil) != olderBuild {
				t.Fatalf("a query of the other board gives %v", err)
			}
			var repeated atomic.Bool
			w.start(titles{before: func(batch projections.Batch) error {
				repeated.CompareAndSwap(false, batch.BoardID == "other")
				return nil
			}}).agrees()
			if repeated.Load() != olderBuild {
				t.Errorf("the other board was projected again: %v", repeated.Load())
			}
		})
	}
}

func TestErasuresAndDamageReachADeferredBoard(t *testing.T) {
	t.Parallel()
	for name, happen := range map[string]func(*world){
		"redaction": func(w *world) { w.redact("slow", "c") },
		"purge":     func(w *world) { w.purge("slow") },
		"break": func(w *world) {
			head := w.heads["slow"]
			head.Seq += 5
			w.heads["slow"] = head
			w.put("slow", "lost", "title")
			delete(w.want, "slow/lost")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, slow := newWorld(t, testenv.Log(t)), newGate(t)
			n := w.start(blockedOn("slow", slow))
			n.agrees()
			slow.armed.Store(true)
			w.put("slow", "c", "secret")
			slow.await()
			n.keepsUp("other")
			happen(w)
			if name != "break" {
				n.keepsUp("other")
			}
			close(slow.released)
			n.agrees()
			if name == "break" {
				n.awaitParked("slow")
			}
		})
	}
}

func TestARebuildHoldsUpNoOtherBoard(t *testing.T) {
	t.Parallel()
	for name, boardID := range map[string]string{"one board": "slow", "every board": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, slow := newWorld(t, testenv.Log(t)), newGate(t)
			n := w.start(blockedOn("slow", slow))
			w.put("slow", "c", "one")
			n.agrees()
			n.damage("slow", "slow/stray", "wrong", 1)
			slow.armed.Store(true)
			var rebuilding sync.WaitGroup
			rebuilding.Go(func() {
				request := &boardlogv1.RebuildRequest{BoardId: boardID}
				err := n.Rebuild(t.Context(), request, func(*boardlogv1.RebuildResponse) error { return nil })
				if err != nil {
					t.Error(err)
				}
			})
			slow.await()
			w.put("slow", "c", "written meanwhile")
			n.keepsUp("other")
			close(slow.released)
			rebuilding.Wait()
			// The switch must not go back to before a write that the old generation showed.
			if got, err := n.titles(Read{}); err != nil || got["other/c"] != w.want["other/c"] {
				t.Errorf("just after the rebuild: %v, %v", got, err)
			}
			n.agrees()
		})
	}
}

// failingBetweenSteps lets a runner get one write further each time, before it fails and starts again.
func failingBetweenSteps(failures *atomic.Int64) func(*projection) {
	var steps atomic.Int64
	return func(p *projection) {
		p.timing.lease.Renew, p.timing.cleanup, p.timing.retry = time.Second, time.Minute, 0
		tapping(func(context.Context, string) error {
			if steps.Add(1) <= 1+failures.Load()%19 {
				return nil
			}
			steps.Store(0)
			failures.Add(1)
			return errors.New("crashed")
		})(p)
	}
}

// With no time for a turn, nearly every board is deferred.
func TestDeferredBoardsLoseNothingWhenAnyStepFails(t *testing.T) {
	t.Parallel()
	w, random := newWorld(t, testenv.Log(t)), rand.New(rand.NewPCG(3, 3))
	var failures atomic.Int64
	w.start(titles{}, batchesOf(4), turnOf(0), failingBetweenSteps(&failures))
	reader := w.node(titles{})
	for round := 0; failures.Load() < 19; round++ {
		doomed := fmt.Sprint("doomed", round)
		w.put(doomed, "c", "secret")
		w.churn(random, 9)
		reader.keepsUp("b0")
		w.purge(doomed)
		w.churn(random, 3)
		reader.agrees()
	}
}
