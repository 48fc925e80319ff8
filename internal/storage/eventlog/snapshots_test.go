package eventlog_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestACrashBringsBackNoVersionOfADeletedSnapshot(t *testing.T) {
	dir, name := t.TempDir(), eventlog.PackSnapshot(1)
	conn := testenv.Connect(t, natsconn.Config{Dir: dir})
	log := must(eventlog.Open(t.Context(), conn, testenv.Logger(t)))
	heads := map[eventlog.Key]eventlog.Mark{one: grow(t, log, one, eventlog.Mark{}, 1), two: grow(t, log, two, eventlog.Mark{}, 1)}
	// The other board's snapshot keeps the block from being removed whole.
	for _, key := range []eventlog.Key{two, one, one, one} {
		if err := log.SaveSnapshot(t.Context(), key, name, heads[key], []*stored.SnapshotPart{{Pack: []byte("secret")}}); err != nil {
			t.Fatal(err)
		}
	}
	if kept := must(conn.JetStream.Stream(t.Context(), "BOARDLOG_SNAPSHOTS")).CachedInfo().State.Msgs; kept != 2 {
		t.Errorf("two names hold %d snapshots", kept)
	}
	if err := log.DeleteSnapshots(t.Context(), one); err != nil {
		t.Fatal(err)
	}

	log = must(eventlog.Open(t.Context(), testenv.AfterCrash(t, dir), testenv.Logger(t)))
	if parts, _, err := log.LoadSnapshot(t.Context(), one, name); !errors.Is(err, eventlog.ErrNoSnapshot) {
		t.Errorf("the deleted snapshot gives %v, %v", parts, err)
	}
	if _, _, err := log.LoadSnapshot(t.Context(), two, name); err != nil {
		t.Errorf("the other board's snapshot gives %v", err)
	}
}

func TestASnapshotStreamThatTakesNoRollupsIsRefused(t *testing.T) {
	env := testenv.Log(t)
	config := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG_SNAPSHOTS")).CachedInfo().Config
	config.AllowRollup = false
	must(env.Conn.JetStream.UpdateStream(t.Context(), config))
	if _, err := eventlog.Open(t.Context(), env.Conn, testenv.Logger(t)); err == nil || !strings.Contains(err.Error(), "rollups") {
		t.Errorf("opening the log gave %v", err)
	}
}
