package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/store"
)

type reporter = func(*boardlogv1.RebuildResponse) error

// reports runs a job, and returns its last report with the differences of all.
func (n *node) reports(run func(reporter) error) (last *boardlogv1.RebuildResponse) {
	n.w.t.Helper()
	var differences []*boardlogv1.Difference
	check(n.w.t, run(func(progress *boardlogv1.RebuildResponse) error {
		last, differences = progress, append(differences, progress.GetDifferences()...)
		return nil
	}))
	last.Differences = differences
	return last
}

func (n *node) rebuildAs(request *boardlogv1.RebuildRequest) *boardlogv1.RebuildResponse {
	n.w.t.Helper()
	return n.reports(func(report reporter) error { return n.Rebuild(n.w.t.Context(), request, report) })
}

func (n *node) revert() *boardlogv1.RebuildResponse {
	n.w.t.Helper()
	return n.reports(func(report reporter) error { return n.Revert(n.w.t.Context(), "titles", report) })
}

func (w *world) redact(boardID, cardID string) {
	redaction := w.titled(boardID, cardID, "blank")
	redaction.Type = api.EventRecordRedacted
	w.append(w.commit(boardID, redaction))
}

// damage writes a title, or given "" a tombstone, behind the runner's back.
func (n *node) damage(boardID, id, title string, sourceSeq uint64) {
	write := store.Write{ID: id}
	if title != "" {
		write.Document = map[string]any{"title": title, "_length": len(title)}
	}
	row, err := store.NewRow(write, string(eventlog.Board(boardID)), sourceSeq)
	check(n.w.t, err)
	// A runner that restarts meanwhile begins a new term, and fences this write out.
	testenv.Eventually(n.w.t, "the damage is stored", func() bool {
		current, err := n.checkpoints.Read(n.w.t.Context())
		check(n.w.t, err)
		_, err = n.w.store.Collection(current.Live.Collection).Apply(n.w.t.Context(), current.Lease.Term, []store.Row{row})
		if errors.Is(err, store.ErrFenced) {
			return false
		}
		check(n.w.t, err)
		return true
	})
}

func TestRevertCatchesUpAndKeepsErasures(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		n := w.start(titles{})
		for _, boardID := range []string{"redacted", "purged", "plain"} {
			w.put(boardID, "c", boardID+" secret")
			w.put(boardID, "other", "title")
		}
		n.agrees()
		old := n.described().GetLive()
		fresh := n.rebuildAs(&boardlogv1.RebuildRequest{})
		w.redact("redacted", "c")
		w.purge("purged")
		w.put("plain", "later", "title")
		n.agrees()

		kept, err := w.store.Collection(old.GetCollection()).Find(t.Context(), store.Query{})
		check(t, err)
		if got := titlesOf(kept); !maps.Equal(got, map[string]string{"plain/c": "plain secret", "plain/other": "title"}) {
			t.Fatalf("the previous generation holds %v", got)
		}
		for _, want := range []string{old.GetId(), fresh.GetGeneration()} {
			if report := n.revert(); report.GetGeneration() != want || !report.GetDone() {
				t.Fatalf("reverting to %s gave %v", want, report)
			}
			n.agrees()
			if w.database != nil && !maps.Equal(titlesOf(w.inView()), w.want) {
				t.Fatalf("the view shows %v", w.inView())
			}
		}

		n.rebuildAs(&boardlogv1.RebuildRequest{Keep: durationpb.New(time.Millisecond)})
		testenv.Eventually(t, "the old generations are dropped", func() bool { return len(w.collections()) == 1 })
		refused(t, n.Revert(t.Context(), "titles", nil), refusal.NotFound)
	})
}

func TestARevertThatOneProjectionRefusesStartsInNone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	projectors := []projections.Projector{titles{}, titles{name: "busy"}}
	w.put("b", "c", "title")
	for _, projector := range projectors {
		n := w.start(projector)
		testenv.Eventually(t, "it has a generation", func() bool { return n.described().GetLive() != nil })
		n.rebuildAs(&boardlogv1.RebuildRequest{})
		n.stop()
	}
	w.node(projectors[1]).askAndHangUp()

	config := w.node(projectors[0]).config
	config.Projectors = projectors
	refused(t, New(config).Revert(t.Context(), "", nil), refusal.Conflict)
	current, err := w.node(projectors[0]).checkpoints.Read(t.Context())
	if err != nil || current.Job != nil {
		t.Fatalf("the other projection has %+v: %v", current, err)
	}
}

