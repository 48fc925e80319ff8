//go:build unix

package mongod

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

func TestDamagedFilesAreSetAside(t *testing.T) {
	t.Parallel()
	dir, program := t.TempDir(), realProgram(t)
	server := start(t, dir)
	_, err := notes(t, server.URI()).InsertOne(t.Context(), bson.M{"text": "old"})
	check(t, err)
	var stats struct{ WiredTiger struct{ URI string } }
	check(t, notes(t, server.URI()).Database().RunCommand(t.Context(), bson.M{"collStats": "notes"}).Decode(&stats))
	server.Stop()

	// mongod starts on this damage, and dies at each read of the collection.
	file := filepath.Join(dir, "db", strings.TrimPrefix(stats.WiredTiger.URI, "statistics:table:")+".wt")
	content, err := os.ReadFile(file)
	check(t, err)
	content[4096+50] ^= 1
	check(t, os.WriteFile(file, content, 0o600))
	supervisor, log := supervise(t, program, dir, plenty)
	if err := notes(t, supervisor.URI()).FindOne(t.Context(), bson.M{}).Err(); err == nil {
		t.Fatal("mongod read a damaged block")
	}
	log.await(t, "have been set aside", "checksum", "fatal read error")
	mustBeEmpty(t, supervisor.URI())
	supervisor.Stop()

	// mongod does not start on this damage. The second copy takes the place of the first.
	check(t, os.Truncate(filepath.Join(dir, "db", "WiredTiger.wt"), 5000))
	supervisor, log = supervise(t, program, dir, plenty)
	log.await(t, "have been set aside", "WiredTiger.wt")
	mustBeEmpty(t, supervisor.URI())
	if info, err := os.Stat(filepath.Join(dir, "damaged", "WiredTiger.wt")); err != nil || info.Size() != 5000 {
		t.Errorf("the copy is not the latest: %v, %v", info, err)
	}
	mustHold(t, dir, "damaged", "db", "lock", "mongod.log", "port")
}

func TestDamagedFilesAreDeletedWhenOldOrInTheWay(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		age  time.Duration
		free int64
		kept bool
	}{
		"recent":       {keepDamaged / 2, 1 << 40, true},
		"old":          {keepDamaged, 1 << 40, false},
		"disk is full": {0, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			damaged := filepath.Join(t.TempDir(), "damaged")
			check(t, os.Mkdir(damaged, 0o700))
			check(t, os.Chtimes(damaged, time.Time{}, time.Now().Add(-test.age)))
			program := script(t, fmt.Sprintf(`echo '{"id":%d,"attr":{"port":1}}'; exec sleep 600`, listeningID))
			supervise(t, program, filepath.Dir(damaged), func(string) (int64, error) { return test.free, nil })
			if _, err := os.Stat(damaged); (err == nil) != test.kept {
				t.Errorf("kept should be %t: %v", test.kept, err)
			}
		})
	}
}

func TestOtherFailuresLeaveTheFilesAlone(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]string{
		"no program":    filepath.Join(t.TempDir(), "missing"),
		"no port":       script(t, fmt.Sprint("exit ", exitPortTaken)),
		"no permission": script(t, "echo '"+wiredTiger(13, "handle-open: open")+gaveUp+"'; exit 14"),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.MkdirAll(filepath.Join(dir, "db", "mine"), 0o700))
			supervisor := &Supervisor{server: newServer(program, dir), logger: slog.New(slog.DiscardHandler), free: plenty}
			if supervisor.start(t.Context()) == nil {
				t.Fatal("it started")
			}
			mustHold(t, filepath.Join(dir, "db"), "mine", "mongod.lock")
		})
	}
}

func TestWaitsForRoom(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var free atomic.Int64
	free.Store(100 << 20)
	supervisor, log := supervise(t, realProgram(t), dir, func(string) (int64, error) { return free.Load(), nil })
	log.await(t, "the disk is full", "needs 232 MiB to start, and 100 are free")
	mustHold(t, dir, "lock")
	if thief, err := net.Listen("tcp", strings.TrimPrefix(supervisor.URI(), "mongodb://")); err == nil {
		t.Error("the port is free for others to take", thief.Close())
	}

	free.Store(232 << 20)
	log.await(t, "mongod is running again")
	mustBeEmpty(t, supervisor.URI())
}

// A quota, or a lack of inodes, does not show in the free space.
func TestOutlastsAFullDiskThatOnlyMongodSees(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	program := script(t, fmt.Sprintf(`[ -e "$0.failed" ] && exec '%s' "$@"; : >"$0.failed"; echo '%s'; exit 14`,
		realProgram(t), wiredTiger(28, "handle-write: pwrite")+wiredTiger(wtError, "Recovery failed")+gaveUp))
	supervisor, log := supervise(t, program, dir, plenty)
	log.await(t, "the disk is full")
	mustBeEmpty(t, supervisor.URI())
	if _, err := os.Stat(filepath.Join(dir, "damaged")); err == nil {
		t.Error("the files were set aside")
	}
}

func plenty(string) (int64, error) { return 1 << 40, nil }

func supervise(t *testing.T, program, dir string, free func(string) (int64, error)) (*Supervisor, logged) {
	t.Helper()
	log := make(logged, 100)
	supervisor := &Supervisor{server: newServer(program, dir), logger: slog.New(slog.NewTextHandler(log, nil)), free: free}
	check(t, supervisor.start(t.Context()))
	t.Cleanup(supervisor.Stop)
	return supervisor, log
}

type logged chan string

func (l logged) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// await fails unless the next line has a text and, if any are given, one of the causes.
func (l logged) await(t *testing.T, text string, causes ...string) {
	t.Helper()
	select {
	case line := <-l:
		has := func(part string) bool { return strings.Contains(line, part) }
		if !has(text) || len(causes) > 0 && !slices.ContainsFunc(causes, has) {
			t.Fatalf("logged %s, not %q with one of %q", line, text, causes)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%q was never logged", text)
	}
}

func mustBeEmpty(t *testing.T, uri string) {
	t.Helper()
	if err := notes(t, uri).FindOne(t.Context(), bson.M{}).Err(); !errors.Is(err, mongo.ErrNoDocuments) {
		t.Fatalf("got %v, want no documents", err)
	}
}

func mustHold(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var names []string
	for _, entry := range entries {
		if entry.Name() != "mongod.log.1" {
			names = append(names, entry.Name())
		}
	}
	if !slices.Equal(names, want) {
		t.Errorf("%s holds %q, not %q", dir, names, want)
	}
}
