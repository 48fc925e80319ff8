package notification

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/pipeline"
)

const unsubscribePath = "/v1/unsubscribe"

func (s *Service) unsubscribeURL(userID, token string) string {
	return s.config.URL + unsubscribePath + "?" + url.Values{"user": {userID}, "token": {token}}.Encode()
}

// Mount adds the unsubscribe link, which needs no sign-in. A GET only asks, because mail scanners open every link.
func (s *Service) Mount(p *pipeline.Pipeline) {
	p.Handle("GET "+unsubscribePath, pipeline.Always(pipeline.Endpoint{Kind: pipeline.SignIn, Serve: askToUnsubscribe}))
	p.Handle("POST "+unsubscribePath, pipeline.Always(pipeline.Endpoint{Kind: pipeline.SignIn, Serve: s.unsubscribe}))
}

func askToUnsubscribe(_ context.Context, w http.ResponseWriter, _ *http.Request) error {
	writePage(w, `<form method="post"><p>Stop getting notifications by e-mail? They will still be in your inbox on this server.</p>
<button>Unsubscribe</button></form>`)
	return nil
}

func (s *Service) unsubscribe(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	wrongLink := refusal.New(refusal.NotFound, "this unsubscribe link is incomplete or no longer valid; copy the whole link from the e-mail")
	userID, token := r.URL.Query().Get("user"), r.URL.Query().Get("token")
	if !api.ValidID(userID) || token == "" {
		return wrongLink
	}
	_, err := s.inboxes.Update(ctx, userID, func(inbox *stored.Inbox) error {
		if subtle.ConstantTimeCompare([]byte(token), []byte(inbox.GetUnsubscribeToken())) == 0 {
			return wrongLink
		}
		inbox.Email = boardlogv1.EmailSetting_EMAIL_SETTING_OFF
		return nil
	})
	if err == nil {
		writePage(w, `<p>You will get no more notifications by e-mail.</p>`)
	}
	return err
}

// writePage writes a page whose content is a constant.
func writePage(w http.ResponseWriter, content string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; form-action 'self'; frame-ancestors 'none'")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprintf(w, `<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><title>Unsubscribe</title>
<main><h1>Unsubscribe</h1>
%s
</main></html>
`, content)
}
