// Package merge joins two accounts of one person. The log is never rewritten: a merge records an alias in the
// directory, and makes ordinary events for the memberships and assignments that there are now. It needs only
// JetStream. If a merge is interrupted, a node finishes it.
package merge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/users"
)

// These bound the lists in an answer.
const maxListed, maxDuplicates = 100, 1000

// Config is what a Merger needs.
type Config struct {
	Users  *users.Directory
	Log    *eventlog.Log
	Boards *boardcache.Cache
	Writer *command.Writer
	Audit  *auditlog.Log
	// MoveInbox gives one user's notifications and watches to another. It must be safe to repeat.
	MoveInbox func(ctx context.Context, fromID, intoID string) error
	Logger    *slog.Logger
}

// Merger implements the calls of UserService that find and join duplicates.
type Merger struct {
	config Config
	// interrupted gets a signal when a call has left a merge unfinished.
	interrupted chan struct{}
}

// New returns a Merger. Call its Run.
func New(config Config) *Merger { return &Merger{config: config, interrupted: make(chan struct{}, 1)} }

// ListDuplicateUsers implements UserService.
func (m *Merger) ListDuplicateUsers(
	ctx context.Context, _ *boardlogv1.ListDuplicateUsersRequest,
) (*boardlogv1.ListDuplicateUsersResponse, error) {
	if err := auth.RequireAuditor(ctx); err != nil {
		return nil, err
	}
	duplicates, err := m.config.Users.Duplicates(ctx, maxDuplicates)
	return &boardlogv1.ListDuplicateUsersResponse{Duplicates: duplicates}, err
}

// MergeUsers implements UserService.
func (m *Merger) MergeUsers(ctx context.Context, request *boardlogv1.MergeUsersRequest) (*boardlogv1.MergeUsersResponse, error) {
	if err := auth.RequireOperator(ctx); err != nil {
		return nil, err
	}
	fromID, intoID, actorID := request.GetFromUserId(), request.GetIntoUserId(), auth.UserOf(ctx).GetId()
	if fromID == actorID {
		return nil, refusal.New(refusal.Invalid, "this would end the account that you are using; merge it as another operator")
	}
	err := m.config.Users.BeginMerge(ctx, fromID, intoID, actorID, func(ctx context.Context) error {
		return m.config.Audit.Record(ctx, &boardlogv1.AuditEntry{
			Action: auditlog.UserMerged, ActorId: actorID, UserId: fromID, OtherUserId: intoID,
		})
	})
	var response *boardlogv1.MergeUsersResponse
	if err == nil {
		response, err = m.finish(ctx, fromID, actorID)
	}
	if reason := refusal.ReasonOf(err); err != nil && reason != refusal.NotFound && reason != refusal.Invalid {
		select {
		case m.interrupted <- struct{}{}:
		default:
		}
	}
	return response, err
}

// finish does all that follows the start of a merge. Several nodes may do so at once.
func (m *Merger) finish(ctx context.Context, fromID, actorID string) (*boardlogv1.MergeUsersResponse, error) {
	into, err := m.config.Users.Absorb(ctx, fromID)
	if err != nil {
		return nil, err
	}
	if !into.GetErased() {
		if err := m.config.MoveInbox(ctx, fromID, into.GetId()); err != nil {
			return nil, err
		}
	}
	keys, err := m.config.Log.Histories(ctx)
	if err != nil {
		return nil, err
	}
	response := &boardlogv1.MergeUsersResponse{User: into}
	// Workspaces come first, because they can give a role on a board.
	for _, workspaces := range []bool{true, false} {
		for _, key := range keys {
			if (key.WorkspaceID() != "") != workspaces {
				continue
			}
			err := m.replace(ctx, key, actorID, fromID, response)
			if isLasting(err) && len(response.GetProblems()) < maxListed {
				refused, _ := errors.AsType[*refusal.Error](err)
				response.Problems = append(response.Problems, fmt.Sprintf("%s: %s", key, refused.Message))
			} else if err != nil && !isLasting(err) {
				return nil, err
			}
		}
	}
	return response, m.config.Users.EndMerge(ctx, fromID)
}

// isLasting reports whether an error is about one board, and would only happen again. It must not stop the merge.
func isLasting(err error) bool {
	reason := refusal.ReasonOf(err)
	return reason != refusal.Unavailable && reason != refusal.Busy && reason != boardlogv1.Reason_REASON_UNSPECIFIED
}

// replace changes one board or workspace, if it names the merged user, and adds the outcome to response.
func (m *Merger) replace(
	ctx context.Context, key eventlog.Key, actorID, fromID string, response *boardlogv1.MergeUsersResponse,
) error {
	view, err := m.config.Boards.Current(ctx, key)
	if err != nil || !board.Involves(view.State, fromID) {
		return err
	}
	position, err := m.config.Writer.ReplaceUser(ctx, key, actorID, fromID, response.GetUser().GetId())
	if err != nil || position == "" {
		return err
	}
	response.Position = position
	if key.WorkspaceID() != "" {
		response.Workspaces++
		return nil
	}
	response.Boards++
	_, err = access.Authorize(ctx, m.config.Boards.Cached, response.GetUser(), key.BoardID(), boardlogv1.Role_ROLE_VIEWER)
	if refusal.ReasonOf(err) != refusal.BoardNotFound {
		return err
	}
	if len(response.GetHiddenBoardIds()) < maxListed {
		response.HiddenBoardIds = append(response.HiddenBoardIds, key.BoardID())
	}
	return nil
}

// Run finishes the merges, and the erasures of merged users, that were interrupted. It looks for them at start, after
// a call on this node has failed, and every hour, until ctx ends.
func (m *Merger) Run(ctx context.Context) {
	const interval, retryAfter = time.Hour, 10 * time.Second
	for ctx.Err() == nil {
		wait := interval
		if err := m.finishAll(ctx); err != nil {
			m.config.Logger.DebugContext(ctx, "could not finish the merges of users, and will try again", "error", err)
			wait = retryAfter
		}
		select {
		case <-time.After(wait):
		case <-m.interrupted:
		case <-ctx.Done():
		}
	}
}

func (m *Merger) finishAll(ctx context.Context) error {
	for account, err := range m.config.Users.Store().Readable(ctx) {
		if err == nil {
			err = m.finishOne(ctx, account)
		}
		// A damaged account must not hold up the others.
		if err != nil && !errors.Is(err, accounts.ErrDamaged) && !isLasting(err) {
			return err
		}
	}
	return nil
}

func (m *Merger) finishOne(ctx context.Context, account *stored.Account) error {
	user := account.GetUser()
	if user.GetMergedInto() == "" || user.GetErased() {
		return nil
	}
	if actorID := account.GetUnfinishedMergeBy(); actorID != "" {
		response, err := m.finish(ctx, user.GetId(), actorID)
		if err == nil {
			m.config.Logger.InfoContext(ctx, "finished a merge of users", "user", user.GetId(), "problems", response.GetProblems())
		}
		return err
	}
	into, err := m.config.Users.ResolveCurrent(ctx, user.GetId())
	if into.GetUser().GetErased() {
		_, err = m.config.Users.Absorb(ctx, user.GetId())
	}
	return err
}
