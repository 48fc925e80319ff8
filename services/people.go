package services

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/invitation"
	"github.com/boardlog/boardlog/services/merge"
	"github.com/boardlog/boardlog/services/users"
)

// userService joins the two halves of UserService: accounts, and merges, which also write to boards.
type userService struct {
	auth.Service
	*merge.Merger
}

// startPeople makes the services that change both accounts and boards. It needs the writer and the
// notifications.
func (s *Server) startPeople() {
	c := s.config
	sender, _ := c.mailSender() // Config.check has accepted the settings.
	s.merger = merge.New(merge.Config{
		Users: s.users, Log: s.log, Boards: s.boards, Writer: s.writer, Audit: s.audit, Logger: c.Logger,
		MoveInbox: s.notifications.Merge,
	})
	s.invitations = invitation.New(invitation.Config{
		State: s.state, Users: s.users, Log: s.log, Boards: s.boards, Writer: s.writer, Audit: s.audit,
		Site: s.login.Site, Mail: sender, Logger: c.Logger,
		Isolated: c.IsolateWorkspaces, SignInElsewhere: c.OIDC.Issuer != "" || c.Authenticate != nil,
	})
	s.login.Join = s.invitations.Join
	s.users.SetHooks(users.Hooks{
		Arrived: s.invitations.Welcome, Erasing: s.invitations.Forget, Erased: s.notifications.Erase,
		Linking: func(ctx context.Context, user *boardlogv1.User) error {
			return auth.Record(auth.WithUser(ctx, user), s.audit, auth.About(user, auditlog.UserLinked))
		},
	})
}
