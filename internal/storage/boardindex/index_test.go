package boardindex

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t *testing.T, x *Index, board string, first uint64, body []byte) error {
	return x.Write(t.Context(), func(batch *Batch) error {
		batch.Put(board, Entry{First: first, StreamSeq: first, Header: "header", Body: body})
		batch.MoveTo(Position{Source: "log", Point: Point{first, "tag"}})
		return nil
	})
}

func firsts(x *Index, board string) (found []uint64, _ error) {
	err := x.Read(board, func(cursor *Cursor) {
		for entry, ok := cursor.From(1); ok; entry, ok = cursor.Next() {
			found = append(found, entry.First)
		}
	})
	return found, err
}

func TestBoardsWithASharedPrefixStayApartAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	x := must(New(dir))
	must(x.Open())
	if err := errors.Join(put(t, x, "b", 1, nil), put(t, x, "b1", 2, nil), put(t, x, "b", 256, nil)); err != nil {
		t.Fatal(err)
	}
	if _, err := New(dir); !errors.Is(err, ErrInUse) {
		t.Errorf("a second index in the directory got %v", err)
	}
	x.Close()

	x = must(New(dir))
	defer x.Close()
	if position := must(x.Open()); position != (Position{Source: "log", Point: Point{256, "tag"}}) {
		t.Errorf("got the position %v", position)
	}
	if got := fmt.Sprint(must(firsts(x, "b")), must(firsts(x, "b1"))); got != "[1 256] [2]" {
		t.Errorf("got %s", got)
	}
}

// Pebble ends the process at some write errors, and waits for ever at others, unless it is set up not to.
func TestADiskThatFailsAtAnyWriteNeitherEndsNorBlocksTheProcess(t *testing.T) {
	body := make([]byte, 1024)
	for sound := int64(0); ; sound++ {
		var writes atomic.Int64
		x := must(New(t.TempDir()))
		x.fs = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && writes.Add(1) > sound {
				return syscall.ENOSPC
			}
			return nil
		}))
		_, err := x.Open()
		for first := uint64(1); err == nil && first <= 3; first++ {
			x.db.unflushed = flushBytes
			err = put(t, x, "b", first, body)
		}
		if err == nil {
			err = x.FinishErasure(t.Context(), "b")
		}
		x.Close()
		if writes.Load() <= sound {
			if err != nil || sound < 20 {
				t.Fatalf("with all %d writes sound, got %v", sound, err)
			}
			return
		}
	}
}

func TestTheIndexGivesUpItsRoomAndWaitsForMore(t *testing.T) {
	x := must(New(t.TempDir()))
	defer x.Close()
	free := int64(leastFreeBytes)
	x.freeBytes = func() (int64, error) { return free, nil }
	must(x.Open())
	free--
	if err := x.Check(); !errors.Is(err, ErrNoRoom) || x.Discard() != nil {
		t.Fatalf("got %v", err)
	}
	free += 1 << 20
	if _, err := x.Open(); !errors.Is(err, ErrNoRoom) {
		t.Errorf("with only its own room back, got %v", err)
	}
	free += 1 << 30
	must(x.Open())
}

func TestAnErasureOutlivesARestartAndLeavesNoBytes(t *testing.T) {
	secret := make([]byte, 64)
	must(rand.NewChaCha8([32]byte{}).Read(secret))
	dir := t.TempDir()
	onDisk := func() bool {
		for _, name := range must(filepath.Glob(filepath.Join(dir, databaseDir, "*"))) {
			if bytes.Contains(must(os.ReadFile(name)), secret) {
				return true
			}
		}
		return false
	}
	withIndex := func(work func(*Index) error) {
		x := must(New(dir))
		defer x.Close()
		must(x.Open())
		if err := work(x); err != nil {
			t.Fatal(err)
		}
	}
	withIndex(func(x *Index) error { return errors.Join(put(t, x, "gone", 1, secret), put(t, x, "kept", 1, nil)) })
	if !onDisk() {
		t.Fatal("the test cannot see the text")
	}
	withIndex(func(x *Index) error {
		return x.Write(t.Context(), func(batch *Batch) error { batch.Drop("gone"); return nil })
	})
	withIndex(func(x *Index) error { return x.FinishErasure(t.Context(), must(x.Erasures(10))[0].Board) })
	if onDisk() {
		t.Error("the text is still on disk")
	}
	withIndex(func(x *Index) error {
		if len(must(x.Erasures(10))) > 0 || len(must(firsts(x, "kept"))) != 1 {
			t.Error("the erasure is not finished, or reached another board")
		}
		return nil
	})
}

func TestATemporaryIndexIsRemovedEvenAfterAKill(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	killed, running := must(New("")), must(New(""))
	must(killed.Open())
	must(running.Open())
	if err := errors.Join(killed.db.Close(), killed.place.lock.Close()); err != nil {
		t.Fatal(err)
	}
	must(New("")).Close()
	if left := must(filepath.Glob(filepath.Join(os.TempDir(), "*"))); len(left) != 1 || left[0] != running.Dir() {
		t.Errorf("got %v, and wanted only %s", left, running.Dir())
	}
	running.Close()
	if left := must(os.ReadDir(os.TempDir())); len(left) > 0 {
		t.Errorf("got %v", left)
	}
}

func TestADirectoryThatIsDeletedInUseIsClaimedAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "index")
	x := must(New(dir))
	defer x.Close()
	must(x.Open())
	if os.RemoveAll(dir) != nil || x.Check() == nil || x.Discard() != nil {
		t.Fatal("the deletion went unnoticed")
	}
	must(x.Open())
	if _, err := New(dir); !errors.Is(err, ErrInUse) || must(os.Stat(dir)).Mode().Perm() != 0o700 {
		t.Errorf("a second index got %v, and the mode is %v", err, must(os.Stat(dir)).Mode())
	}
}

func TestAManifestThatFailsDuringACompactionDoesNotEndTheProcess(t *testing.T) {
	var tables atomic.Int64
	var full atomic.Bool
	compacting, resume := make(chan struct{}), make(chan struct{})
	x := must(New(t.TempDir()))
	defer x.Close()
	x.fs = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		// The first two tables come from flushes, and the third from their compaction.
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") && tables.Add(1) == 3 {
			close(compacting)
			<-resume
		}
		if full.Load() && strings.Contains(op.Path, "MANIFEST") {
			return syscall.ENOSPC
		}
		return nil
	}))
	must(x.Open())
	flush := func(keys ...string) {
		for _, key := range keys {
			must(0, x.db.Set([]byte(key), nil, pebble.NoSync))
		}
		must(0, x.db.Flush())
	}
	flush("a", "y")
	flush("a", "y")
	var compaction sync.WaitGroup
	compaction.Go(func() { _ = x.db.Compact(t.Context(), []byte("a"), []byte("z"), false) })
	<-compacting
	flush("m")
	full.Store(true)
	close(resume)
	compaction.Wait()
	if err := x.Check(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v, want the disk's error", err)
	}
}
