package server

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// hostLogin takes a session from a cookie or from a bearer token, as a program that embeds the server might.
func hostLogin(r *http.Request) (*services.Identity, error) {
	session := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if cookie, err := r.Cookie("host"); err == nil {
		session = cookie.Value
	}
	switch kind, value, _ := strings.Cut(session, ":"); kind {
	case "person":
		return &services.Identity{Subject: value, Name: "Pat"}, nil
	case "user":
		return &services.Identity{UserID: value}, nil
	case "expired":
		return &services.Identity{Subject: value, Expiry: time.Now().Add(-time.Second)}, nil
	case "down":
		return nil, errors.New("the password of the database is wrong")
	}
	return nil, nil
}

func TestAProgramBringsItsOwnLogin(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.Authenticate = hostLogin }))
	whoIs := func(session string) (*boardlogv1.User, error) {
		answer, err := servertest.Dial(t, server.URL, session).User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})
		return answer.GetUser(), err
	}
	pat := servertest.Must(whoIs("person:7"))
	if pat.GetName() != "Pat" || servertest.Must(whoIs("person:8")).GetId() == pat.GetId() ||
		servertest.Must(whoIs("user:"+pat.GetId())).GetId() != pat.GetId() {
		t.Errorf("the first request made %v", pat)
	}
	for _, session := range []string{"", "unknown", "user:usr_nobody", "expired:7"} {
		servertest.Refused(t, errorOf(whoIs(session)), refusal.Unauthenticated)
	}
	_, err := whoIs("down")
	if servertest.Refused(t, err, refusal.Unavailable); strings.Contains(err.Error(), "password") {
		t.Errorf("the caller is told %v", err)
	}

	asPat, browser := servertest.Dial(t, server.URL, "person:7"), servertest.Dial(t, server.URL, "")
	made := asPat.NewBoard(t, "b")
	for _, over := range transports {
		over.follow(t, asPat, "b", "0").upTo(made.GetCursor())
	}
	if own, foreign := status(t, browser, eventsPath("b", "0"), "Cookie", "host=person:7"),
		status(t, browser, eventsPath("b", "0"), "Cookie", "host=person:7", "Sec-Fetch-Site", "cross-site"); own != 200 || foreign != 401 {
		t.Errorf("with the program's cookie, its own page gets %d, and another site's gets %d", own, foreign)
	}
	greeted := servertest.Must(dialSocket(patient(t), browser, "boardlog.v1.json", nil))
	servertest.Must(0, greeted.send(servertest.Parse[boardlogv1.SocketRequest](`{"authenticate":{"token":"person:7"}}`)))
	servertest.Must(0, greeted.send(servertest.Parse[boardlogv1.SocketRequest](`{"subscribe":{"boards":[{"boardId":"b"}]}}`)))
	servertest.Must(greeted.nextFrame())

	servertest.Must(server.Operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: pat.GetId(), Disabled: new(true)}))
	if _, err := greeted.nextFrame(); reasonOf(err) != refusal.Unauthenticated {
		t.Errorf("the disabled user's socket gives %v", err)
	}
	servertest.Refused(t, errorOf(whoIs("person:7")), refusal.Unauthenticated)
}
