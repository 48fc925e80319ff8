package runner

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

// damageable is a world whose NATS can be stopped to change its files.
type damageable struct {
	*world
	nats *testenv.NATS
}

func newDamageable(t *testing.T) damageable {
	nats := testenv.StartNATS(t)
	return damageable{
		newWorld(t, testenv.Join(t, testenv.Connect(t, natsconn.Config{URL: nats.URL()}), boardcache.Config{})), nats,
	}
}

// restart changes the log's files while NATS is stopped.
func (w damageable) restart(change func(testenv.StreamFiles)) {
	w.nats.Stop()
	change(w.nats.Files("BOARDLOG"))
	w.nats.Start()
	testenv.Eventually(w.t, "NATS is back", func() bool {
		_, err := w.Log.End(w.t.Context())
		return err == nil
	})
}

// keepInMemory loads a board, so that its state hides a later break in its history.
func (w *world) keepInMemory(boardID string) {
	_, err := w.Boards.Current(w.t.Context(), eventlog.Board(boardID))
	check(w.t, err)
}

// drop leaves a gap that NATS doesn't count, as when it truncates a block that is not the last.
func (w *world) drop(streamSeq uint64) {
	stream, err := w.Conn.JetStream.Stream(w.t.Context(), "BOARDLOG")
	check(w.t, err)
	check(w.t, stream.DeleteMsg(w.t.Context(), streamSeq))
}

func (n *node) awaitParked(boardID string) {
	testenv.Eventually(n.w.t, boardID+" is parked", func() bool {
		_, err := n.titles(Read{BoardIDs: []string{boardID}})
		return refusal.ReasonOf(err) == refusal.Quarantined
	})
}

func TestABreakThatTheScannerCannotSeeParksItsBoard(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	w.put("b", "c1", "projected")
	first := w.start(titles{})
	first.agrees()
	first.stop()
	w.put("b", "c2", "lost")
	w.put("b", "c3", "after the break")
	w.put("healthy", "c", "title")
	w.keepInMemory("b")
	w.drop(2)

	n := w.start(titles{})
	n.awaitParked("b")
	if got, err := n.titles(Read{MinPosition: w.position, BoardIDs: []string{"healthy"}}); got["healthy/c"] != "title" {
		t.Errorf("the healthy board gives %v, %v", got, err)
	}
}

func TestARebuildThatMissedACommitDoesNotSwitch(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]struct{ resumed, byBoard bool }{
		"in one term": {}, "resumed": {resumed: true},
		"by board": {byBoard: true}, "by board, resumed": {resumed: true, byBoard: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, filling := newDamageable(t), newGate(t)
			w.put("b", "c1", "first")
			w.put("b", "c2", "missed")
			w.put("other", "c", "last")
			w.keepInMemory("b")
			w.restart(func(files testenv.StreamFiles) { files.FlipBit(t, "missed") })

			filling.armed.Store(true)
			var dying atomic.Bool
			n := w.start(titles{}, filling.at("fill"), func(p *projection) {
				if run.byBoard {
					testenv.Eventually(t, "the index is usable", func() bool { return w.Log.HasIndexed(1) })
					p.backlogCommits = 1
				}
				tapping(func(ctx context.Context, step string) error {
					seen, _ := p.checkpoints.Cached()
					if step == "swap" && seen.Building != nil && seen.Building.CommitsDone() > 0 && dying.Swap(false) {
						return errors.New("killed")
					}
					return nil
				})(p)
			})
			filling.await()
			// The scan has passed over the commit, which can now be read again.
			w.restart(func(files testenv.StreamFiles) { files.FlipBit(t, "lissed") })
			dying.Store(run.resumed)
			close(filling.released)
			n.agrees()
		})
	}
}

// NATS still counts a damaged last commit. After a crash it cuts that off, and uses its number again.
func TestTheStreamSequenceOfADamagedCommitIsNotPassed(t *testing.T) {
	t.Parallel()
	for name, projector := range map[string]titles{"from events": {}, "from states": {fromState: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newDamageable(t)
			w.put("healthy", "c1", "title")
			w.put("b", "c", "damaged")
			w.forget("b")
			w.restart(func(files testenv.StreamFiles) { files.FlipBit(t, "damaged") })
			n := w.start(projector)
			n.agrees()
			n.awaitParked("b")

			w.restart(func(files testenv.StreamFiles) { files.RemoveIndex(t) })
			w.put("healthy", "c2", "at the same stream sequence")
			if w.heads["healthy"].StreamSeq != 2 {
				t.Fatalf("the write is at %s", w.position)
			}
			n.agrees()
		})
	}
}

func TestAReaderNoticesByItselfThatTheLogHasLostItsEnd(t *testing.T) {
	t.Parallel()
	w := newDamageable(t)
	w.put("healthy", "c1", "title")
	w.put("b", "c", "cut off")
	n := w.start(titles{})
	n.agrees()
	n.stop()
	w.restart(func(files testenv.StreamFiles) {
		files.CutOff(t, "cut off")
		files.RemoveIndex(t)
	})
	w.put("healthy", "c2", "at the same stream sequence")
	n.timing.positionWait = 0
	_, err := n.titles(Read{MinPosition: w.position})
	refused(t, err, refusal.Unavailable)
}

func TestVerifyEndsAndNamesABreakWhileAProjectionCannotCatchUp(t *testing.T) {
	t.Parallel()
	for name, stuck := range map[string]func(*testing.T) func(*projection){
		"keeps failing": func(*testing.T) func(*projection) {
			return func(p *projection) {
				p.timing.failing, p.timing.retry = 0, 0
				tapping(func(_ context.Context, step string) error {
					if step == "fill" {
						return errors.New("the disk is full")
					}
					return nil
				})(p)
			}
		},
		"no progress": func(t *testing.T) func(*projection) {
			never := newGate(t)
			never.armed.Store(true)
			return func(p *projection) {
				p.timing.stalled = 0
				never.at("fill")(p)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, testenv.Log(t))
			for _, boardID := range []string{"b", "b", "healthy"} {
				w.put(boardID, "c", "title")
			}
			w.drop(1)
			found, err := w.start(titles{}, stuck(t)).verify(&boardlogv1.VerifyRequest{})
			refused(t, err, refusal.Unavailable)
			if len(found) != 1 || found[0].GetBoardId() != "b" || !strings.Contains(err.Error(), name) {
				t.Errorf("verify gives %v, %v", found, err)
			}
		})
	}
}
