package notification

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/mail"
)

const (
	// mailLifetime is how long a notification may wait for an SMTP server before it is left to the inbox alone.
	mailLifetime = 3 * 24 * time.Hour
	// longestMailRetry bounds the wait after a failure, which doubles each time.
	longestMailRetry = 15 * time.Minute
)

// mailer sends each user one message for all their unread notifications that wait for it. The inboxes say what waits.
// The mailer only remembers when to look at them, and finds that out again whenever it starts.
type mailer struct {
	*Service
	results *prometheus.CounterVec

	mu sync.Mutex
	// waiting is nil unless the mailer is running.
	waiting map[string]mailTurn
}

// mailTurn is when to look at an inbox. After a failure, wait is how long that was put off.
type mailTurn struct {
	at   time.Time
	wait time.Duration
}

func newMailer(service *Service) *mailer {
	m := &mailer{Service: service, results: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "boardlog_mail_total", Help: "Attempts to send notifications by e-mail, by result.",
	}, []string{"result"})}
	service.config.Metrics.MustRegister(m.results)
	return m
}

// schedule has an inbox looked at by some time, unless that is zero or the inbox already has a turn.
func (m *mailer) schedule(userID string, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, listed := m.waiting[userID]; !listed && !at.IsZero() && m.waiting != nil {
		m.waiting[userID] = mailTurn{at: at}
	}
}

func (m *mailer) setWaiting(waiting map[string]mailTurn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting = waiting
}

// takeDue removes and returns the turns whose time has come.
func (m *mailer) takeDue(now time.Time) map[string]mailTurn {
	m.mu.Lock()
	defer m.mu.Unlock()
	due := map[string]mailTurn{}
	for userID, turn := range m.waiting {
		if !turn.at.After(now) {
			due[userID] = turn
			delete(m.waiting, userID)
		}
	}
	return due
}

func (m *mailer) putOff(userID string, wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting[userID] = mailTurn{at: time.Now().Add(wait), wait: wait}
}

func (m *mailer) run(ctx context.Context, term *consumer.Term) error {
	m.setWaiting(map[string]mailTurn{})
	defer m.setWaiting(nil)
	userIDs, err := m.inboxes.Keys(ctx, anyID)
	if err != nil {
		return err
	}
	for _, userID := range userIDs {
		m.schedule(userID, time.Now())
	}
	tick := max(min(m.config.MailDelay/4, time.Second), 10*time.Millisecond)
	for sleep(ctx, tick) {
		var failure error
		for userID, turn := range m.takeDue(time.Now()) {
			if term.OutboundPaused() || ctx.Err() != nil {
				m.putOff(userID, tick)
			} else if err := m.mailTo(ctx, userID); err != nil {
				failure = err
				m.results.WithLabelValues("failed").Inc()
				m.putOff(userID, min(2*max(turn.wait, tick), longestMailRetry))
			}
		}
		if failure != nil && ctx.Err() == nil {
			m.config.Logger.WarnContext(ctx, "some e-mail could not be sent, and will be tried again", "error", failure)
		}
	}
	return ctx.Err()
}

// mailTo sends a user's message if it is due, and schedules the next one.
func (m *mailer) mailTo(ctx context.Context, userID string) error {
	found, err := m.inboxes.Get(ctx, userID)
	if err != nil {
		return err
	}
	if next := notice.NextMail(found.Value); !next.IsZero() && !next.After(time.Now()) {
		if err := m.send(ctx, userID, found.Value); err != nil {
			return err
		}
		// A node that is stopping still records what it has sent, so that a restart repeats nothing.
		throughID := found.Value.GetLastId()
		found, err = m.inboxes.Update(context.WithoutCancel(ctx), userID, func(inbox *stored.Inbox) error {
			notice.Mailed(inbox, throughID, time.Now().Add(m.config.MailDelay))
			return nil
		})
		if err != nil {
			return err
		}
	}
	m.schedule(userID, notice.NextMail(found.Value))
	return nil
}

// send mails the entries that wait, as far as the user still wants them and may see them.
func (m *mailer) send(ctx context.Context, userID string, inbox *stored.Inbox) error {
	entries, err := m.visible(ctx, userID, slices.DeleteFunc(slices.Clone(inbox.GetEntries()), func(entry *stored.InboxEntry) bool {
		return entry.GetMailAt() == nil || time.Since(entry.GetMailAt().AsTime()) > mailLifetime || !notice.WantsMail(inbox, entry)
	}))
	if err != nil || len(entries) == 0 {
		return err
	}
	account, err := m.config.Users.Current(ctx, userID)
	if err != nil || !m.canMail(account.GetUser()) {
		return err
	}
	message, err := m.compose(ctx, account.GetUser(), inbox.GetUnsubscribeToken(), entries)
	if err != nil {
		return err
	}
	switch err := m.config.Mail.Send(ctx, message); {
	case errors.Is(err, mail.ErrRejected):
		m.config.Logger.WarnContext(ctx, "an e-mail was rejected, and will not be sent again", "user", userID, "error", err)
		m.results.WithLabelValues("rejected").Inc()
	case err != nil:
		return err
	default:
		m.results.WithLabelValues("sent").Inc()
	}
	return nil
}
