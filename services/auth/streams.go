package auth

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/refusal"
)

// heldStream is an open stream and what allowed it.
type heldStream struct {
	credential credential
	allowedBy  account
	end        context.CancelCauseFunc
}

func (s *heldStream) judge(now account) {
	if now.revision <= s.allowedBy.revision {
		return
	}
	if err := s.credential.check(now); err != nil {
		s.end(err)
	} else if now.GetUser().GetRole() != s.allowedBy.GetUser().GetRole() {
		s.end(refusal.New(refusal.Unavailable, "your server role has changed; open the stream again"))
	}
}

// Hold is Authenticate for a stream. The context that it returns ends, with a refusal as its
// cause, once the token is revoked or its user is disabled or changes role. Call release after.
func (d *Directory) Hold(ctx context.Context, token string) (held context.Context, user *boardlogv1.User, release func(), err error) {
	presented, err := parseToken(token)
	if err != nil {
		return nil, nil, nil, err
	}
	found, err := d.verify(ctx, presented)
	if err != nil {
		return nil, nil, nil, err
	}
	held, end := context.WithCancelCause(ctx)
	stream, userID := &heldStream{credential: presented, allowedBy: found, end: end}, presented.userID

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.streams[userID] == nil {
		d.streams[userID] = map[*heldStream]struct{}{}
	}
	d.streams[userID][stream] = struct{}{}
	// A change may have come between the check and the lock.
	if latest, ok := d.cache.Peek(userID); ok {
		stream.judge(latest)
	}
	return held, found.GetUser(), func() {
		end(nil)
		d.mu.Lock()
		defer d.mu.Unlock()
		if delete(d.streams[userID], stream); len(d.streams[userID]) == 0 {
			delete(d.streams, userID)
		}
	}, nil
}

// Run follows changes to users, wherever they are made, until ctx ends.
func (d *Directory) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := d.watch(ctx); err != nil && ctx.Err() == nil {
			d.logger.Debug("the watch on users broke off, and will resume", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// watch follows the bucket until the connection to NATS is made anew, which may have cost it
// its consumer.
func (d *Directory) watch(ctx context.Context) error {
	client := d.conn.JetStream.Conn()
	reconnects := client.Stats().Reconnects
	watching, stop := context.WithCancel(ctx)
	watcher, err := d.bucket.WatchAll(watching, jetstream.UpdatesOnly())
	if err != nil {
		stop()
		return err
	}
	defer func() {
		stop()
		for range watcher.Updates() { //nolint:revive // The watcher ends only once it is drained.
		}
	}()
	if err := d.rereadHeld(ctx); err != nil {
		return err
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case entry, open := <-watcher.Updates():
			if !open {
				return nil
			}
			if _, err := d.learn(entry.Key(), entry.Value(), entry.Revision()); err != nil {
				d.logger.Error("a user's entry is damaged", "user", entry.Key(), "error", err)
			}
		case <-ticker.C:
			if client.Stats().Reconnects != reconnects {
				return nil
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// rereadHeld catches the changes that came while nothing watched.
func (d *Directory) rereadHeld(ctx context.Context) error {
	d.mu.Lock()
	userIDs := make([]string, 0, len(d.streams))
	for userID := range d.streams {
		userIDs = append(userIDs, userID)
	}
	d.cache.Purge()
	d.mu.Unlock()
	for _, userID := range userIDs {
		if _, err := d.current(ctx, userID); err != nil {
			return err
		}
	}
	return nil
}
