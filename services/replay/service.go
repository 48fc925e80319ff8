// Package replay reads a board's events from the log, and streams what comes next.
//
// A cursor resumes with exactly the events after it, however old it is, or gets a typed refusal.
// Access is checked on the board as it is now, and redacted text is never sent.
package replay

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/history"
	"github.com/boardlog/boardlog/services/home"
	"github.com/boardlog/boardlog/services/presence"
)

// Config is what a Service reads from, and its limits. Zero limits mean the defaults.
type Config struct {
	Log       *eventlog.Log
	Feed      *eventlog.Feed
	Boards    *boardcache.Cache
	Summaries *boardsummary.Cache
	Home      *home.Notifier
	Presence  *presence.Service
	Metrics   prometheus.Registerer
	Logger    *slog.Logger

	// RingBytes is the memory for all rings together.
	RingBytes int
	// FrameBytes caps a page or a frame, unless one request or record alone is larger.
	FrameBytes int
	// SubscriptionsPerUser bounds the boards that a user watches on this node, over all streams.
	SubscriptionsPerUser int
	// Heartbeat is how long a stream may be silent, and MaxWait how long a poll may wait.
	Heartbeat time.Duration
	MaxWait   time.Duration
}

// Service implements the calls of ReplayService that return events, and the routes for SSE and polls.
type Service struct {
	config  Config
	hub     *hub
	history history.Reader
	metrics metrics
}

// New returns a Service. Register its Observe method with the Feed, after the board cache's Observe, and call Run.
func New(config Config) *Service {
	config.RingBytes = cmp.Or(config.RingBytes, defaults.RingBytes)
	config.FrameBytes = cmp.Or(config.FrameBytes, defaults.FrameBytes)
	config.SubscriptionsPerUser = cmp.Or(config.SubscriptionsPerUser, defaults.SubscriptionsPerUser)
	config.Heartbeat = cmp.Or(config.Heartbeat, defaults.Heartbeat)
	config.MaxWait = cmp.Or(config.MaxWait, defaults.MaxWait)
	return &Service{
		config: config, hub: newHub(config.RingBytes, config.SubscriptionsPerUser),
		history: history.Reader{Boards: config.Boards, PageBytes: config.FrameBytes},
		metrics: newMetrics(config.Metrics),
	}
}

// Observe takes a commit from the feed.
func (s *Service) Observe(commit *eventlog.Commit) { s.hub.observe(commit) }

// Reset has every subscriber check its cursor against the log again.
func (s *Service) Reset() { s.hub.reset() }

// Run drops the rings that nobody uses any more, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	sweep := time.NewTicker(ringLinger)
	defer sweep.Stop()
	for {
		select {
		case now := <-sweep.C:
			s.hub.sweep(now)
		case <-ctx.Done():
			return
		}
	}
}

// Replay implements ReplayService.
func (s *Service) Replay(ctx context.Context, request *boardlogv1.ReplayRequest) (*boardlogv1.ReplayResponse, error) {
	after, err := parseCursor("after", request.GetAfter())
	if err != nil {
		return nil, err
	}
	user, boardID := auth.UserOf(ctx), request.GetBoardId()
	now, err := access.Authorize(ctx, s.config.Boards.Current, user, boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	key := eventlog.Board(boardID)
	if since := request.GetSinceTime(); since != nil {
		justBefore := boardcache.Point{Time: timestamppb.New(since.AsTime().Add(-time.Nanosecond))}
		if after.Seq, err = s.config.Boards.SeqAt(ctx, key, now, justBefore); err != nil {
			return nil, err
		}
	}
	logged, cursor, err := s.page(ctx, key, now, after, int(request.GetLimit()))
	if err != nil {
		return nil, err
	}
	events, err := logged.decode()
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ReplayResponse{Events: events, Cursor: cursor.String(), More: cursor.Seq < now.Head.Seq}, nil
}

func parseCursor(field, text string) (api.Cursor, error) {
	cursor, err := api.ParseCursor(text)
	if err != nil {
		return cursor, refusal.New(refusal.CursorMalformed, "%s: %v", field, err)
	}
	return cursor, nil
}
