package notification

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// inboxSubject is where nodes tell each other whose inbox has changed, over core NATS.
const inboxSubject = "boardlog.notifications.inbox"

func (s *Service) client() *nats.Conn { return s.config.Conn.JetStream.Conn() }

// announce has every node tell a user's home channels that the inbox has changed.
func (s *Service) announce(userID string) {
	// It fails only without a connection, and the change is stored in any case.
	_ = s.client().Publish(s.config.Conn.Subject(inboxSubject), []byte(userID))
}

// Run passes the changes of inboxes on to this node's home channels, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	changes, err := s.client().Subscribe(s.config.Conn.Subject(inboxSubject), func(change *nats.Msg) {
		s.config.Home.InboxChanged(string(change.Data))
	})
	if err != nil {
		s.config.Logger.ErrorContext(ctx, "the home channel will not show new notifications on this node", "error", err)
		return
	}
	defer func() { _ = changes.Unsubscribe() }() // It fails only on a connection that is gone.
	for reconnects := s.client().Stats().Reconnects; sleep(ctx, time.Second); {
		if now := s.client().Stats().Reconnects; now != reconnects {
			reconnects = now
			s.config.Home.InboxesChanged() // Announcements may have been missed.
		}
	}
}
