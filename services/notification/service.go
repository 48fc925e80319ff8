// Package notification keeps each user's inbox, watches and e-mail setting, and fills the inboxes from the log.
//
// An inbox holds only ids. Access is checked when a notification is made, and again when it is shown or mailed,
// and its text is read from the board at that moment. Events that notify nobody cause no write, and those that
// do share one. An event that is delivered twice notifies once. E-mail is sent at least once.
package notification

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/mail"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/home"
	"github.com/boardlog/boardlog/services/users"
)

// Config is what a Service needs.
type Config struct {
	Conn      *natsconn.Conn
	Log       *eventlog.Log
	State     *statestore.Store
	Boards    *boardcache.Cache
	Summaries *boardsummary.Cache
	Users     *users.Directory
	Home      *home.Notifier
	Metrics   prometheus.Registerer
	Logger    *slog.Logger

	// Mail is nil if the server sends no e-mail. Otherwise URL is the server's public URL, with no slash at the end.
	Mail *mail.Sender
	URL  string
	// MailDelay is how long a notification waits before it is mailed. Zero means the default.
	MailDelay time.Duration
}

// Service implements NotificationService on every node, and makes notifications on the node that runs the consumers.
type Service struct {
	config Config
	// inboxes has a key for each user, and watches one of the form BOARD.USER.
	inboxes statestore.Table[*stored.Inbox]
	watches statestore.Table[*stored.BoardWatches]
	index   watchIndex
	mailer  *mailer
}

// New returns a Service whose background work runs under the consumers' lease. Call its Run too.
func New(config Config, consumers *consumer.Runner) *Service {
	config.MailDelay = cmp.Or(config.MailDelay, defaults.MailDelay)
	s := &Service{
		config:  config,
		inboxes: statestore.NewTable[*stored.Inbox](config.State, statestore.Optional, "inbox"),
		watches: statestore.NewTable[*stored.BoardWatches](config.State, statestore.Optional, "watch"),
	}
	s.index.table = s.watches
	consumers.Lead("notifications", s.notify)
	consumers.Lead("reminders", s.remind)
	consumers.Lead("purged notifications", s.forgetPurged)
	consumers.Lead("erased notifications", s.forgetErased)
	if config.Mail != nil {
		s.mailer = newMailer(s)
		consumers.Lead("mail", s.mailer.run)
	}
	return s
}

// GetNotificationSettings implements NotificationService.
func (s *Service) GetNotificationSettings(
	ctx context.Context, _ *boardlogv1.GetNotificationSettingsRequest,
) (*boardlogv1.GetNotificationSettingsResponse, error) {
	inbox, err := s.inboxes.Get(ctx, auth.UserOf(ctx).GetId())
	if err != nil {
		return nil, err
	}
	return &boardlogv1.GetNotificationSettingsResponse{Settings: s.settings(auth.UserOf(ctx), inbox.Value)}, nil
}

// UpdateNotificationSettings implements NotificationService.
func (s *Service) UpdateNotificationSettings(
	ctx context.Context, request *boardlogv1.UpdateNotificationSettingsRequest,
) (*boardlogv1.UpdateNotificationSettingsResponse, error) {
	inbox, err := s.inboxes.Update(ctx, auth.UserOf(ctx).GetId(), func(inbox *stored.Inbox) error {
		inbox.Email = cmp.Or(request.GetEmail(), inbox.GetEmail())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &boardlogv1.UpdateNotificationSettingsResponse{Settings: s.settings(auth.UserOf(ctx), inbox.Value)}, nil
}

func (s *Service) settings(user *boardlogv1.User, inbox *stored.Inbox) *boardlogv1.NotificationSettings {
	return &boardlogv1.NotificationSettings{Email: notice.EmailSetting(inbox), EmailAvailable: s.canMail(user)}
}

func (s *Service) canMail(user *boardlogv1.User) bool {
	return s.mailer != nil && user.GetEmail() != ""
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
