// Package recovery takes back mistakes: it serves bulk undo, rewind and the trash. It reads only the log.
//
// A bulk undo or a rewind is a series of ordinary requests, called steps, so other writes go on between them. It
// stores no progress. Its plan comes from the log, and so a call that is made again finds just the work that is left.
// Package board makes every decision. A dry run makes the same ones, on states that only it holds.
package recovery

import (
	"cmp"
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
)

// Each recovery holds a plan in memory, so few run at once on a node. A user runs one at a time, and so cannot take
// every place. Operators are exempt, because an incident must not wait for other people's previews.
const (
	recoveriesAtOnce = 4
	longestWait      = 30 * time.Second
)

// Config is what a Service needs.
type Config struct {
	Log       *eventlog.Log
	Boards    *boardcache.Cache
	Summaries *boardsummary.Cache
	Commands  command.Service
	// Heartbeat is how often a stream that has nothing to report shows that it is alive.
	Heartbeat time.Duration
}

// Service implements RecoveryService.
type Service struct {
	Config
	running admission.Slots
	byUser  *lru.Cache[string, admission.Slots]
}

// New returns a Service.
func New(config Config) *Service {
	config.Heartbeat = cmp.Or(config.Heartbeat, defaults.Heartbeat)
	byUser, _ := lru.New[string, admission.Slots](16_384) // New fails only if the size is below 1.
	return &Service{Config: config, running: make(admission.Slots, recoveriesAtOnce), byUser: byUser}
}

// inTurn runs a recovery once there is a place for it.
func (s *Service) inTurn(ctx context.Context, work func() error) error {
	user := auth.UserOf(ctx)
	if auth.IsOperator(user) {
		return work()
	}
	own, late := make(admission.Slots, 1), time.After(longestWait)
	if known, ok, _ := s.byUser.PeekOrAdd(user.GetId(), own); ok {
		own = known
	}
	for _, slots := range []admission.Slots{own, s.running} {
		select {
		case slots <- struct{}{}:
			defer slots.Free()
		case <-late:
			return refusal.New(refusal.Busy, "other bulk undos or rewinds are running; try again shortly")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return work()
}

// aboutBoard reports whether an error concerns one board, and would not pass by itself. Work on other boards can go on.
func aboutBoard(err error) bool {
	switch refusal.ReasonOf(err) {
	case refusal.BoardNotFound, refusal.Forbidden, refusal.Quarantined, refusal.UpgradeNeeded:
		return true
	default:
		return false
	}
}
