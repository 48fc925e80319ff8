package erasure_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/erasure"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

// leftovers are the ways in which a redaction can leave text in the snapshots.
var leftovers = map[string]func(*history){
	"state": func(h *history) {
		h.snapshot(card("secret"))
		h.redact("cards/c")
	},
	"pack": func(h *history) {
		h.pack(1)
		h.redact("cards/c")
	},
	"newer-kind": func(h *history) {
		h.save("future.1", card("secret"))
		h.redact("cards/c")
	},
	"lone-part": func(h *history) {
		must(h.conn.JetStream.Publish(h.t.Context(), "boardlog.snapshot."+string(h.key)+".state.1.3", []byte("secret")))
		h.redact("cards/c")
	},
	"older-version": func(h *history) {
		h.snapshot(card("secret"))
		must(h.conn.JetStream.Publish(h.t.Context(), "boardlog.snapshot."+string(h.key)+".state.1.0", nil))
		h.redact("cards/c")
	},
	"color-kept-by-first-release": func(h *history) {
		h.redact("labels/l")
		h.snapshot(&boardlogv1.Record{Key: "labels/l", Value: &boardlogv1.Record_Label{Label: &boardlogv1.Label{Color: "secret"}}})
	},
}

func TestAStartFinishesEveryErasureInTheLog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	old := s.board("old")
	old.snapshot(card("secret"))
	old.tombstone()
	var redacted []*history
	for name, leave := range leftovers {
		redacted = append(redacted, s.board(name))
		leave(redacted[len(redacted)-1])
	}
	// The scan takes more than one step back, over a gap.
	gap := s.board("gap")
	gap.fill(17)
	gap.tombstone()
	s.check(s.log.Purge(t.Context(), gap.key, gap.head))
	last := s.board("last")
	last.tombstone()

	s.sweep(erasure.Config{})
	last.awaitPurged()
	old.awaitPurged()
	for _, h := range redacted {
		h.awaitNoSnapshots()
	}
}

func TestAnotherNodeFinishesAnErasure(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sweep(erasure.Config{})
	purged, redacted := s.board("purged"), s.board("redacted")
	purged.snapshot(card("secret"))
	purged.tombstone()
	leftovers["state"](redacted)
	purged.awaitPurged()
	redacted.awaitNoSnapshots()
}

func TestSnapshotsWithoutRedactedTextAreKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := s.board("b")
	sweeper := s.sweep(erasure.Config{})
	h.snapshot(card(""))
	h.save(eventlog.RequestsSnapshot, nil)
	h.redact("cards/c")
	h.redact("labels/l")
	h.write(card("written since"))
	h.snapshot(card("written since"))
	h.save("future.4", card("written since"))
	h.pack(4)

	sweeper.Observe(must(s.log.CommitAt(t.Context(), h.key, 3)))
	s.awaitEarlierChecks()
	if h.parts() != 5 {
		t.Errorf("%d snapshots are left", h.parts())
	}
}

func TestAFailureOfNATSOnlyDelaysTheSweep(t *testing.T) {
	t.Parallel()
	for name, subject := range map[string]string{
		"to purge":  "$JS.API.STREAM.PURGE.BOARDLOG",
		"to delete": "$JS.API.STREAM.PURGE.BOARDLOG_SNAPSHOTS",
		"to list":   "$JS.API.STREAM.INFO.BOARDLOG_SNAPSHOTS",
		"to read":   "$JS.API.STREAM.MSG.GET.BOARDLOG",
		"to scan":   "$JS.API.DIRECT.GET.BOARDLOG",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			purged, redacted := s.board("purged"), s.board("redacted")
			purged.tombstone()
			leftovers["state"](redacted)
			failures := must(s.conn.JetStream.Conn().SubscribeSync("failing"))
			s.check(s.conn.JetStream.Conn().Flush())
			s.check(s.nats.GlobalAccount().AddMapping(subject, "failing"))

			s.sweep(erasure.Config{})
			failed := must(failures.NextMsg(testenv.Patience))
			s.check(failures.Unsubscribe())
			s.nats.GlobalAccount().RemoveMapping(subject)
			s.check(failed.RespondMsg(&nats.Msg{Data: []byte(`{"error":{"code":503,"err_code":10008}}`)}))
			purged.awaitPurged()
			redacted.awaitNoSnapshots()
		})
	}
}

func TestWhatACrashOfNATSBringsBackIsRemovedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	purged, redacted := s.eraseWholeBlocks()
	s.crash()
	if purged.commits() == 1 || redacted.parts() == 0 {
		t.Fatalf("the crash left only %d commits and %d snapshots", purged.commits(), redacted.parts())
	}
	s.sweep(erasure.Config{})
	purged.awaitPurged()
	redacted.awaitNoSnapshots()
}

func TestARunningNodeChecksAgainAfterACrashOfNATS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sweep(erasure.Config{})
	purged, redacted := s.eraseWholeBlocks()
	s.awaitEarlierChecks()
	s.crash()
	purged.awaitPurged()
	redacted.awaitNoSnapshots()
}

func TestAllErasuresAreCheckedAgainAtIntervals(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := s.board("b")
	before := *h
	leftovers["state"](h)
	s.sweep(erasure.Config{Interval: 50 * time.Millisecond})
	h.awaitNoSnapshots()
	before.snapshot(card("secret"))
	h.awaitNoSnapshots()
}

func TestAFullStoreIsSwept(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(options *server.Options) { options.JetStreamMaxStore = 1 << 20 })
	purged, redacted, filler := s.board("purged"), s.board("redacted"), s.board("filler")
	purged.tombstone()
	leftovers["state"](redacted)
	for size := 64 << 10; size > 0; {
		commit := filler.next(api.EventCardUpdated, card(strings.Repeat("x", size)))
		if s.log.Append(t.Context(), commit) != nil {
			size /= 2
			continue
		}
		filler.head = commit.Mark
	}
	s.sweep(erasure.Config{})
	purged.awaitPurged()
	redacted.awaitNoSnapshots()
}

func TestATombstoneThatTheLogNoLongerHasPurgesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	restored := s.board("restored")
	restored.write(card("kept"))
	remembered := restored.next(api.EventBoardPurged)
	remembered.StreamSeq = 100
	s.sweep(erasure.Config{}).Observe(remembered)
	s.awaitEarlierChecks()
	if restored.commits() != 2 {
		t.Errorf("%d commits are left", restored.commits())
	}
}

func TestAResetHasTheLogReadAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h := s.board("b")
	before := *h
	leftovers["state"](h)
	sweeper := s.sweep(erasure.Config{})
	h.awaitNoSnapshots()
	before.snapshot(card("secret"))
	sweeper.Reset()
	h.awaitNoSnapshots()
}
