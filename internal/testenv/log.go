// Package testenv gives tests real NATS servers, a real MongoDB and a log on them.
package testenv

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// LogEnv is one node's view of a real log, with its feed, its board index and its cache running.
type LogEnv struct {
	Conn      *natsconn.Conn
	Log       *eventlog.Log
	Feed      *eventlog.Feed
	Index     *eventlog.Indexer
	Boards    *boardcache.Cache
	Summaries *boardsummary.Cache
}

// Logger returns a logger that writes warnings and errors to the test's output. It fails the test if the server
// logs a leak, that is, work that continued after its request ended.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.MessageKey && attr.Value.String() == telemetry.LeakMessage {
			t.Fail()
		}
		return attr
	}}))
}

// Log returns a new log for this test only, in an embedded NATS server that flushes every write.
func Log(t testing.TB) *LogEnv {
	t.Helper()
	return Join(t, Connect(t, natsconn.Config{Dir: t.TempDir()}), boardcache.Config{})
}

// Connect returns a NATS connection that is closed when the test ends.
func Connect(t testing.TB, config natsconn.Config) *natsconn.Conn {
	t.Helper()
	config.Logger = Logger(t)
	conn, err := natsconn.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// Join simulates another node: it opens the log through conn, with a separate feed, index and cache.
func Join(t testing.TB, conn *natsconn.Conn, cache boardcache.Config) *LogEnv {
	t.Helper()
	cache.Logger = Logger(t)
	log, err := eventlog.Open(t.Context(), conn, cache.Logger)
	if err != nil {
		t.Fatal(err)
	}
	feed, err := log.Follow(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	index := log.OpenIndex(t.Context(), feed, eventlog.IndexConfig{Dir: t.TempDir()})
	t.Cleanup(index.Close)
	env := &LogEnv{Conn: conn, Log: log, Feed: feed, Index: index, Boards: boardcache.New(log, cache)}
	env.Summaries = boardsummary.New(log, feed, env.Boards)
	Background(t, func(ctx context.Context) { feed.Run(ctx, env.Boards, env.Summaries) }, index.Run, env.Boards.Run)
	return env
}

// AwaitIndex waits until the node's board index has every commit that is now in the log.
func (e *LogEnv) AwaitIndex(t testing.TB) {
	t.Helper()
	end, err := e.Log.End(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	Eventually(t, "the board index is up to date", func() bool { return e.Feed.Reading() >= end && e.Index.Behind() == 0 })
}

// Background runs workers until the test ends. The test's cleanup waits for them to return.
func Background(t testing.TB, workers ...func(context.Context)) {
	var running sync.WaitGroup
	for _, work := range workers {
		running.Go(func() { work(t.Context()) })
	}
	t.Cleanup(running.Wait)
}