func TestAThrottledRebuildReportsItsPace(t *testing.T) {
	var meter rateMeter
	start := time.Now()
	meter.addRate(&boardlogv1.RebuildResponse{Generation: "g"}, start, 20)
	progress := &boardlogv1.RebuildResponse{Generation: "g", CommitsDone: 1, CommitsTotal: 4, Events: 200}
	meter.addRate(progress, start.Add(50*time.Millisecond), 20)
	if progress.GetEventsPerSecond() != 20 || progress.GetTimeLeft().AsDuration() != 30*time.Second {
		t.Fatal(progress)
	}
}

func TestRetryingABoardThatDoesNotExistIsRefused(t *testing.T) {
	t.Parallel()
	_, err := newWorld(t, testenv.Log(t)).node(titles{}).RetryParked(t.Context(), &boardlogv1.RetryParkedRequest{BoardId: "nope"})
	refused(t, err, refusal.BoardNotFound)
}

func TestAPausedErasureSparesWhatARevertHasRestored(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		erasing := newGate(t)
		sleeper := w.start(titles{}, erasing.at("erase"))
		w.put("b", "c", "secret")
		sleeper.agrees()
		sleeper.rebuildAs(&boardlogv1.RebuildRequest{})
		erasing.armed.Store(true)
		w.redact("b", "c")
		erasing.await()

		successor := w.node(titles{})
		release, err := successor.TakeOver(t.Context(), "")
		check(t, err)
		defer release()
		successor.revert()
		close(erasing.released)
		sleeper.stop()
		successor.agrees()
	})
}

func TestManyErasuresDropThePreviousGeneration(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	n := w.start(titles{})
	n.agrees()
	n.rebuildAs(&boardlogv1.RebuildRequest{})
	var commits []*eventlog.Commit
	for i := range maxErased + 1 {
		commits = append(commits, w.commit(fmt.Sprint(i), &boardlogv1.Event{Type: api.EventBoardPurged}))
	}
	w.append(commits...)
	n.agrees()
	if status := n.described(); status.GetPrevious() != nil || len(w.collections()) != 1 {
		t.Fatalf("%v, with %v", status, w.collections())
	}
}

func TestAThrottledRebuildResumesAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	w, random := newWorld(t, testenv.Log(t)), rand.New(rand.NewPCG(3, 3))
	w.churn(random, 900)
	holder, other := w.start(titles{}), w.node(titles{})
	holder.agrees()
	old := other.described().GetLive().GetId()

	const limit = 8
	hungUp, startedAt := errors.New("hung up"), time.Now()
	var seen *boardlogv1.RebuildResponse
	err := other.Rebuild(t.Context(), &boardlogv1.RebuildRequest{MaxEventsPerSecond: new(uint32(limit))},
		func(progress *boardlogv1.RebuildResponse) error {
			seen = progress
			if progress.GetEvents() < limit || progress.GetTimeLeft() == nil {
				return nil
			}
			return hungUp
		})
	// A busy machine only slows it further.
	allowed := limit * (time.Since(startedAt).Seconds() + 0.5)
	if !errors.Is(err, hungUp) || float64(seen.GetEvents()) > allowed ||
		seen.GetEventsPerSecond() <= 0 || seen.GetTimeLeft().AsDuration() < 10*time.Second {
		t.Fatalf("%v, with %.0f events allowed: %v", seen, allowed, err)
	}
	w.churn(random, 5)
	other.agrees()

	holder.stop()
	reached := other.described().GetBuilding()
	var again atomic.Bool
	w.start(titles{before: func(batch projections.Batch) error {
		again.CompareAndSwap(false, batch.Events[0].GetSeq() == 1)
		return nil
	}})
	resumed := other.rebuildAs(&boardlogv1.RebuildRequest{MaxEventsPerSecond: new(uint32(0))})
	if resumed.GetGeneration() != reached.GetId() || again.Load() {
		t.Fatalf("after %v, the rebuild started over: %v", reached, resumed)
	}
	other.agrees()

	last := other.reports(func(report reporter) error {
		return other.Rebuild(t.Context(), &boardlogv1.RebuildRequest{MaxEventsPerSecond: new(uint32(1))},
			func(progress *boardlogv1.RebuildResponse) error {
				if progress.GetGeneration() != "" {
					refused(t, other.Revert(t.Context(), "titles", nil), refusal.Conflict)
					if cancelled, err := other.Cancel(t.Context(), ""); len(cancelled) != 1 {
						t.Errorf("cancelled %v: %v", cancelled, err)
					}
				}
				return report(progress)
			})
	})
	if status := other.described(); !last.GetCancelled() || status.GetLive().GetId() != reached.GetId() ||
		status.GetPrevious().GetId() != old {
		t.Fatalf("%v left %v", last, status)
	}
	testenv.Eventually(t, "the cancelled generation is dropped", func() bool { return len(w.collections()) == 2 })
}

