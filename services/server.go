// Package services is the boardlog server, as an http.Handler that any Go program can mount.
// Every call of its API is authenticated and validated, and every error is a typed refusal.
package services

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/login"
	"github.com/boardlog/boardlog/services/presence"
	"github.com/boardlog/boardlog/services/replay"
)

// Server is one node. Any number of them may share a log and a database.
// Serve it over HTTP/1.1, and over HTTP/2 as well if gRPC clients are to reach it.
type Server struct {
	config  Config
	handler http.Handler
	metrics *prometheus.Registry

	conn     *natsconn.Conn
	log      *eventlog.Log
	feed     *eventlog.Feed
	boards   *boardcache.Cache
	replay   *replay.Service
	presence *presence.Service
	users    *auth.Directory
	login    login.Routes
	writer   *command.Writer
	store    store.Store
	runner   *projections.Runner

	ending      atomic.Bool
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
	if s.conn, err = natsconn.Open(s.config.natsConn()); err != nil {
		return nil, err
	}
	if err := s.openStores(ctx); err != nil {
		s.conn.Close()
		return nil, err
	}
	s.start(context.WithoutCancel(ctx))
	return s, nil
}

func (s *Server) openStores(ctx context.Context) (err error) {
	if s.log, err = eventlog.Open(ctx, s.conn, s.config.Logger); err != nil {
		return err
	}
	if s.config.ColdReads > 0 {
		s.log.LimitColdReads(s.config.ColdReads)
	}
	if s.feed, err = s.log.Follow(ctx); err != nil {
		return err
	}
	if err := s.openUsers(ctx); err != nil {
		return err
	}
	if s.config.MongoURI == "" {
		s.store = store.NewMemory()
		return nil
	}
	s.store, err = store.OpenMongo(ctx, s.config.MongoURI, s.config.MongoDatabase)
	return err
}

func (s *Server) start(ctx context.Context) {
	logger := s.config.Logger
	s.boards = boardcache.New(s.log, boardcache.Config{Bytes: s.config.CacheBytes, Logger: logger})
	s.presence = presence.New(presence.Config{Conn: s.conn, Boards: s.boards, Lifetime: s.config.PresenceLifetime, Logger: logger})
	s.replay = replay.New(replay.Config{
		Log: s.log, Feed: s.feed, Boards: s.boards, Users: s.users, Presence: s.presence, Metrics: s.metrics, Logger: logger,
		RingBytes: s.config.RingBytes, FrameBytes: s.config.FrameBytes, SubscriptionsPerUser: s.config.SubscriptionsPerUser,
		Heartbeat: s.config.Heartbeat, MaxWait: s.config.MaxWait,
	})
	s.writer = command.NewWriter(s.log, s.boards, logger)
	s.runner = s.newRunner()
	s.handler = s.routes()

	ctx, s.stopWorkers = context.WithCancel(ctx)
	s.workers.Go(func() { s.feed.Run(ctx, s.boards, s.replay) })
	s.workers.Go(func() { s.replay.Run(ctx) })
	s.workers.Go(func() { s.presence.Run(ctx) })
	s.workers.Go(func() { s.boards.Run(ctx) })
	s.workers.Go(func() { s.users.Run(ctx) })
	if s.config.Role != RoleAPI {
		s.workers.Go(func() { s.runner.Run(ctx) })
	}
}

// ServeHTTP serves the API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// OperatorToken returns a token of the first operator: previous if that still is one, or else a
// new one. It revokes nothing.
func (s *Server) OperatorToken(ctx context.Context, previous string) (string, error) {
	return s.users.OperatorToken(ctx, previous)
}

// EndStreams fails readiness and tells every stream, now and later, to reconnect. Call it before
// http.Server.Shutdown, which waits for streams but doesn't end them.
func (s *Server) EndStreams() {
	s.ending.Store(true)
	s.users.EndStreams(shuttingDown())
}

func shuttingDown() error {
	return refusal.New(refusal.Unavailable, "this server is shutting down; connect again")
}

// Close finishes the writes that it has accepted, and releases everything.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.EndStreams()
		s.users.AwaitStreams()
		s.writer.Close()
		s.stopWorkers()
		s.workers.Wait()
		s.store.Close()
		s.conn.Close()
	})
}

// ready refuses while this node should get no traffic. MongoDB doesn't count: without it, writes
// and replay go on.
func (s *Server) ready() error {
	if s.ending.Load() {
		return shuttingDown()
	}
	return s.feed.Check()
}
