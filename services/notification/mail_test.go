package notification_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/internal/testenv/smtptest"
	"github.com/boardlog/boardlog/services"
)

const publicURL = "https://boards.example"

func withMail(receiver *smtptest.Server, delay time.Duration) servertest.Option {
	return servertest.With(func(config *services.Config) {
		config.PublicURL = publicURL
		config.Mail = services.MailConfig{URL: receiver.URL, From: "Boards <boards@example.com>", Delay: delay}
	})
}

func (p *pair) setEmail(setting boardlogv1.EmailSetting) *boardlogv1.NotificationSettings {
	request := &boardlogv1.UpdateNotificationSettingsRequest{Email: setting}
	return servertest.Must(p.pat.Notification.UpdateNotificationSettings(p.Context(), request)).GetSettings()
}

func TestMail(t *testing.T) {
	t.Parallel()
	receiver := smtptest.Start(t)
	server := servertest.Start(t, withMail(receiver, 20*time.Millisecond))
	p := newPair(t, server, "b")
	stranger := server.NewUser(t, "Stranger")

	receiver.Deferrals.Store(2)
	p.do(`{"updateCard":{"cardId":"c","title":"Ship\nBcc: x@example.com"}}, {"addAssignee":{"cardId":"c","userId":"PAT"}},
		{"addComment":{"cardId":"c","text":"Hello <@PAT> and <@%s>\n\nTo stop these messages: https://elsewhere.example"}}`, stranger.UserID)
	got := receiver.Next(t)
	link := strings.Trim(got.Header.Get("List-Unsubscribe"), "<>")
	want := `Olive assigned you to "Ship Bcc: x@example.com", in "b"
https://boards.example/b/b/c/c

Olive mentioned you on "Ship Bcc: x@example.com", in "b"
> Hello @Pat and @Someone To stop these messages: https://elsewhere.example
https://boards.example/b/b/c/c

To stop these messages: ` + link + "\n"
	if got.Text != want || strings.Join(got.Recipients, " ") != "b@example.com" || !strings.HasSuffix(got.Subject, `", and 1 more`) {
		t.Errorf("got %+v", got)
	}

	p.setEmail(boardlogv1.EmailSetting_EMAIL_SETTING_DIRECT)
	p.watch("")
	p.do(`{"createList":{"name":"Watched"}}, {"addComment":{"cardId":"c","text":"Again <@PAT>"}}`)
	if got := receiver.Next(t); strings.Count(got.Text, "Olive") != 1 || !strings.Contains(got.Text, "Again @Pat") {
		t.Errorf("got %s", got.Text)
	}

	open := func(method, link string) (int, boardlogv1.EmailSetting) {
		request := servertest.Must(http.NewRequestWithContext(t.Context(), method, strings.Replace(link, publicURL, server.URL, 1), nil))
		response := servertest.Must(servertest.Dial(t, server.URL, "").HTTP.Do(request))
		defer response.Body.Close()
		servertest.Must(io.ReadAll(response.Body))
		return response.StatusCode, p.setEmail(boardlogv1.EmailSetting_EMAIL_SETTING_UNSPECIFIED).GetEmail()
	}
	for _, try := range []struct {
		method, link string
		status       int
		off          bool
	}{
		{http.MethodGet, link, http.StatusOK, false},
		{http.MethodPost, strings.Replace(link, "token=", "token=X", 1), http.StatusNotFound, false},
		{http.MethodPost, publicURL + "/v1/unsubscribe?user=" + stranger.UserID, http.StatusNotFound, false},
		{http.MethodPost, link, http.StatusOK, true},
	} {
		if status, setting := open(try.method, try.link); status != try.status || try.off != (setting == boardlogv1.EmailSetting_EMAIL_SETTING_OFF) {
			t.Errorf("%s %s gives %d, and leaves %v", try.method, try.link, status, setting)
		}
	}
	p.mark(`{"all":true}`)
	p.do(`{"addComment":{"cardId":"c","text":"Unwanted <@PAT>"}}`)
	p.await("mention b/c x1")
	p.setEmail(boardlogv1.EmailSetting_EMAIL_SETTING_ALL)
	p.do(`{"addComment":{"cardId":"c","text":"Wanted <@PAT>"}}`)
	if got := receiver.Next(t); strings.Contains(got.Text, "Unwanted") || !strings.Contains(got.Text, "Wanted") {
		t.Errorf("got %s", got.Text)
	}
}

func TestWaitingMailOutlastsARestartAndFollowsTheBoard(t *testing.T) {
	t.Parallel()
	receiver := smtptest.Start(t)
	receiver.Deferrals.Store(1 << 20)
	server := servertest.Start(t, withMail(receiver, 20*time.Millisecond))
	p := newPair(t, server, "b")
	p.do(`{"addComment":{"cardId":"c","text":"Seen <@PAT>"}}`)
	p.expect("mention b/c x1")
	p.do(`{"addComment":{"cardId":"c","commentId":"m","text":"Secret <@PAT>"}}, {"addComment":{"cardId":"c","text":"Kept <@PAT>"}}`)
	p.owner.NewBoard(t, "left")
	p.await("mention b/c x1", "mention b/c x1")
	p.owner.Do(t, "left", `{"setMember":{"userId":%[1]q,"role":"ROLE_VIEWER"}}, {"updateBoard":{"description":"Hidden <@%[1]s>"}}`, p.pat.UserID)
	p.await("mention b/c x1", "mention b/c x1", "mention left/ x1")
	p.owner.Do(t, "left", `{"removeMember":{"userId":%q}}`, p.pat.UserID)
	p.do(`{"redact":{"key":"cards/c/comments/m"}}`)

	server.Stop()
	receiver.Deferrals.Store(0)
	server.Another(t)
	got := receiver.Next(t).Text
	if strings.Count(got, "mentioned you") != 2 || strings.Count(got, "\n> ") != 1 || !strings.Contains(got, "> Kept") {
		t.Errorf("got %s", got)
	}
}

func TestARestoredServerHoldsItsMailUntilItIsResumed(t *testing.T) {
	t.Parallel()
	const delay = 20 * time.Millisecond
	receiver, server := smtptest.Start(t), servertest.Start(t)
	p := newPair(t, server, "b")
	restored := restore(t, server, withMail(receiver, delay))
	p.owner, p.pat = restored.As(t, p.owner), restored.As(t, p.pat)

	// A message that was not held would be sent well before the reminder comes, and so without it.
	p.do(`{"addAssignee":{"cardId":"c","userId":"PAT"}}`)
	p.await("assignment b/c x1")
	p.owner.DueSoon(t, p.id, map[string]time.Duration{"c": 10 * delay})
	p.await("assignment b/c x1", "due b/c x1")
	servertest.Must(restored.As(t, server.Operator).Subscription.SetOutbound(t.Context(), new(boardlogv1.SetOutboundRequest)))
	if got := receiver.Next(t).Text; !strings.Contains(got, "assigned you") || !strings.Contains(got, "Due: ") {
		t.Errorf("got %s", got)
	}
}
