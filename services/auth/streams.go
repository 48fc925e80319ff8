package auth

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// Stream is an open stream and what allows it.
type Stream struct {
	directory *Directory
	end       context.CancelCauseFunc

	// The directory's mutex guards these.
	grant grant
	// expiry is nil if the grant has none.
	expiry *time.Timer
}

// Hold is Authenticate for a stream, which it then runs. The stream's context ends once the
// token expires or is revoked, its user is disabled or changes role, or the server ends its
// streams; Hold then returns that reason.
func (d *Directory) Hold(ctx context.Context, presented Credential, run func(context.Context, *Stream) error) error {
	held, stream, err := d.Open(ctx, ctx, presented)
	if err != nil {
		return err
	}
	defer stream.Close()
	if presented.ticket != nil {
		defer d.keepTicket(held, presented.ticket)()
	}
	if err = run(held, stream); err != nil && held.Err() != nil {
		return context.Cause(held)
	}
	return err
}

// Open is Hold for a stream that may outlive ctx: its context comes from base. Call its Close.
func (d *Directory) Open(ctx, base context.Context, presented Credential) (context.Context, *Stream, error) {
	granted, err := d.verify(ctx, presented)
	if err != nil {
		return nil, nil, err
	}
	telemetry.TraceOf(base).SetStream()
	held, end := context.WithCancelCause(withCaller(base, granted))
	stream := &Stream{directory: d, end: end, grant: granted}
	if err = d.CountRequest(held); err == nil {
		err = d.admit(stream)
	}
	if err != nil {
		end(nil)
		return nil, nil, err
	}
	return held, stream, nil
}

// End ends the stream's context, unless it has ended for another cause.
func (s *Stream) End(cause error) { s.end(cause) }

// Swap has the stream rest on another token of the same user, with the same scope.
func (s *Stream) Swap(ctx context.Context, presented Credential) error {
	granted, err := s.directory.verify(ctx, presented)
	if err != nil {
		return err
	}
	s.directory.mu.Lock()
	defer s.directory.mu.Unlock()
	if granted.credential.userID != s.grant.credential.userID {
		return refusal.New(refusal.Forbidden, "that token is another user's; open a new connection for them")
	}
	if !proto.Equal(granted.token.GetScope(), s.grant.token.GetScope()) {
		return refusal.New(refusal.Forbidden, "that token has another scope; open a new connection for it")
	}
	// The stream may know of a change that came after the token's check.
	if granted.account.revision < s.grant.account.revision {
		if _, err := granted.credential.check(s.grant.account); err != nil {
			return err
		}
	}
	s.grant.credential, s.grant.token = granted.credential, granted.token
	s.judge(granted.account)
	s.judgeByCache()
	s.endAt(s.grant.expiry())
	return nil
}

// endAt replaces the time at which the stream ends. Zero is never.
func (s *Stream) endAt(expiry time.Time) {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	if !expiry.IsZero() {
		s.expiry = time.AfterFunc(time.Until(expiry), func() { s.end(expired()) })
	}
}

// EndStreams refuses new streams for the reason given, and ends the open ones one by one, so that
// they don't all reconnect at once. It takes as long as spread at most, and no longer than ctx.
func (d *Directory) EndStreams(ctx context.Context, reason error, spread time.Duration) {
	const widestGap = 10 * time.Millisecond
	d.mu.Lock()
	d.ending = reason
	var open []*Stream
	for _, streams := range d.streams {
		open = slices.AppendSeq(open, maps.Keys(streams))
	}
	d.mu.Unlock()
	start, gap := time.Now(), min(spread/time.Duration(max(len(open), 1)), widestGap)
	for i, stream := range open {
		select {
		case <-time.After(time.Until(start.Add(time.Duration(i) * gap))):
		case <-ctx.Done():
		}
		stream.end(reason)
	}
}

// AwaitStreams returns once the streams that EndStreams ended are over.
func (d *Directory) AwaitStreams() { d.held.Wait() }

func (d *Directory) admit(stream *Stream) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ending != nil {
		return d.ending
	}
	userID := stream.grant.credential.userID
	if !IsOperator(stream.grant.account.GetUser()) {
		limit := limits.Limit{Name: "connections of a user", Max: d.config.StreamsPerUser, Reason: refusal.Busy}
		if err := limit.Check(len(d.streams[userID]) + 1); err != nil {
			return err
		}
	}
	if d.streams[userID] == nil {
		d.streams[userID] = map[*Stream]struct{}{}
	}
	d.streams[userID][stream] = struct{}{}
	d.held.Add(1)
	stream.judgeByCache()
	stream.endAt(stream.grant.expiry())
	return nil
}

// Close says that the stream is over.
func (s *Stream) Close() {
	s.end(nil)
	d := s.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	userID := s.grant.credential.userID
	if delete(d.streams[userID], s); len(d.streams[userID]) == 0 {
		delete(d.streams, userID)
	}
	s.endAt(time.Time{})
	d.held.Done()
}

// judgeByCache catches a change that came between a credential's check and the lock.
func (s *Stream) judgeByCache() {
	if latest, ok := s.directory.cache.Peek(s.grant.credential.userID); ok {
		s.judge(latest)
	}
}

func (s *Stream) judge(now account) {
	if now.revision <= s.grant.account.revision {
		return
	}
	if _, err := s.grant.credential.check(now); err != nil {
		s.end(err)
	} else if now.GetUser().GetRole() != s.grant.account.GetUser().GetRole() {
		s.end(refusal.New(refusal.Unavailable, "your server role has changed; open the stream again"))
	}
	s.grant.account = now
}
