package runner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/scan"
	"github.com/boardlog/boardlog/projections/store"
)

// churn makes, renames and deletes a few cards on a few boards.
func (w *world) churn(random *rand.Rand, count int) {
	commits := make([]*eventlog.Commit, count)
	for i := range commits {
		boardID, title := fmt.Sprint("b", random.IntN(3)), ""
		if random.IntN(4) > 0 {
			title = fmt.Sprint("title ", random.Int())
		}
		commits[i] = w.commit(boardID, w.titled(boardID, fmt.Sprint("c", random.IntN(6)), title))
	}
	w.append(commits...)
}

func TestDocumentsAreTheSameAtAnyBatchSize(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		random := rand.New(rand.NewPCG(1, 1))
		for _, size := range []int{1, 7, 10_000} {
			n := w.start(titles{}, batchesOf(size))
			for range 4 {
				w.churn(random, 8)
				n.agrees()
			}
			before := n.described().GetLive()
			report := n.rebuild()
			if !report.GetDone() || report.GetGeneration() <= before.GetId() || report.GetEvents() != before.GetEvents() {
				t.Fatalf("after %v, the rebuild reported %v", before, report)
			}
			n.agrees()
			testenv.Eventually(t, "the old generation is dropped", func() bool {
				return slices.Equal(w.collections(), []string{"titles.v1." + report.GetGeneration()})
			})
			n.stop()
		}
	})
}

func TestTheOldGenerationServesDuringARebuild(t *testing.T) {
	t.Parallel()
	w, filling := mongoWorld(t), newGate(t)
	holder := w.start(titles{}, batchesOf(1), filling.at("fill"))
	w.put("b", "kept", "first")
	w.put("b", "gone", "first")
	w.put("b", "gone", "")
	holder.agrees()
	old, other := holder.described().GetLive(), w.node(titles{})

	filling.armed.Store(true)
	other.askAndHangUp()
	filling.await()
	other.agrees()
	if status := other.described(); status.GetBuilding().GetLag() != 3 ||
		status.GetLive().GetPosition() != w.position || status.GetLeaseHolder() != holder.holder {
		t.Fatalf("during the rebuild: %v", status)
	}
	w.put("b", "kept", "second")
	close(filling.released)
	testenv.Eventually(t, "the generations switch", func() bool { return other.described().GetLive().GetId() != old.GetId() })
	other.agrees()
	if view := w.inView(); len(view) != 1 || view[0].String() != `{"_id": "b/kept","title": "second"}` {
		t.Fatalf("the view shows %v", view)
	}
}

func TestMinPosition(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	w.put("b", "c", "one")
	reader := w.node(titles{}, func(p *projection) { p.timing.positionWait = 30 * time.Millisecond })
	for position, want := range map[string]boardlogv1.Reason{
		"":                   refusal.Unavailable,
		w.position:           refusal.Unavailable,
		"soon":               refusal.CursorMalformed,
		"2":                  refusal.CursorAhead,
		"1-0000000000000000": refusal.CursorDiverged,
	} {
		_, err := reader.titles(Read{MinPosition: position})
		refused(t, err, want)
	}
	n := w.start(titles{})
	n.agrees()
	n.stop()
	w.put("b", "c", "two")
	_, err := reader.titles(Read{MinPosition: w.position})
	refused(t, err, refusal.Unavailable)
	if stale, err := reader.titles(Read{}); err != nil || stale["b/c"] != "one" {
		t.Fatalf("without a position: %v, %v", stale, err)
	}
	_, err = reader.Find(t.Context(), "cards", Read{}, store.Query{})
	refused(t, err, refusal.NotFound)
}

func TestAFaultParksOneBoardUntilARebuild(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		var repaired atomic.Bool
		projector := titles{before: func(batch projections.Batch) error {
			switch {
			case repaired.Load() || batch.Events[0].GetSeq() != 2:
			case batch.BoardID == "fails":
				return errors.New("cannot render")
			case batch.BoardID == "panics":
				panic("out of range")
			}
			return nil
		}}
		n := w.start(projector, batchesOf(1))
		boards := []string{"fails", "fine", "panics"}
		for _, cardID := range []string{"c1", "c2", "c3"} {
			for _, boardID := range boards {
				w.put(boardID, cardID, "title")
			}
			// Being parked outlasts the runner.
			_, err := n.titles(Read{MinPosition: w.position})
			check(t, err)
			n.stop()
			n = w.start(projector, batchesOf(1))
		}
		found, err := n.titles(Read{BoardIDs: []string{"fine"}})
		if err != nil || len(found) != 5 || found["fine/c3"] == "" {
			t.Fatalf("the other board's query gave %v, %v", found, err)
		}
		for boardID, cause := range map[string]string{"fails": "cannot render", "panics": "out of range"} {
			_, err := n.titles(Read{BoardIDs: []string{"fine", boardID}})
			if refused(t, err, refusal.Unavailable); !strings.Contains(err.Error(), cause) {
				t.Fatalf("%v does not name the cause", err)
			}
		}
		if parked := n.rebuild().GetParked(); len(parked) != 2 || parked[0].GetBoardId() != "fails" || parked[0].GetSeq() != 2 {
			t.Fatalf("parked: %v", parked)
		}

		repaired.Store(true)
		n.rebuild()
		_, err = n.titles(Read{BoardIDs: boards})
		check(t, err)
		n.agrees()
	})
}

