// Package standalone runs projections in a separate process, which connects directly to the NATS and the MongoDB of
// a boardlog server. Like the built-in projections, they get checkpoints, leases, rebuilds and verification.
package standalone

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

// Config says where the log is, and where the documents go.
type Config struct {
	// NATSURL names one server, or several with commas between.
	NATSURL string
	// NATSCredentials is a .creds file. NATSTLSCA, NATSTLSCert and NATSTLSKey are PEM files.
	NATSCredentials, NATSTLSCA, NATSTLSCert, NATSTLSKey string
	// NATSNamespace and NATSDomain are the server's --nats-namespace and --nats-domain.
	NATSNamespace, NATSDomain string

	MongoURI string
	// MongoDatabase is "boardlog" by default, or "boardlog_NAME" with a namespace, even if MongoURI
	// names a database.
	MongoDatabase string

	// VerifyUsers has Verify check the users' accounts too, which needs access to their buckets.
	VerifyUsers bool

	// IndexDir holds this process's board index, a copy of the log that is sorted by board. If it is empty, the
	// index is kept in a temporary directory, and filled from the log at each start.
	IndexDir string
	// CacheBytes bounds the boards held in memory; 512 MiB by default.
	CacheBytes int
	// Logger is slog's default unless one is given.
	Logger *slog.Logger
}

// Run keeps projections up to date until ctx ends. It fails only if it cannot start.
func Run(ctx context.Context, config Config, projectors ...projections.Projector) error {
	engine, err := Open(ctx, config, projectors...)
	if err != nil {
		return err
	}
	defer engine.Close()
	engine.Run(ctx)
	return nil
}

// Runner is a runner.Runner with connections of its own.
type Runner struct {
	*runner.Runner

	documents store.Store
	database  string
	logID     string
	logger    *slog.Logger
	close     func()
}

// Open connects, for a program that also wants to query, rebuild or verify its projections.
// Nothing is projected until the Runner's Run. Call its Close after that has returned.
func Open(ctx context.Context, config Config, projectors ...projections.Projector) (_ *Runner, err error) {
	if config.NATSURL == "" || config.MongoURI == "" {
		return nil, errors.New("projections in a process of their own need the URL of the server's NATS, and a MongoDB URI")
	}
	if err := runner.Check(projectors...); err != nil {
		return nil, err
	}
	logger := cmp.Or(config.Logger, slog.Default())
	database := cmp.Or(config.MongoDatabase, store.DefaultDatabase(config.NATSNamespace))
	documents, err := store.OpenMongoWithLogger(ctx, config.MongoURI, database, logger)
	if err != nil {
		return nil, err
	}
	conn, err := natsconn.Open(natsconn.Config{
		URL: config.NATSURL, Credentials: config.NATSCredentials, Logger: logger,
		TLSCA: config.NATSTLSCA, TLSCert: config.NATSTLSCert, TLSKey: config.NATSTLSKey,
		Namespace: config.NATSNamespace, Domain: config.NATSDomain,
	})
	if err != nil {
		return nil, errors.Join(err, documents.Close())
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	opened := &Runner{documents: documents, database: database, logger: logger, close: sync.OnceFunc(func() {
		stop()
		workers.Wait()
		_ = documents.Close() // Every write has been acknowledged, or will be made again.
		conn.Close()
	})}
	defer func() {
		if err != nil {
			opened.Close()
		}
	}()

	log, err := eventlog.OpenExisting(ctx, conn, logger)
	if err != nil {
		return nil, err
	}
	opened.logID = log.ID()
	feed, err := log.Follow(ctx)
	if err != nil {
		return nil, err
	}
	// Only a process that loads boards needs the index, and Verify loads none.
	indexer := log.OpenIndex(ctx, feed, eventlog.IndexConfig{Dir: config.IndexDir, Lazy: config.IndexDir == ""})
	workers.Go(func() {
		defer indexer.Close()
		fault.Supervise(background, logger, "index", indexer.Run)
	})
	boards := boardcache.New(log, boardcache.Config{Bytes: config.CacheBytes, Logger: logger})
	workers.Go(func() {
		fault.Supervise(background, logger, "feed", func(ctx context.Context) { feed.Run(ctx, boards) })
	})
	workers.Go(func() { fault.Supervise(background, logger, "snapshots", boards.Run) })
	var audits []runner.Audit
	if config.VerifyUsers {
		audits = append(audits, runner.Audit{Name: "users", Run: func(ctx context.Context, repair bool) ([]string, error) {
			users, err := accounts.Open(ctx, conn, log)
			if err != nil {
				return nil, err
			}
			return users.Audit(ctx, repair)
		}})
	}
	opened.Runner = runner.New(runner.Config{
		Log: log, Feed: feed, Boards: boards, Store: documents, Projectors: projectors, Audits: audits, Logger: logger,
	})
	return opened, nil
}

// Close ends the connections.
func (r *Runner) Close() { r.close() }
