// Package services is the boardlog server, as an http.Handler that any Go program can mount.
// Every call of its API is authenticated and validated, and every error is a typed refusal.
package services

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/server/tenancy"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/catalog"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/erasure"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/home"
	"github.com/boardlog/boardlog/services/invitation"
	"github.com/boardlog/boardlog/services/login"
	"github.com/boardlog/boardlog/services/merge"
	"github.com/boardlog/boardlog/services/notification"
	"github.com/boardlog/boardlog/services/pipeline"
	"github.com/boardlog/boardlog/services/presence"
	"github.com/boardlog/boardlog/services/replay"
	"github.com/boardlog/boardlog/services/rules"
	"github.com/boardlog/boardlog/services/streams"
	"github.com/boardlog/boardlog/services/subscriptions"
	"github.com/boardlog/boardlog/services/usage"
	"github.com/boardlog/boardlog/services/users"
)

// Server is one node. Any number of them may share a log and a database.
// Serve it over HTTP/1.1, and over HTTP/2 as well if gRPC clients are to reach it.
type Server struct {
	config   Config
	pipeline *pipeline.Pipeline
	metrics  *prometheus.Registry
	monitor  *telemetry.Monitor

	conn          *natsconn.Conn
	log           *eventlog.Log
	storage       *natsconn.Monitor
	feed          *eventlog.Feed
	indexer       *eventlog.Indexer
	boards        *boardcache.Cache
	summaries     *boardsummary.Cache
	state         *statestore.Store
	consumers     *consumer.Runner
	subscriptions *subscriptions.Service
	replay        *replay.Service
	presence      *presence.Service
	notifications *notification.Service
	accounts      *accounts.Store
	audit         *auditlog.Log
	walls         tenancy.Walls
	users         *users.Directory
	authenticator *auth.Authenticator
	streams       *streams.Registry
	login         login.Routes
	merger        *merge.Merger
	invitations   *invitation.Service
	writer        *command.Writer
	store         store.Store
	runner        *runner.Runner
	usage         *usage.Meter
	blobs         blobstore.Store
	files         *filestore.Store

	ending      atomic.Bool
	panics      recentPanics
	stopWorkers context.CancelFunc
	workers     sync.WaitGroup
	closing     sync.Once
}

// Open starts a Server. It needs NATS to be up, but not MongoDB. Call its Close.
func Open(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config.withDefaults(), metrics: prometheus.NewRegistry()}
	err := s.config.check()
	if err != nil {
		return nil, err
	}
	s.panics.tooMany = make(chan struct{})
	s.monitor = telemetry.NewMonitor(telemetry.Config{
		Logger: s.config.Logger, Metrics: s.metrics, Traces: s.config.Traces, Slow: s.config.SlowRequest,
		Panicked: s.panicked,
	})
	s.config.Logger = s.monitor.Logger()
	if s.conn, err = natsconn.Open(s.config.natsConn()); err != nil {
		return nil, err
	}
	if err := s.openStores(ctx); err != nil {
		s.conn.Close()
		return nil, err
	}
	if !s.conn.Embedded() {
		s.config.Logger.InfoContext(ctx, "no client can check that NATS has `sync_interval: always`; "+
			"without it, a power cut loses acknowledged writes")
	}
	s.start(context.WithoutCancel(ctx))
	s.awaitEmptyProjections(ctx)
	return s, nil
}

// awaitEmptyProjections waits until the projections of a new installation are ready, so that its first query
// succeeds. If the log is not empty, it returns at once, because starting must not take longer as the log grows.
func (s *Server) awaitEmptyProjections(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if end, err := s.log.End(ctx); err == nil && end == 0 && s.config.Role != RoleAPI {
		s.runner.AwaitFirstGenerations(ctx)
	}
}

func (s *Server) openStores(ctx context.Context) (err error) {
	if err := s.openBlobs(ctx); err != nil {
		return err
	}
	if s.log, err = eventlog.Open(ctx, s.conn, s.config.Logger); err != nil {
		return err
	}
	if s.config.ColdReads > 0 {
		s.log.LimitColdReads(s.config.ColdReads)
	}
	if s.feed, err = s.log.Follow(ctx); err != nil {
		return err
	}
	if s.state, err = statestore.Open(ctx, s.conn); err != nil {
		return err
	}
	if err := s.openUsers(ctx); err != nil {
		return err
	}
	s.storage = s.log.Monitor(ctx)
	if s.config.MongoURI == "" {
		s.store = store.NewMemory()
		return nil
	}
	s.store, err = store.OpenMongoWithLogger(ctx, s.config.MongoURI, s.config.MongoDatabase, s.config.Logger)
	return err
}

