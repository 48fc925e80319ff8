package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/store"
)

func TestWhatIsLostInTheMiddleOfABatchIsRebuilt(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(w *world) error{
		"database":   func(w *world) error { return w.database.Drop(w.t.Context()) },
		"collection": func(w *world) error { return w.database.Collection(w.collections()[0]).Drop(w.t.Context()) },
		"checkpoint": func(w *world) error { return w.database.Collection("boardlog.checkpoints").Drop(w.t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, applying, applied := mongoWorld(t), newGate(t), newGate(t)
			n := w.start(titles{}, applying.at("apply"), applied.at("applied"))
			n.agrees()
			w.put("b", "early", "one")
			n.agrees()

			applying.armed.Store(true)
			applied.armed.Store(true)
			w.put("b", "late", "two")
			applying.await()
			check(t, lose(w))
			close(applying.released)
			applied.await()
			_, err := n.titles(Read{})
			refused(t, err, refusal.Unavailable)
			close(applied.released)
			n.agrees()

			// The same again, with no write and no query to bring it to notice.
			testenv.Eventually(t, "what was left is dropped", func() bool { return len(w.collections()) == 1 })
			lost := n.described().GetLive().GetId()
			check(t, lose(w))
			testenv.Eventually(t, "it is rebuilt", func() bool { return n.described().GetLive().GetId() > lost })
			if got := titlesOf(w.inView()); !maps.Equal(got, w.want) {
				t.Fatalf("the view shows %v", got)
			}
		})
	}
}

func TestARebuildOutlastsTheLossOfItsCollection(t *testing.T) {
	t.Parallel()
	w, filling := mongoWorld(t), newGate(t)
	n := w.start(titles{}, batchesOf(1), filling.at("fill"))
	w.put("b", "c", "one")
	n.agrees()
	filling.armed.Store(true)
	n.askAndHangUp()
	filling.await()
	lost := n.described().GetBuilding()
	check(t, w.database.Collection(lost.GetCollection()).Drop(t.Context()))
	close(filling.released)
	testenv.Eventually(t, "another generation is live", func() bool { return n.described().GetLive().GetId() > lost.GetId() })
	n.agrees()
}

func TestMongoDownAndBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	uri, database := testenv.Mongo(t)
	link := newProxy(t, uri)
	w.store = openMongo(t, link.uri+"/?serverSelectionTimeoutMS=250", database)
	var output bytes.Buffer
	n := w.start(titles{}, func(p *projection) { p.logger = slog.New(slog.NewTextHandler(&output, nil)) })
	const outages = 2
	for outage := range outages {
		for attempt := range 3 {
			w.put("b", fmt.Sprint(outage, attempt), "written meanwhile")
			_, err := n.titles(Read{MinPosition: w.position})
			refused(t, err, refusal.Unavailable)
		}
		link.open(t)
		testenv.Eventually(t, "queries are answered", func() bool {
			_, err := n.titles(Read{})
			return err == nil
		})
		n.agrees()
		link.cut()
	}
	n.stop()
	// The last cut may or may not have been noticed.
	if warnings := strings.Count(output.String(), "level=WARN"); warnings == 0 || warnings > outages+1 {
		t.Fatalf("%d warnings:\n%s", warnings, &output)
	}
}

func TestTheLeasePassesOn(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		first := w.start(titles{})
		first.agrees()
		var killed atomic.Bool
		second := w.start(titles{}, tapping(func(context.Context, string) error {
			if killed.Load() {
				return errors.New("killed")
			}
			return nil
		}))
		holds := func(n *node) {
			t.Helper()
			w.put("b", "c", n.holder)
			second.agrees()
			if holder := second.described().GetLeaseHolder(); holder != n.holder {
				t.Fatalf("%s holds the lease, want %s", holder, n.holder)
			}
		}
		holds(first)
		generation := first.described().GetLive().GetId()

		// The second would wait a minute for the lease to expire, so it has been handed over.
		first.stop()
		holds(second)
		killed.Store(true)
		third := w.start(titles{}, impatient)
		holds(third)
		if third.described().GetLive().GetId() != generation {
			t.Fatal("a takeover caused a rebuild")
		}
	})
}

// slowToAcknowledge shows a new checkpoint to others at once, as a primary that waits for its majority does.
type slowToAcknowledge struct {
	store.Store
	delay time.Duration
}

func (s slowToAcknowledge) Swap(ctx context.Context, old store.Checkpoint, state store.Document) (store.Checkpoint, error) {
	stored, err := s.Store.Swap(ctx, old, state)
	if err == nil {
		err = pause(ctx, s.delay, nil)
	}
	return stored, err
}

func TestAStoreSlowerThanTheLeaseStillGetsItsDocuments(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		slow := func(p *projection) {
			p.timing.lease.Expiry, p.timing.lease.Poll = 30*time.Millisecond, 5*time.Millisecond
			p.useStore(slowToAcknowledge{p.store, 3 * p.timing.lease.Expiry})
		}
		w.put("b", "c", "first")
		w.start(titles{}, slow)
		w.start(titles{}, slow).agrees()
	})
}

