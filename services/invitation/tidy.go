package invitation

import (
	"context"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// Forget removes the invitations to an address of a user who is being erased. The address of a managed user was set
// by one tenant, so it removes only the invitation to that workspace.
func (s *Service) Forget(ctx context.Context, user *boardlogv1.User, email string) error {
	if user.GetWorkspaceId() != "" {
		return s.table.Delete(ctx, keyOf(eventlog.Workspace(user.GetWorkspaceId()), email))
	}
	return s.table.Delete(ctx, "*.*."+addressHash(email))
}

// Observe implements eventlog.Observer.
func (s *Service) Observe(commit *eventlog.Commit) {
	if commit.Purged {
		s.Reset()
	}
}

// Reset implements eventlog.Observer.
func (s *Service) Reset() {
	select {
	case s.purged <- struct{}{}:
	default:
	}
}

// Run removes the invitations that must not be kept. It does so at start, after each purge and every hour, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	const interval, retryAfter = time.Hour, time.Minute
	for ctx.Err() == nil {
		wait := interval
		if err := s.tidy(ctx); err != nil {
			s.config.Logger.DebugContext(ctx, "could not remove old invitations, and will try again", "error", err)
			wait = retryAfter
		}
		select {
		case <-time.After(wait):
		case <-s.purged:
		case <-ctx.Done():
		}
	}
}

// tidy goes on after an error about one invitation, and returns the last such error.
func (s *Service) tidy(ctx context.Context) (failed error) {
	for found, err := range s.table.All(ctx, ">") {
		if err != nil {
			return err
		}
		obsolete, err := s.isObsolete(ctx, found.Value)
		if obsolete {
			err = s.table.DeleteAt(ctx, found.Key, found.Revision)
		}
		if err != nil {
			failed = err
		}
	}
	return failed
}

// isObsolete reports whether an invitation has expired, leads to something purged, or was accepted by someone erased.
func (s *Service) isObsolete(ctx context.Context, invitation *stored.Invitation) (bool, error) {
	if hasExpired(invitation) {
		return true, nil
	}
	if userID := invitation.GetAcceptedBy(); userID != "" {
		if erased, err := s.config.Users.IsErased(ctx, userID); erased || err != nil {
			return erased, err
		}
	}
	head, err := s.config.Log.Head(ctx, placeOf(invitation.GetInfo()))
	return head != nil && head.Purged, err
}
