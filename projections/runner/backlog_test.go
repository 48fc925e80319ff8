package runner

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
)

func farBehindAt(commits uint64) func(*projection) {
	return func(p *projection) { p.backlogCommits = commits }
}

// inTurn gives each of some boards a commit, and does so for some rounds.
func (w *world) inTurn(boards, rounds int) {
	for range rounds {
		commits := make([]*eventlog.Commit, boards)
		for i := range commits {
			boardID := fmt.Sprintf("b%04d", i)
			commits[i] = w.commit(boardID, w.titled(boardID, fmt.Sprint("c", w.heads[boardID].Seq), "title"))
		}
		for some := range slices.Chunk(commits, 1000) {
			w.append(some...)
		}
	}
	w.AwaitIndex(w.t)
}

func TestABacklogNeedsEachBoardsStateOnce(t *testing.T) {
	t.Parallel()
	const boards, rounds = 12, 5
	w := newWorld(t, testenv.Log(t))
	var mu sync.Mutex
	var order []string
	projector := titles{before: func(batch projections.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, batch.BoardID)
		return nil
	}}
	for i, phase := range []string{"the first fill", "a catch-up"} {
		w.inTurn(boards, rounds)
		order = nil
		n := w.start(projector, batchesOf(7), farBehindAt(boards))
		n.agrees()
		n.stop()
		if len(slices.Compact(order)) != boards {
			t.Errorf("%s came back to a board: %v", phase, order)
		}
		if live := n.live(); live.Backlog != nil || live.Events != int64((i+1)*boards*rounds) {
			t.Errorf("after %s: %+v", phase, live)
		}
	}
}

func TestABacklogGoesOnAfterFailingBetweenAnyTwoSteps(t *testing.T) {
	t.Parallel()
	const boards = 20
	w := newWorld(t, testenv.Log(t))
	w.put("a-purged", "c", "secret")
	w.inTurn(boards, 5)
	w.purge("a-purged")
	w.AwaitIndex(t)
	var failures, firstRendered atomic.Int64
	w.start(titles{before: func(batch projections.Batch) error {
		if batch.BoardID == "b0000" && batch.Events[0].GetSeq() == 1 {
			firstRendered.Add(1)
		}
		return nil
	}}, batchesOf(2), farBehindAt(boards), failingBetweenSteps(&failures))
	w.churn(rand.New(rand.NewPCG(4, 4)), 6)
	w.purge("b0019")
	w.node(titles{}).agrees()
	if failures.Load() < 12 || firstRendered.Load() > 6 {
		t.Fatalf("in %d failures, an early board was rendered %d times", failures.Load(), firstRendered.Load())
	}
}

func TestTheIndexHidesNoLostCommitFromABacklog(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	w.inTurn(3, 3)
	w.keepInMemory("b0001")
	w.drop(5)
	n := w.start(titles{}, farBehindAt(3))
	w.forget("b0001")
	n.agrees()
	n.awaitParked("b0001")
}

func TestARebuildOfOneBoardReadsNoOldCommitFromNATS(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	w.inTurn(2, 3)
	n := w.start(titles{})
	n.agrees()
	n.damage("b0000", "b0000/c1", "wrong", 3)
	requests, err := w.Conn.JetStream.Conn().SubscribeSync("$JS.API.>")
	check(t, err)
	n.rebuildAs(&boardlogv1.RebuildRequest{BoardId: "b0000"})
	n.agrees()
	check(t, w.Conn.JetStream.Conn().Flush())
	seen, _, err := requests.Pending()
	if err != nil || seen == 0 {
		t.Fatalf("saw %d requests: %v", seen, err)
	}
	for range seen {
		request, err := requests.NextMsg(testenv.Patience)
		check(t, err)
		asked := request.Subject + string(request.Data)
		if strings.Contains(asked, "log.board.b0000") && !strings.Contains(asked, "STREAM.INFO") {
			t.Errorf("the rebuild asked NATS for %s", asked)
		}
	}
}

func TestABoardThatIsMadeAgainDuringABacklogKeepsItsDocuments(t *testing.T) {
	t.Parallel()
	w, filling := newWorld(t, testenv.Log(t)), newGate(t)
	w.inTurn(3, 3)
	n := w.start(blockedOn("b0001", filling), batchesOf(3), farBehindAt(3))
	n.agrees()
	old := n.live().ID
	filling.armed.Store(true)
	n.askAndHangUp()
	filling.await()
	check(t, n.requestWork(func(c *checkpoint.Checkpoint) error {
		c.Redo = []checkpoint.Redo{{ID: "redo", Owner: string(eventlog.Board("b0000"))}}
		return nil
	}))
	close(filling.released)
	testenv.Eventually(t, "the generations switch", func() bool { return n.live().ID != old })
	n.agrees()
}