func TestAPausedRunnerBringsNothingBack(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		applying, applied := newGate(t), newGate(t)
		var paused atomic.Bool
		sleeper := w.start(titles{}, applying.at("apply"), applied.at("applied"),
			tapping(func(ctx context.Context, step string) error {
				if step == "swap" && paused.Load() {
					return pause(ctx, testenv.Patience, applying.released)
				}
				return nil
			}))
		sleeper.agrees()
		w.put("purged", "old", "secret")
		sleeper.agrees()

		applying.armed.Store(true)
		applied.armed.Store(true)
		w.append(
			w.commit("purged", w.titled("purged", "new", "secret")),
			w.commit("b", w.titled("b", "deleted", "stale"), w.titled("b", "renamed", "stale")),
		)
		applying.await()
		paused.Store(true)
		w.put("b", "deleted", "")
		w.put("b", "renamed", "fresh")
		w.purge("purged")
		successor := w.start(titles{}, impatient)
		successor.agrees()

		close(applying.released)
		applied.await()
		successor.agrees()
		close(applied.released)
		sleeper.stop()
		if status := successor.described(); status.GetLive().GetPosition() != w.position ||
			status.GetLeaseHolder() != successor.holder {
			t.Fatalf("after the sleeper woke: %v", status)
		}
		if w.database != nil {
			count, err := w.database.Collection(w.collections()[0]).CountDocuments(t.Context(), bson.M{"_owner": "board.purged"})
			if err != nil || count > 0 {
				t.Fatalf("%d documents of the purged board are left: %v", count, err)
			}
		}
		successor.rebuild()
		successor.agrees()
	})
}

func TestFailingBetweenAnyTwoStepsLosesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, w *world) {
		// The runner gets one step further each time, and then starts again from what is stored.
		var steps, allowed atomic.Int64
		w.start(titles{}, batchesOf(4), func(p *projection) {
			p.timing.lease.Renew, p.timing.cleanup, p.timing.retry = time.Second, time.Second, 0
		}, tapping(func(context.Context, string) error {
			if steps.Add(1) <= 1+allowed.Load()%9 {
				return nil
			}
			steps.Store(0)
			allowed.Add(1)
			return errors.New("crashed")
		}))
		reader, random := w.node(titles{}), rand.New(rand.NewPCG(2, 2))
		for round := range 4 {
			doomed := fmt.Sprint("doomed", round)
			w.put(doomed, "c", "secret")
			w.churn(random, 6)
			reader.agrees()
			w.purge(doomed)
			if round%2 == 0 {
				reader.rebuild()
			}
			reader.agrees()
		}
		if allowed.Load() < 9 {
			t.Fatalf("only %d failures", allowed.Load())
		}
	})
}

func TestAnotherLogIsNoticedWhileRunning(t *testing.T) {
	t.Parallel()
	w := mongoWorld(t)
	n := w.start(titles{})
	w.put("b", "old", "one")
	n.agrees()
	check(t, w.Conn.JetStream.DeleteStream(t.Context(), "BOARDLOG"))
	fresh := newWorld(t, testenv.Join(t, w.Conn, boardcache.Config{}))
	fresh.put("b", "new", "two")
	w.want, w.position = fresh.want, fresh.position
	testenv.Eventually(t, "the new log is projected", func() bool { return maps.Equal(titlesOf(w.inView()), w.want) })
	n.agrees()
}

// The checkpoint's position is in the backup too. Only the horizon shows that a document is not.
func TestARestoredLogIsNoticedByTheHorizon(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), t.TempDir()
	join := func(dir string) (*testenv.NATS, *testenv.LogEnv) {
		nats := testenv.StartNATS(t, func(options *server.Options) { options.StoreDir = dir })
		return nats, testenv.Join(t, testenv.Connect(t, natsconn.Config{URL: nats.URL()}), boardcache.Config{})
	}
	nats, env := join(dir)
	w := newWorld(t, env)
	n := w.start(titles{})
	n.agrees()
	n.stop()
	w.put("b", "c", "backed up")
	heads := maps.Clone(w.heads)
	nats.Stop()
	check(t, os.CopyFS(backup, os.DirFS(dir)))

	_, w.LogEnv = join(dir)
	w.put("b", "c", "lost")
	applied := newGate(t)
	applied.armed.Store(true)
	n = w.start(titles{}, batchesOf(1), applied.at("applied"), tapping(func(_ context.Context, step string) error {
		if step == "swap" && !applied.armed.Load() {
			return errors.New("killed")
		}
		return nil
	}))
	applied.await()
	close(applied.released)
	n.stop()

	_, w.LogEnv = join(backup)
	w.heads, w.want["b/c"] = heads, "backed up"
	_, err := w.node(titles{}).titles(Read{})
	refused(t, err, refusal.Unavailable)
	w.put("other", "c", "after the restore")
	w.start(titles{}, impatient).agrees()
}