func TestABreakInTheLogParksItsBoard(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	n := w.start(titles{})
	w.put("broken", "c", "one")
	n.agrees()
	head := w.heads["broken"]
	head.Seq += 5
	w.heads["broken"] = head
	w.put("broken", "c", "two")
	w.put("fine", "c", "one")
	_, err := n.titles(Read{MinPosition: w.position, BoardIDs: []string{"broken"}})
	refused(t, err, refusal.Quarantined)
	w.want["broken/c"] = "one"
	n.agrees()
}

func TestErasureReachesAParkedBoard(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		n := w.start(titles{before: func(batch projections.Batch) error {
			if batch.Events[0].GetSeq() > 1 {
				return errors.New("cannot render the secret")
			}
			return nil
		}}, batchesOf(1))
		w.put("b", "c", "secret")
		n.agrees()
		w.put("b", "other", "title")
		redaction := w.titled("b", "c", "blank")
		redaction.Type = api.EventRecordRedacted
		w.append(w.commit("b", redaction))
		w.forget("b")
		n.agrees()
		if parked := n.described().GetLive().GetParked(); len(parked) != 1 || strings.Contains(parked[0].GetCause(), "secret") {
			t.Fatalf("parked after the redaction: %v", parked)
		}
		w.purge("b")
		n.agrees()
		if parked := n.described().GetLive().GetParked(); len(parked) > 0 {
			t.Fatalf("parked after the purge: %v", parked)
		}
	})
}

// copies writes many documents for a board's first event, and counts them at its second.
type copies struct{ titles }

const copyCount = flushRows + scan.PageSize + 1

func (copies) Project(ctx context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		if batch.Events[0].GetSeq() == 1 {
			for i := range copyCount {
				if !yield(store.Write{ID: fmt.Sprint(batch.BoardID, i), Document: bson.M{"title": "copy"}}, nil) {
					return
				}
			}
			return
		}
		count := 0
		for _, err := range batch.Find(ctx, store.Condition{Field: "title", Value: "copy"}) {
			count++
			if err != nil {
				yield(store.Write{}, err)
				return
			}
		}
		yield(store.Write{ID: "count", Document: bson.M{"title": fmt.Sprint(count)}}, nil)
	}
}

func TestABatchFindsOnlyItsOwnBoardsDocuments(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		w.put("a", "c", "one")
		w.put("b", "c", "one")
		w.put("a", "c", "two")
		found, err := w.start(copies{}, batchesOf(1)).titles(Read{MinPosition: w.position})
		if err != nil || len(found) != 2*copyCount+1 || found["count"] != fmt.Sprint(copyCount) {
			t.Fatalf("%d documents, a count of %q, %v", len(found), found["count"], err)
		}
	})
}

func TestTwoVersionsServeSideBySide(t *testing.T) {
	t.Parallel()
	w := mongoWorld(t)
	w.put("b", "c", "one")
	older := w.start(titles{version: 1})
	older.agrees()
	newer := w.start(titles{version: 2})
	w.put("b", "c", "two")
	older.agrees()
	newer.agrees()
	published, err := w.store.Published(t.Context(), "titles")
	if err != nil || published != newer.described().GetLive().GetCollection() || len(w.collections()) != 2 {
		t.Fatalf("the view shows %s of %v: %v", published, w.collections(), err)
	}

	// After a rollback, nobody would erase text from the newer version's documents.
	newer.stop()
	older.stop()
	older = w.start(titles{version: 1}, func(p *projection) { p.timing.abandoned = 100 * time.Millisecond })
	w.put("b", "c", "three")
	testenv.Eventually(t, "the newer version is dropped, and the view follows", func() bool {
		return len(w.collections()) == 1 && maps.Equal(titlesOf(w.inView()), w.want)
	})
	older.agrees()
}
