package services

import (
	"github.com/boardlog/boardlog/services/home"
	"github.com/boardlog/boardlog/services/notification"
)

func (s *Server) newNotifications(homes *home.Notifier) *notification.Service {
	sender, _ := s.config.mailSender() // Open has checked the configuration.
	return notification.New(notification.Config{
		Conn: s.conn, Log: s.log, State: s.state, Boards: s.boards, Summaries: s.summaries, Users: s.users, Home: homes,
		Metrics: s.metrics, Logger: s.config.Logger,
		Mail: sender, MailDelay: s.config.Mail.Delay, URL: s.login.Site.Origin + s.login.Site.BasePath,
	}, s.consumers)
}
