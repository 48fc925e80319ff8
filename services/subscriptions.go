package services

import "github.com/boardlog/boardlog/services/subscriptions"

// newSubscriptions returns the service, and has the consumers run its subscriptions.
func (s *Server) newSubscriptions() *subscriptions.Service {
	service := subscriptions.New(subscriptions.Config{
		Conn: s.conn, Log: s.log, Boards: s.boards, Summaries: s.summaries, State: s.state, Users: s.users,
		Logger: s.config.Logger, Allowed: s.config.WebhookAllow, MaxWait: s.config.MaxWait, PauseAfter: s.config.WebhookPauseAfter,
	})
	s.consumers.Lead("subscriptions", service.Lead)
	return service
}
