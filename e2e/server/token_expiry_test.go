package server

import (
	"fmt"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// followOnEachTransport follows a board from its start, and also by ticket.
func followOnEachTransport(t testing.TB, user *servertest.Client, boardID string) map[string]*follower {
	t.Helper()
	followers := map[string]*follower{}
	for _, over := range transports {
		followers[over.name] = over.follow(t, user, boardID, "0")
	}
	ticket := servertest.Must(user.User.CreateTicket(t.Context(), &boardlogv1.CreateTicketRequest{BoardId: boardID})).GetTicket()
	followers["ticket"] = &follower{
		t: t, next: openSSEAt(patient(t), servertest.Dial(t, user.URL, ""), eventsPath(boardID, "0")+"&ticket="+ticket,
			""),
	}
	for _, each := range followers {
		each.must()
	}
	return followers
}

// allEndUnauthenticated waits on the streams first, so that the polls need not spin meanwhile.
func allEndUnauthenticated(t testing.TB, followers map[string]*follower) {
	t.Helper()
	names := []string{"ticket"}
	for _, over := range transports {
		names = append(names, over.name)
	}
	for _, name := range names {
		if reason := followers[name].ending(); reason != refusal.Unauthenticated {
			t.Errorf("%s ended with %v", name, reason)
		}
	}
}

func testAStreamEndsWhenItsCredentialExpires(t *testing.T) {
	const lifetime = 8 * time.Second // Long enough to open the streams on a busy machine.
	provider := startIssuer(t)
	server := servertest.Start(t, provider.trusted(), servertest.With(func(c *services.Config) { c.SessionLifetime = lifetime }))
	user := servertest.Dial(t, server.URL, provider.jwt(nil))
	user.NewBoard(t, "b")

	started := time.Now()
	browser := letIn(t, server, servertest.Must(whoIs(t, user)).GetId())
	browser.HTTP.Jar = copyOfJar(t, browser) // The copy has no expiry, so it is the server that must refuse.
	callers := map[string]*servertest.Client{
		"session": browser,
		"token":   tokenOf(t, user, fmt.Sprintf(`"expiresIn":"%v"`, lifetime)),
		"jwt":     servertest.Dial(t, server.URL, provider.jwt(claims{"exp": time.Now().Add(lifetime).Unix() + 1})),
	}
	renewed := openSocket(t, callers["jwt"])
	renewed.do(t, `"authenticate":{"token":%q}`, user.Token)
	shortened := openSocket(t, user)
	shortened.do(t, `"authenticate":{"token":%q}`, callers["token"].Token)
	followers := map[string]map[string]*follower{}
	for name, caller := range callers {
		followers[name] = followOnEachTransport(t, caller, "b")
	}
	for name, caller := range callers {
		allEndUnauthenticated(t, followers[name])
		if _, err := whoIs(t, caller); reasonOf(err) != refusal.Unauthenticated || time.Since(started) < lifetime {
			t.Errorf("the %s, after %v: %v", name, time.Since(started), err)
		}
	}
	renewed.do(t, `"ping":{}`)
	if _, err := shortened.nextFrame(); reasonOf(err) != refusal.Unauthenticated {
		t.Errorf("a socket that swapped to the expiring token: %v", err)
	}
	if left := servertest.Must(user.User.ListTokens(t.Context(), &boardlogv1.ListTokensRequest{})).GetTokens(); len(left) > 0 {
		t.Errorf("expired tokens are listed: %v", left)
	}
}
