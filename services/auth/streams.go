package auth

import (
	"context"

	"github.com/boardlog/boardlog/internal/limits"
	"github.com/boardlog/boardlog/internal/refusal"
)

// Stream is an open stream and what allows it.
type Stream struct {
	directory *Directory
	end       context.CancelCauseFunc

	// The directory's mutex guards these.
	credential Credential
	allowedBy  account
}

// Hold is Authenticate for a stream, which it then runs. The stream's context ends once the
// token is revoked, its user is disabled or changes role, or the server ends its streams; Hold
// then returns that reason.
func (d *Directory) Hold(ctx context.Context, presented Credential, run func(context.Context, *Stream) error) error {
	found, err := d.verify(ctx, presented)
	if err != nil {
		return err
	}
	held, end := context.WithCancelCause(withCaller(ctx, found.GetUser(), presented))
	defer end(nil)
	stream := &Stream{directory: d, end: end, credential: presented, allowedBy: found}
	if err := d.admit(stream); err != nil {
		return err
	}
	defer d.release(stream, presented.userID)
	if presented.ticket != nil {
		defer d.keepTicket(held, presented.ticket)()
	}
	if err = run(held, stream); err != nil && held.Err() != nil {
		return context.Cause(held)
	}
	return err
}

// Swap has the stream rest on another token of the same user.
func (s *Stream) Swap(ctx context.Context, presented Credential) error {
	found, err := s.directory.verify(ctx, presented)
	if err != nil {
		return err
	}
	s.directory.mu.Lock()
	defer s.directory.mu.Unlock()
	if presented.userID != s.credential.userID {
		return refusal.New(refusal.Forbidden, "that token is another user's; open a new connection for them")
	}
	s.credential = presented
	s.judge(found)
	s.judgeByCache()
	return nil
}

// EndStreams ends every stream, now and later, for the reason given.
func (d *Directory) EndStreams(reason error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ending = reason
	for _, streams := range d.streams {
		for stream := range streams {
			stream.end(reason)
		}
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
	userID := stream.credential.userID
	if !IsOperator(stream.allowedBy.GetUser()) {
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
	return nil
}

func (d *Directory) release(stream *Stream, userID string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.streams[userID], stream); len(d.streams[userID]) == 0 {
		delete(d.streams, userID)
	}
	d.held.Done()
}

// judgeByCache catches a change that came between a credential's check and the lock.
func (s *Stream) judgeByCache() {
	if latest, ok := s.directory.cache.Peek(s.credential.userID); ok {
		s.judge(latest)
	}
}

func (s *Stream) judge(now account) {
	if now.revision <= s.allowedBy.revision {
		return
	}
	if err := s.credential.check(now); err != nil {
		s.end(err)
	} else if now.GetUser().GetRole() != s.allowedBy.GetUser().GetRole() {
		s.end(refusal.New(refusal.Unavailable, "your server role has changed; open the stream again"))
	}
	s.allowedBy = now
}