func TestNoSwitchNamesWhatDiffersAndChangesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		n := w.start(titles{}, batchesOf(3))
		for _, cardID := range []string{"gone", "right", "wrong"} {
			w.put("quiet", cardID, "title")
		}
		n.agrees()
		n.damage("quiet", "quiet/wrong", "other", 3)
		n.damage("quiet", "quiet/gone", "", 3)
		n.damage("quiet", "quiet/extra", "title", 3)
		live, random := n.described().GetLive(), rand.New(rand.NewPCG(4, 4))

		last := n.reports(func(report reporter) error {
			return n.Rebuild(t.Context(), &boardlogv1.RebuildRequest{NoSwitch: true},
				func(progress *boardlogv1.RebuildResponse) error {
					if w.heads["b0"].Seq < 20 {
						w.churn(random, 6)
					}
					return report(progress)
				})
		})
		var got []string
		for _, difference := range last.GetDifferences() {
			got = append(got, difference.GetBoardId()+" "+difference.GetId()+" "+difference.GetDetail())
		}
		want := []string{
			"quiet quiet/extra should not be there", "quiet quiet/gone is missing",
			`quiet quiet/wrong title is "other", should be "title"`,
		}
		if !slices.Equal(got, want) || !last.GetDone() || last.GetCancelled() || last.GetDocumentsCompared() < 4 {
			t.Fatalf("got %q in %v", got, last)
		}
		testenv.Eventually(t, "only the live generation is left", func() bool {
			return slices.Equal(w.collections(), []string{live.GetCollection()})
		})

		n.damage("quiet", "quiet/right", "title", 1000)
		if last := n.rebuildAs(&boardlogv1.RebuildRequest{BoardId: "quiet"}); last.GetGeneration() != live.GetId() ||
			last.GetEvents() != 3 {
			t.Fatalf("the rebuild of one board gave %v", last)
		}
		w.put("quiet", "right", "a later write gets past the repaired sourceSeq")
		n.agrees()
		refused(t, n.Rebuild(t.Context(), &boardlogv1.RebuildRequest{BoardId: "unknown"}, nil), refusal.BoardNotFound)
	})
}

func (n *node) gauge(name string) float64 {
	n.w.t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(n.Metrics())
	var value *float64
	// A scrape leaves out what a busy machine doesn't find in time.
	testenv.Eventually(n.w.t, name+" is there", func() bool {
		families, err := registry.Gather()
		check(n.w.t, err)
		for _, family := range families {
			if family.GetName() == "boardlog_projection_"+name {
				value = family.GetMetric()[0].GetGauge().Value
			}
		}
		return value != nil
	})
	return *value
}

