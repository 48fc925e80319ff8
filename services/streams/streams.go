// Package streams tracks a node's open streams, sockets and waiting polls. It ends one when its
// credential expires or is revoked, when its user is disabled or changes role, or when the node drains.
package streams

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/users"
)

// Registry is the open streams of one node.
type Registry struct {
	directory *users.Directory
	perUser   limits.Limit
	// open counts the streams that have not been closed.
	open sync.WaitGroup

	mu     sync.Mutex
	byUser map[string]map[*Stream]struct{}
	// ending is the reason why new streams are refused. It is nil until EndAll is called.
	ending error
}

// Stream is one open stream.
type Stream struct {
	registry *Registry
	userID   string
	end      context.CancelCauseFunc

	// The registry's mutex guards the rest.
	grant auth.Grant
	// account is the latest revision that the grant has been checked against.
	account users.Account
	// expiry is nil if the grant never expires.
	expiry *time.Timer
}

// NewRegistry returns a Registry that observes a directory. perUser bounds the streams of each user
// but operators; zero means the default.
func NewRegistry(directory *users.Directory, perUser int) *Registry {
	perUser = cmp.Or(perUser, defaults.ConnectionsPerUser)
	r := &Registry{
		directory: directory, byUser: map[string]map[*Stream]struct{}{},
		perUser: limits.Limit{Name: "connections of a user", Max: perUser, Reason: refusal.Busy},
	}
	directory.AddObserver(r)
	return r
}

// Open registers a stream, or refuses it. The returned context is cancelled when the stream has to end, and
// context.Cause gives the reason. Call the stream's Close when it is done.
func (r *Registry) Open(ctx context.Context, grant auth.Grant) (context.Context, *Stream, error) {
	userID := grant.User().GetId()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending != nil {
		return nil, nil, r.ending
	}
	if err := r.perUser.Check(len(r.byUser[userID]) + 1); err != nil && !auth.IsOperator(grant.User()) {
		return nil, nil, err
	}
	ctx, end := context.WithCancelCause(ctx)
	stream := &Stream{registry: r, userID: userID, end: end, grant: grant, account: grant.Account()}
	if r.byUser[userID] == nil {
		r.byUser[userID] = map[*Stream]struct{}{}
	}
	r.byUser[userID][stream] = struct{}{}
	r.open.Add(1)
	stream.recheckCached()
	stream.endAt(grant.Expiry())
	return ctx, stream, nil
}

// EndAll refuses new streams with the given reason. It ends the open streams one by one, so that their clients do
// not all reconnect at once. This takes at most spread, and it stops pausing when ctx ends.
func (r *Registry) EndAll(ctx context.Context, reason error, spread time.Duration) {
	const widestGap = 10 * time.Millisecond
	r.mu.Lock()
	r.ending = reason
	var open []*Stream
	for _, ofUser := range r.byUser {
		open = slices.AppendSeq(open, maps.Keys(ofUser))
	}
	r.mu.Unlock()
	start, gap := time.Now(), min(spread/time.Duration(max(len(open), 1)), widestGap)
	for i, stream := range open {
		select {
		case <-time.After(time.Until(start.Add(time.Duration(i) * gap))):
		case <-ctx.Done():
		}
		stream.end(reason)
	}
}

// Wait returns once the streams that EndAll ended have been closed.
func (r *Registry) Wait() { r.open.Wait() }

// AccountRead implements users.Observer.
func (r *Registry) AccountRead(userID string, account users.Account) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for stream := range r.byUser[userID] {
		stream.recheck(account)
	}
}

// AccountLost implements users.Observer.
func (r *Registry) AccountLost(userID string, reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for stream := range r.byUser[userID] {
		stream.end(reason)
	}
}

// UserIDs implements users.Observer.
func (r *Registry) UserIDs() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.byUser))
}

// End ends the stream's context, unless it has ended for another cause.
func (s *Stream) End(cause error) { s.end(cause) }

// Swap replaces the stream's credential with another of the same user and scope.
func (s *Stream) Swap(grant auth.Grant) error {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if grant.User().GetId() != s.userID {
		return refusal.New(refusal.Forbidden, "that token is another user's; open a new connection for them")
	}
	if !proto.Equal(grant.Scope(), s.grant.Scope()) {
		return refusal.New(refusal.Forbidden, "that token has another scope; open a new connection for it")
	}
	// The account may have changed since the new credential was verified.
	if grant.Account().Revision < s.account.Revision {
		if err := grant.Recheck(s.account); err != nil {
			return err
		}
	}
	s.grant = grant
	s.recheck(grant.Account())
	s.recheckCached()
	s.endAt(grant.Expiry())
	return nil
}

// Close removes the stream from its registry.
func (s *Stream) Close() {
	s.end(nil)
	r := s.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byUser[s.userID], s)
	if len(r.byUser[s.userID]) == 0 {
		delete(r.byUser, s.userID)
	}
	s.endAt(time.Time{})
	r.open.Done()
}

// The caller of any method below must hold the registry's mutex.

// endAt replaces the time at which the stream ends. Zero is never.
func (s *Stream) endAt(expiry time.Time) {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	if !expiry.IsZero() {
		s.expiry = time.AfterFunc(time.Until(expiry), func() { s.end(auth.Expired()) })
	}
}

// recheckCached finds a change that the directory reported after the credential was verified, but
// before the stream was using it. The directory caches a change before it reports it, so none is missed.
func (s *Stream) recheckCached() {
	latest, _ := s.registry.directory.Cached(s.userID)
	s.recheck(latest)
}

// recheck ends the stream if a later revision of its account no longer allows it.
func (s *Stream) recheck(now users.Account) {
	if now.Revision <= s.account.Revision {
		return
	}
	if err := s.grant.Recheck(now); err != nil {
		s.end(err)
	} else if now.GetUser().GetRole() != s.account.GetUser().GetRole() {
		s.end(refusal.New(refusal.Unavailable, "your server role has changed; open the stream again"))
	} else if len(now.GetUser().GetAliasIds()) != len(s.account.GetUser().GetAliasIds()) {
		s.end(refusal.New(refusal.Unavailable, "another account was merged into yours; open the stream again"))
	}
	s.account = now
}
