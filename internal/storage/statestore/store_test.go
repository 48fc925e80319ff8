package statestore_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string) (*natsconn.Conn, *statestore.Store, statestore.Table[*wrapperspb.StringValue]) {
	conn := must(natsconn.Open(natsconn.Config{Dir: dir, Logger: testenv.Logger(t)}))
	store := must(statestore.Open(t.Context(), conn))
	return conn, store, statestore.NewTable[*wrapperspb.StringValue](store, statestore.Required, "test")
}

func TestWritesAreConditional(t *testing.T) {
	t.Parallel()
	conn, store, table := open(t, t.TempDir())
	defer conn.Close()
	ctx := t.Context()
	var writers sync.WaitGroup
	for range 5 {
		writers.Go(func() {
			must(table.Update(ctx, "a.b", func(text *wrapperspb.StringValue) error { text.Value += "x"; return nil }))
		})
	}
	writers.Wait()
	entry := must(table.Get(ctx, "a.b"))
	if entry.Value.GetValue() != "xxxxx" {
		t.Errorf("five updates gave %v", entry)
	}

	stale := must(table.Write("a.b", wrapperspb.String("stale")))
	stale.Revision = new(entry.Revision - 1)
	if _, err := store.Apply(ctx, must(table.Write("a.c", wrapperspb.String("c"))), stale); !errors.Is(err, statestore.ErrConflict) {
		t.Errorf("a stale batch gave %v", err)
	}
	must(0, table.DeleteAt(ctx, "a.b", entry.Revision-1))
	if keys := must(table.Keys(ctx, "a.*")); !slices.Equal(keys, []string{"a.b"}) {
		t.Errorf("after a stale batch and a stale delete, the keys are %v", keys)
	}
	must(0, table.DeleteAt(ctx, "a.b", entry.Revision))
	must(table.Put(ctx, "a.b", wrapperspb.String("anew"), 0))

	for _, key := range []string{"", "*", "a.>", "a b", "a..b"} {
		if _, err := table.Put(ctx, key, wrapperspb.String(""), 0); err == nil {
			t.Errorf("the key %q was accepted", key)
		}
	}
}

func TestADamagedEntryIsAFaultUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	conn, _, table := open(t, dir)
	for _, key := range []string{"first", "second", "third"} {
		must(table.Put(ctx, key, wrapperspb.String("the "+key+" value"), 0))
	}
	conn.Close()
	testenv.FilesOf(dir, "BOARDLOG_STATE").FlipBit(t, "the second value")

	conn, store, table := open(t, dir)
	defer conn.Close()
	if entry, err := table.Get(ctx, "second"); err == nil {
		t.Errorf("the damaged entry reads as %v", entry)
	}
	if faults := must(store.Audit(ctx, true)); len(faults) != 1 {
		t.Errorf("the audit found %q", faults)
	}
	if faults, keys := must(store.Audit(ctx, false)), must(table.Keys(ctx, ">")); len(faults) > 0 || len(keys) != 2 {
		t.Errorf("after the repair, the audit found %q in %q", faults, keys)
	}
}
