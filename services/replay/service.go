// Package replay reads boards and their history from the log, and streams what comes next.
//
// A cursor resumes with exactly the events after it, however old it is, or gets a typed refusal.
// Access is judged on the board as it is now, and redacted text never leaves.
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
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/presence"
)

// Config is what a Service reads from, and its limits. Zero limits mean the defaults.
type Config struct {
	Log      *eventlog.Log
	Feed     *eventlog.Feed
	Boards   *boardcache.Cache
	Users    *auth.Directory
	Presence *presence.Service
	Metrics  prometheus.Registerer
	Logger   *slog.Logger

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

// Service implements ReplayService, and the routes of the other transports.
type Service struct {
	config  Config
	hub     *hub
	homes   *homes
	senders starter
	metrics metrics
}

// New returns a Service. Have the Feed call its Observe, after the board cache's, and call its Run.
func New(config Config) *Service {
	config.RingBytes = cmp.Or(config.RingBytes, 64<<20)
	// Even as JSON, that is within the 4 MiB that Connect clients read by default.
	config.FrameBytes = cmp.Or(config.FrameBytes, 1<<20)
	config.SubscriptionsPerUser = cmp.Or(config.SubscriptionsPerUser, 20_000)
	// That is shorter than the idle timeouts that proxies commonly have.
	config.Heartbeat = cmp.Or(config.Heartbeat, 15*time.Second)
	config.MaxWait = cmp.Or(config.MaxWait, time.Minute)
	return &Service{
		config: config, hub: newHub(config.RingBytes, config.SubscriptionsPerUser),
		homes: newHomes(config.Boards), metrics: newMetrics(config.Metrics),
	}
}

// Observe takes a commit from the feed.
func (s *Service) Observe(commit *eventlog.Commit) {
	s.hub.observe(commit)
	s.homes.observe(commit)
}

// Reset has every subscriber check its cursor against the log again.
func (s *Service) Reset() {
	s.hub.reset()
	s.homes.tellAll(api.Cursor{})
}

// Run does the upkeep of rings and home channels, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	sweep := time.NewTicker(ringLinger)
	defer sweep.Stop()
	for {
		select {
		case now := <-sweep.C:
			s.hub.sweep(now)
		case change := <-s.homes.boardChanges:
			s.homes.tellAudience(ctx, change)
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
	now, err := access.Authorize(ctx, s.config.Boards.Current, auth.UserOf(ctx), request.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	key := eventlog.Board(request.GetBoardId())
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

// checkTag refuses a cursor whose tag is not the one that the log has at its seq.
func checkTag(cursor api.Cursor, tag string, now boardcache.View) error {
	if hasTag(cursor, tag) {
		return nil
	}
	err := refusal.New(refusal.CursorDiverged,
		"cursor %s comes from another history, such as another server or the time before a restore; read the board again", cursor)
	err.Detail.Cursor = now.Head.Cursor().String()
	return err
}
