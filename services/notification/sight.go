package notification

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/services/users"
)

// sight says who may see which board. It remembers its answers, so use one for a single call or batch.
type sight struct {
	users     *users.Directory
	summaries boardcache.Source
	known     map[[2]string]bool
}

// recentSight judges by every commit that the feed has seen.
func (s *Service) recentSight() *sight {
	return &sight{users: s.config.Users, summaries: s.config.Summaries.Cached, known: map[[2]string]bool{}}
}

// currentSight judges by every commit that was acknowledged before the call.
func (s *Service) currentSight(ctx context.Context) (*sight, error) {
	end, err := s.config.Log.End(ctx)
	if err != nil {
		return nil, err
	}
	current := s.recentSight()
	current.summaries = s.config.Summaries.AsOf(ctx, end)
	return current, nil
}

// sees reports whether a user exists, is enabled, and may see a board.
func (v *sight) sees(ctx context.Context, userID, boardID string) (bool, error) {
	if sees, known := v.known[[2]string{userID, boardID}]; known {
		return sees, nil
	}
	account, err := v.users.Recent(ctx, userID)
	if err != nil {
		return false, err
	}
	sees := false
	if user := account.GetUser(); user != nil && !user.GetDisabled() {
		_, err := access.Authorize(ctx, v.summaries, user, boardID, boardlogv1.Role_ROLE_VIEWER)
		if err != nil && refusal.ReasonOf(err) != refusal.BoardNotFound {
			return false, err
		}
		sees = err == nil
	}
	v.known[[2]string{userID, boardID}] = sees
	return sees, nil
}

// keeps is like sees, for something that the user already has. It is true for a board that cannot be read, so that
// one such board neither fails the whole call nor passes for "nothing there".
func (v *sight) keeps(ctx context.Context, userID, boardID string) (bool, error) {
	sees, err := v.sees(ctx, userID, boardID)
	if isUnreadable(err) {
		v.known[[2]string{userID, boardID}] = true
		return true, nil
	}
	return sees, err
}

func isUnreadable(err error) bool {
	reason := refusal.ReasonOf(err)
	return reason == refusal.Quarantined || reason == refusal.UpgradeNeeded
}
