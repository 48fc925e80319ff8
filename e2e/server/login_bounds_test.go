package server

import (
	"net/http"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// letIn signs a browser in with a link from the operator.
func letIn(t testing.TB, server *servertest.Server, userID string) *servertest.Client {
	t.Helper()
	link := servertest.Must(server.Operator.User.CreateLoginLink(t.Context(), &boardlogv1.CreateLoginLinkRequest{UserId: userID}))
	browser := newBrowser(t, server)
	if status, _ := redeem(t, browser, link.GetCode()); status != http.StatusOK {
		t.Fatal(status)
	}
	return browser
}

func TestALoginCannotExtendItself(t *testing.T) {
	t.Parallel()
	provider := startIssuer(t)
	server := servertest.Start(t, provider.trusted(), servertest.With(func(c *services.Config) { c.SessionLifetime = time.Hour }))
	user := server.NewUser(t, "user")
	operatorSession := signedIn(t, server, server.Operator)

	for name, login := range map[string]*servertest.Client{
		"session":            letIn(t, server, user.UserID),
		"operator's session": operatorSession,
		"jwt":                servertest.Dial(t, server.URL, provider.jwt(nil)),
	} {
		t.Run(name, func(t *testing.T) {
			lasting := func(lifetime *durationpb.Duration) (time.Duration, error) {
				made, err := login.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{ExpiresIn: lifetime})
				return time.Until(made.GetInfo().GetExpiresAt().AsTime()), err
			}
			if left := servertest.Must(lasting(nil)); left < 50*time.Minute || left > time.Hour {
				t.Errorf("with no expiry given, a token lasts %v", left)
			}
			if left := servertest.Must(lasting(durationpb.New(10 * time.Minute))); left <= 0 || left > 10*time.Minute {
				t.Errorf("a token for ten minutes lasts %v", left)
			}
			_, err := lasting(durationpb.New(2 * time.Hour))
			servertest.Refused(t, err, refusal.Forbidden)
			_, err = login.User.CreateLoginLink(t.Context(), &boardlogv1.CreateLoginLinkRequest{
				UserId: servertest.Must(whoIs(t, login)).GetId(),
			})
			servertest.Refused(t, err, refusal.Forbidden)
		})
	}
	t.Run("but an operator's lets others in", func(t *testing.T) {
		made := servertest.Must(operatorSession.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{UserId: user.UserID}))
		link := servertest.Must(operatorSession.User.CreateLoginLink(t.Context(), &boardlogv1.CreateLoginLinkRequest{UserId: user.UserID}))
		if made.GetInfo().GetExpiresAt() != nil || link.GetCode() == "" {
			t.Fatal(made.GetInfo(), link)
		}
	})
}