func (s *Server) start(ctx context.Context) {
	logger := s.config.Logger
	if s.config.IsolateWorkspaces {
		ctx = access.WithIsolation(ctx)
	}
	s.indexer = s.log.OpenIndex(ctx, s.feed, eventlog.IndexConfig{Dir: s.config.indexDir()})
	s.boards = boardcache.New(s.log, boardcache.Config{
		Bytes: s.config.CacheBytes, WorkBytes: s.config.WorkBytes, Logger: logger,
	})
	s.summaries = boardsummary.New(s.log, s.feed, s.boards)
	s.consumers = consumer.NewRunner(consumer.Config{
		Log: s.log, Feed: s.feed, Summaries: s.summaries, State: s.state, Alone: s.conn.Embedded(), Logger: logger,
		FirstRetry: s.config.FirstRetry,
	})
	s.metrics.MustRegister(s.consumers.Metrics())
	s.subscriptions = s.newSubscriptions()
	s.presence = presence.New(presence.Config{
		Conn: s.conn, Boards: s.boards, Lifetime: s.config.PresenceLifetime, Logger: logger,
	})
	homes := home.New(s.feed, s.boards)
	s.notifications = s.newNotifications(homes)
	s.replay = replay.New(replay.Config{
		Log: s.log, Feed: s.feed, Boards: s.boards, Home: homes, Presence: s.presence, Metrics: s.metrics, Logger: logger,
		RingBytes: s.config.RingBytes, FrameBytes: s.config.FrameBytes, SubscriptionsPerUser: s.config.SubscriptionsPerUser,
		Heartbeat: s.config.Heartbeat, MaxWait: s.config.MaxWait, Summaries: s.summaries,
	})
	s.writer = command.NewWriter(s.log, s.boards, logger)
	s.writer.Alone = s.config.NATS.URL == ""
	s.walls = tenancy.Walls{Catalog: catalog.New(s.log, s.feed, logger), Boards: s.boards}
	if s.config.IsolateWorkspaces {
		s.writer.Isolate(s.walls.Catalog)
	}
	s.files = s.newFileStore()
	s.writer.Files = s.files
	s.startPeople()
	s.consumers.Lead(rules.Name, rules.Engine{
		Log: s.log, Boards: s.boards, State: s.state, Writer: s.writer, Users: s.users, Logger: logger,
	}.Run)
	s.runner = s.newRunner()
	s.usage = s.newUsageMeter()
	s.pipeline = s.newPipeline()

	sweeper := erasure.NewSweeper(s.log, s.feed, erasure.Config{Logger: logger, Files: s.files.Erase})
	workers := map[string]func(context.Context){
		"feed": func(ctx context.Context) {
			s.feed.Run(ctx, s.boards, s.summaries, s.replay, homes, sweeper, s.consumers, s.walls.Catalog, s.invitations,
				s.files, s.subscriptions)
		},
		"index":     s.indexer.Run,
		"replay":    s.replay.Run,
		"home":      homes.Run,
		"inboxes":   s.notifications.Run,
		"presence":  s.presence.Run,
		"snapshots": s.boards.Run,
		"users":     s.users.Run,
		"accounts":  s.users.KeepTidy,
		"heads":     s.log.KeepHighWaterMarks,
		"erasures":  sweeper.Run,
		"consumers": s.consumers.Run,
		"files":     s.files.Run,
		"storage":   s.storage.Run,
	}
	workers["merges"], workers["invitations"] = s.merger.Run, s.invitations.Run
	if s.config.Role != RoleAPI {
		workers["projections"] = s.runner.Run
	}
	if s.config.IsolateWorkspaces {
		workers["catalog"] = s.walls.Catalog.Run
	}
	ctx, s.stopWorkers = context.WithCancel(s.monitor.Background(ctx))
	for name, work := range workers {
		s.workers.Go(func() { fault.Supervise(ctx, logger, name, work) })
	}
}

// ServeHTTP serves the API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.pipeline.ServeHTTP(w, r) }

// OperatorToken returns a token of the first operator: previous if that still is one, or else a
// new one. It revokes nothing.
func (s *Server) OperatorToken(ctx context.Context, previous string) (string, error) {
	return s.authenticator.OperatorToken(ctx, previous)
}
