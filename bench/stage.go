package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	mongooptions "go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/boardlog/boardlog/internal/system/mongod"
)

const (
	// rowTimeout ends a row that hangs.
	rowTimeout = 30 * time.Minute
	// mongoCache is large enough for the indexes of the largest fixture. The usual cache of a local mongod is
	// too small.
	mongoCache = "cache_size=2G"
)

// cleanups are functions that run in reverse order, like deferred calls.
type cleanups []func()

func (c *cleanups) atEnd(cleanup func()) { *c = append(*c, cleanup) }

func (c *cleanups) close() {
	for _, cleanup := range slices.Backward(*c) {
		cleanup()
	}
}

// bench is what all rows share: the binary, a directory and one MongoDB.
type bench struct {
	options
	cleanups
	// scratch is a directory that is removed when the run ends. It also holds the fixtures, unless -keep is given.
	scratch  string
	mongoURI string
	mongo    *mongo.Client
	// failedFixtures holds why a fixture could not be made, so that the next row doesn't spend minutes on it again.
	failedFixtures map[string]error
}

func openBench(ctx context.Context, o options) (*bench, error) {
	scratch, err := os.MkdirTemp("", "boardlog-bench-")
	if err != nil {
		return nil, err
	}
	b := &bench{options: o, scratch: scratch, failedFixtures: map[string]error{}}
	b.atEnd(func() { _ = os.RemoveAll(scratch) })
	if b.keep == "" {
		b.keep = scratch
	}
	// PostgreSQL may run as another user, who must be able to reach its directory.
	err = errors.Join(os.Chmod(scratch, 0o711), os.MkdirAll(b.keep, 0o711))
	if err == nil {
		err = b.build(ctx)
	}
	if err == nil {
		err = b.startMongo(ctx)
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *bench) build(ctx context.Context) error {
	if b.program != "" {
		return nil
	}
	log.Print("building boardlog")
	b.program = filepath.Join(b.scratch, "boardlog")
	_, err := outputOf(ctx, "go", "build", "-C", "..", "-race=false", "-o", b.program, "./cmd/boardlog")
	return err
}

func (b *bench) startMongo(ctx context.Context) error {
	program, err := outputOf(ctx, "../scripts/mongod.sh")
	if err != nil {
		return err
	}
	server, err := mongod.Start(ctx, program, filepath.Join(b.keep, "mongo"))
	if err != nil {
		return err
	}
	b.atEnd(server.Stop)
	b.mongoURI = server.URI()
	if b.mongo, err = mongo.Connect(mongooptions.Client().ApplyURI(b.mongoURI)); err != nil {
		return err
	}
	b.atEnd(func() { _ = b.mongo.Disconnect(context.WithoutCancel(ctx)) })
	resize := bson.D{{Key: "setParameter", Value: 1}, {Key: "wiredTigerEngineRuntimeConfig", Value: mongoCache}}
	return b.mongo.Database("admin").RunCommand(ctx, resize).Err()
}

func outputOf(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w; the benchmarks run from the folder bench", command, err)
	}
	return strings.TrimSpace(string(output)), nil
}

// size multiplies a count by the -scale flag. The result is at least 2.
func (b *bench) size(full int) int { return max(int(float64(full)*b.scale), 2) }

// span multiplies a duration by the -scale flag. The result is at least 200 milliseconds.
func (b *bench) span(full time.Duration) time.Duration {
	return max(time.Duration(float64(full)*b.scale), 200*time.Millisecond)
}

// stage tracks the servers and files that one benchmark creates, and cleans them up when the benchmark ends.
type stage struct {
	*bench
	cleanups
	row string
	// profiled counts the profiles taken, to name them.
	profiled int
}

func (b *bench) runRow(ctx context.Context, r row) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, rowTimeout)
	defer cancel()
	s := &stage{bench: b, row: r.name}
	defer s.close()
	sides, err := r.prepare(ctx, s)
	if err != nil {
		return outcome{}, err
	}
	return sides.alternate(ctx, r, r.turns(b.runs))
}

// scratchDatabase returns an empty MongoDB database that is dropped when the benchmark ends.
func (s *stage) scratchDatabase(ctx context.Context) *mongo.Database {
	database := s.mongo.Database("scratch-" + bson.NewObjectID().Hex())
	s.atEnd(func() { _ = database.Drop(context.WithoutCancel(ctx)) })
	return database
}

// scratchDir returns an empty directory that is removed when the benchmark ends. It is on the same disk as the
// fixtures.
func (s *stage) scratchDir() (string, error) {
	dir, err := os.MkdirTemp(s.keep, "scratch-")
	s.atEnd(func() { _ = os.RemoveAll(dir) })
	return dir, err
}
