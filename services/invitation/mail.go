package invitation

import (
	"context"
	"errors"
	"fmt"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/system/mail"
	"github.com/boardlog/boardlog/services/auth"
)

// letter returns an invitation's e-mail. Users choose the two names, so each is cut short and kept on one line.
func letter(info *boardlogv1.Invitation, inviterName, placeName, link string) mail.Message {
	kind := "workspace"
	if info.GetBoardId() != "" {
		kind = "board"
	}
	subject := fmt.Sprintf(`%.80s invites you to the %s "%.80s"`, mail.OneLine(inviterName), kind, mail.OneLine(placeName))
	return mail.Message{
		To: info.GetEmail(), Subject: subject,
		Text: fmt.Sprintf("%s.\n\nTo accept, open this link by %s. It works for one person, so do not forward it.\n\n%s\n\n"+
			"If you did not expect this invitation, you can ignore it.\n",
			subject, info.GetExpiresAt().AsTime().Format("2 January 2006, 15:04 MST"), link),
	}
}

// send tries once, while the inviter waits, since they can always pass on the link themselves. It returns what went
// wrong in words for them, or "".
func (s *Service) send(ctx context.Context, message mail.Message) (problem string) {
	const patience = 15 * time.Second
	if inviter := auth.UserOf(ctx); !auth.IsOperator(inviter) && s.mails.Allow(inviter.GetId()) != nil {
		return "you have sent too many invitations; wait a minute and invite them again, or send them the link"
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch err := s.config.Mail.Send(ctx, message); {
	case err == nil:
		return ""
	case errors.Is(err, mail.ErrRejected):
		return "the mail server rejected it; check the address"
	default:
		s.config.Logger.WarnContext(ctx, "could not send an invitation", "error", err)
		return "the mail server did not take it; invite them again later, or send them the link"
	}
}