func TestAParkedBoardIsExplainedCountedAndRetried(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		var (
			repaired atomic.Bool
			output   bytes.Buffer
		)
		n := w.start(titles{before: func(batch projections.Batch) error {
			if batch.BoardID == "poison" && !repaired.Load() {
				panic("out of range")
			}
			return nil
		}}, func(p *projection) { p.logger = slog.New(slog.NewTextHandler(&output, nil)) })
		event := w.titled("poison", "c", "title")
		event.RequestId, event.ActorId = "r1", "usr_ann"
		w.append(w.commit("poison", event))
		w.put("poison", "later", "title")
		_, err := n.titles(Read{MinPosition: w.position, BoardIDs: []string{"poison"}})
		refused(t, err, refusal.Unavailable)

		for _, want := range []bool{false, true} {
			if parked := n.gauge("parked_boards"); parked != 1 {
				t.Fatalf("%v boards are parked", parked)
			}
			repaired.Store(want)
			retries, err := w.node(titles{}).RetryParked(t.Context(), &boardlogv1.RetryParkedRequest{})
			if len(retries) != 1 || retries[0].GetMended() != want ||
				retries[0].GetBoard().GetCause() != "the projector panicked: out of range" {
				t.Fatalf("the retry gave %v, %v", retries, err)
			}
		}
		n.agrees()
		if n.gauge("parked_boards") != 0 || n.gauge("lag_commits") != 0 || n.gauge("lease_held") != 1 {
			t.Fatal("the gauges don't show a projection that is well")
		}
		n.stop()
		w.put("poison", "unseen", "title")
		testenv.Eventually(t, "the lag has an age", func() bool { return n.gauge("lag_seconds") > 0 })
		if n.gauge("lag_commits") != 1 || n.gauge("lease_held") != 0 {
			t.Fatal("the gauges don't show a projection that has stopped")
		}
		for _, want := range []string{"board=poison", "request_id=r1", "user=usr_ann", "jobs_test.go"} {
			if !strings.Contains(output.String(), want) {
				t.Errorf("the log lacks %s:\n%s", want, &output)
			}
		}
	})
}

func TestAJobTakesTheLeaseAndHandsItBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	var backfilled atomic.Bool
	server := w.start(titles{fromState: true, before: func(batch projections.Batch) error {
		backfilled.CompareAndSwap(false, len(batch.Events) == 0)
		return nil
	}})
	server.agrees()
	w.put("b", "c", "one")
	job := w.node(titles{fromState: true})
	release, err := job.TakeOver(t.Context(), "")
	check(t, err)
	job.rebuild()
	w.put("b", "c", "two")
	server.agrees()
	release()
	w.put("b", "c", "three")
	server.agrees()
	if holder := server.described().GetLeaseHolder(); backfilled.Load() || holder != server.holder {
		t.Fatalf("the server did the job's work, or %s holds the lease", holder)
	}

	server.stop()
	job.timing.unattended = 0
	refused(t, job.Rebuild(t.Context(), &boardlogv1.RebuildRequest{},
		func(*boardlogv1.RebuildResponse) error { return nil }), refusal.Unavailable)
	elsewhere := newWorld(t, testenv.Log(t))
	elsewhere.store = w.store
	refused(t, elsewhere.node(titles{}).CheckLog(t.Context()), refusal.Invalid)
}

func TestJobsOutlastFailingBetweenAnyTwoSteps(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	var steps, allowed atomic.Int64
	w.start(titles{}, func(p *projection) {
		p.timing.cleanup, p.timing.retry = time.Minute, 0
	}, tapping(func(context.Context, string) error {
		if steps.Add(1) <= 1+allowed.Load()%11 {
			return nil
		}
		steps.Store(0)
		allowed.Add(1)
		return errors.New("crashed")
	}))
	operator, random := w.node(titles{}), rand.New(rand.NewPCG(5, 5))
	for range 3 {
		w.churn(random, 6)
		w.put("b0", "redacted", "secret")
		operator.agrees()
		operator.rebuildAs(&boardlogv1.RebuildRequest{})
		w.redact("b0", "redacted")
		operator.agrees()
		operator.revert()
		operator.agrees()
		operator.damage("b0", "b0/redacted", "wrong", w.heads["b0"].Seq)
		operator.rebuildAs(&boardlogv1.RebuildRequest{BoardId: "b0"})
		operator.agrees()
	}
	if allowed.Load() < 11 {
		t.Fatalf("only %d failures", allowed.Load())
	}
}

func TestARefusedRebuildSaysWhatIsUnderWay(t *testing.T) {
	p := &projection{spec: titles{}.Spec()}
	for want, running := range map[string]*checkpoint.RebuildJob{
		"--no-switch": {NoSwitch: true}, "reverted": {Revert: true}, "cancelled": {Cancelled: true},
	} {
		current := &checkpoint.Checkpoint{Live: new(checkpoint.Generation), Job: running}
		err := p.checkRebuild(current, &boardlogv1.RebuildRequest{})
		if refused(t, err, refusal.Conflict); !strings.Contains(err.Error(), want) {
			t.Errorf("%q doesn't say %q", err, want)
		}
	}
}
