package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func openSocket(t testing.TB, user *servertest.Client) socket {
	return servertest.Must(dialSocket(patient(t), user, "boardlog.v1.json", nil))
}

// ask sends a request's fields, and returns its answer and the frames that came before.
func (s socket) ask(t testing.TB, fields string, args ...any) (answer *boardlogv1.SocketResponse, frames []*boardlogv1.WatchResponse) {
	t.Helper()
	if err := s.send(servertest.Parse[boardlogv1.SocketRequest](`{"id":"asked",`+fields+`}`, args...)); err != nil {
		t.Fatal(err)
	}
	for {
		answer = servertest.Must(s.receive())
		if answer.GetWatch() == nil {
			return answer, frames
		}
		frames = append(frames, answer.GetWatch())
	}
}

func (s socket) do(t testing.TB, fields string, args ...any) {
	t.Helper()
	if answer, _ := s.ask(t, fields, args...); answer.GetDone() == nil || answer.GetId() != "asked" {
		t.Fatalf("%s: %v", fields, answer)
	}
}

func (s socket) refuses(t testing.TB, reason boardlogv1.Reason, fields string, args ...any) {
	t.Helper()
	if answer, _ := s.ask(t, fields, args...); answer.GetRefused().GetRefusal().GetReason() != reason || answer.GetId() != "asked" {
		t.Fatalf("%s: %v, want %v", fields, answer, reason)
	}
}

func TestOneSocketSubscribesSubmitsAndUnsubscribes(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).NewUser(t, "user")
	one, two := user.NewBoard(t, "one"), user.NewBoard(t, "two")
	open := openSocket(t, user)
	open.do(t, `"subscribe":{"boards":[{"boardId":"missing"}]}`)
	if frame := servertest.Must(open.nextFrame()); frame.GetClosed().GetReason() != refusal.BoardNotFound {
		t.Fatalf("a missing board gave %v", frame)
	}
	open.refuses(t, refusal.CursorMalformed, `"subscribe":{"boards":[{"boardId":"one"},{"boardId":"two","after":"x"}]}`)
	open.do(t, `"subscribe":{"boards":[{"boardId":"one","after":%q},{"boardId":"two","after":%q}]}`, one.GetCursor(), two.GetCursor())
	open.refuses(t, refusal.Invalid, `"subscribe":{"boards":[{"boardId":"one"}]}`)
	open.refuses(t, refusal.NotFound, `"submit":{"boardId":"one","commands":[{"deleteCard":{"cardId":"none"}}]}`)
	open.do(t, `"unsubscribe":{"boardIds":["one","never"]}`)

	user.Do(t, "one", addCard)
	answer, frames := open.ask(t, `"submit":{"boardId":"two","commands":[`+addCard+`]}`)
	for len(frames) == 0 || len(frames[len(frames)-1].GetEvents()) == 0 {
		frames = append(frames, servertest.Must(open.nextFrame()))
	}
	for _, frame := range frames {
		if frame.GetBoardId() != "two" {
			t.Fatalf("after unsubscribing came %v", frame)
		}
	}
	sameEvents(t, frames[len(frames)-1].GetEvents(), answer.GetSubmitted().GetEvents())
}

func TestASocketSurvivesBadMessagesButNotHugeOnes(t *testing.T) {
	t.Parallel()
	open := openSocket(t, servertest.Start(t).Operator)
	for message, wantID := range map[string]string{
		`not JSON`: "", `{"id":"a"}`: "a", `{"submit":{"boardId":"b","comands":[]},"id":"b"}`: "b",
		`{"id":"c","subscribe":{"boards":[{"boardId":"a.>"}]}}`: "c",
	} {
		if err := open.conn.Write(open.ctx, websocket.MessageText, []byte(message)); err != nil {
			t.Fatal(err)
		}
		if answer := servertest.Must(open.receive()); answer.GetRefused().GetCode() != "invalid_argument" || answer.GetId() != wantID {
			t.Errorf("%s: %v", message, answer)
		}
	}
	open.do(t, `"ping":{}`)
	_ = open.conn.Write(open.ctx, websocket.MessageText, []byte(strings.Repeat(" ", 4<<20+1)))
	if _, err := open.nextFrame(); reasonOf(err) != refusal.TooLarge {
		t.Fatal(err)
	}
	if _, err := open.receive(); websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
		t.Fatal(err)
	}
}

func TestASocketAuthenticatesByMessageAndSwapsItsToken(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user, browser := server.NewUser(t, "user"), servertest.Dial(t, server.URL, "")
	for _, first := range []string{`"ping":{}`, `"authenticate":{"token":"wrong"}`} {
		if answer, _ := openSocket(t, browser).ask(t, "%s", first); answer.GetClosing().GetCode() != "unauthenticated" {
			t.Errorf("%s first: %v", first, answer)
		}
	}
	if _, err := dialSocket(patient(t), servertest.Dial(t, server.URL, "wrong"), "boardlog.v1.json",
		nil); reasonOf(err) != refusal.Unauthenticated {
		t.Errorf("a wrong header: %v", err)
	}

	open := openSocket(t, browser)
	open.do(t, `"authenticate":{"token":%q}`, user.Token)
	first := servertest.Must(user.User.ListTokens(t.Context(), &boardlogv1.ListTokensRequest{})).GetTokens()[0]
	second := servertest.Must(user.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{}))
	open.refuses(t, refusal.Forbidden, `"authenticate":{"token":%q}`, server.Operator.Token)
	open.do(t, `"authenticate":{"token":%q}`, second.GetToken())
	revoke := func(id string) {
		servertest.Must(server.Operator.User.RevokeToken(t.Context(), &boardlogv1.RevokeTokenRequest{UserId: user.UserID, TokenId: id}))
	}
	revoke(first.GetId())
	open.do(t, `"ping":{}`)
	revoke(second.GetInfo().GetId())
	if _, err := open.nextFrame(); reasonOf(err) != refusal.Unauthenticated {
		t.Fatal(err)
	}
}

func TestOriginsAreChecked(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.AllowedOrigins = []string{"https://*.app.example"} }))
	for origin, allowed := range map[string]bool{
		server.URL: true, "https://a.app.example": true, "http://a.app.example": false, "https://app.example.other": false, "null": false,
	} {
		_, err := dialSocket(patient(t), server.Operator, "boardlog.v1.json", http.Header{"Origin": {origin}})
		if allowed && err != nil || !allowed && reasonOf(err) != refusal.Forbidden {
			t.Errorf("a socket from %s: %v", origin, err)
		}
		preflight, _ := send(t, server.Operator, http.MethodOptions, "/boardlog.v1.BoardService/Submit", nil,
			"Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,content-type")
		if got := preflight.Header.Get("Access-Control-Allow-Origin") == origin; got != allowed && origin != server.URL {
			t.Errorf("a preflight from %s was allowed: %v", origin, got)
		}
	}
}
