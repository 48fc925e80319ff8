package server

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func newBrowser(t testing.TB, server *servertest.Server) *servertest.Client {
	return servertest.Browser(t, new(http.Transport), server.URL)
}

func loginCode(t testing.TB, user *servertest.Client) string {
	return servertest.Must(user.User.CreateLoginLink(t.Context(), &boardlogv1.CreateLoginLinkRequest{})).GetCode()
}

func redeem(t testing.TB, browser *servertest.Client, code string, headers ...string) (status int, cookies []*http.Cookie) {
	t.Helper()
	response, _ := send(t, browser, http.MethodPost, "/v1/session", strings.NewReader(`{"code":"`+code+`"}`), headers...)
	return response.StatusCode, response.Cookies()
}

func signedIn(t testing.TB, server *servertest.Server, user *servertest.Client) *servertest.Client {
	t.Helper()
	browser := newBrowser(t, server)
	if status, _ := redeem(t, browser, loginCode(t, user)); status != http.StatusOK {
		t.Fatal(status)
	}
	return browser
}

func TestASessionOnTwoNodes(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	user := a.NewUser(t, "user")
	user.NewBoard(t, "b")

	t.Run("starts once from a link", func(t *testing.T) {
		code := loginCode(t, user)
		var statuses [8]int
		var racing sync.WaitGroup
		for i := range statuses {
			racing.Go(func() { statuses[i], _ = redeem(t, newBrowser(t, []*servertest.Server{a, b}[i%2]), code) })
		}
		racing.Wait()
		if slices.Sort(statuses[:]); statuses != [8]int{200, 401, 401, 401, 401, 401, 401, 401} {
			t.Fatal(statuses)
		}
		for code, want := range map[string]int{"": 400, "unknown": 401, strings.Repeat("x", 2000): 400} {
			if status, cookies := redeem(t, newBrowser(t, b), code); status != want || len(cookies) > 0 {
				t.Errorf("%.20q: %d %v", code, status, cookies)
			}
		}
		turnedAway(t, newBrowser(t, b), b.URL+"/v1/login", 404, "ask an operator for a login link")
	})
	t.Run("is hidden from scripts", func(t *testing.T) {
		browser := newBrowser(t, b)
		_, cookies := redeem(t, browser, loginCode(t, user))
		if cookie := cookies[0]; !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.MaxAge != 7*24*3600 {
			t.Fatal(cookie)
		}
		if _, body := get(t, browser, "/v1/session"); !strings.Contains(body, user.UserID) || strings.Contains(body, cookies[0].Value) {
			t.Fatal(body)
		}
		if event := browser.Do(t, "b", addCard).GetEvents()[0]; event.GetActorId() != user.UserID {
			t.Fatal(event)
		}
		// Signing in again leaves the old cookie worthless.
		redeem(t, browser, loginCode(t, user))
		_, err := bearerOf(t, b, cookies[0].Value)
		servertest.Refused(t, err, refusal.Unauthenticated)
	})
	t.Run("is refused for a request that was made for another user", func(t *testing.T) {
		browser := signedIn(t, a, user)
		for expected, want := range map[string]int{user.UserID: http.StatusOK, "usr_other": http.StatusUnauthorized} {
			byHeader, _ := send(t, browser, http.MethodPost, "/boardlog.v1.UserService/GetCaller", strings.NewReader("{}"),
				"Content-Type", "application/json", "Boardlog-Session-User", expected)
			if byHeader.StatusCode != want {
				t.Errorf("for %s: %d", expected, byHeader.StatusCode)
			}
			if _, body := get(t, browser, "/v1/session?sessionUser="+expected); strings.Contains(body, user.UserID) != (want == http.StatusOK) {
				t.Errorf("for %s: %s", expected, body)
			}
		}
	})
	t.Run("ends everywhere at sign-out", func(t *testing.T) {
		leaving, staying := signedIn(t, a, user), signedIn(t, a, user)
		onB := newBrowser(t, b)
		onB.HTTP.Jar = copyOfJar(t, leaving)
		followers := followOnEachTransport(t, onB, "b")
		if response, _ := send(t, leaving, http.MethodDelete, "/v1/session", nil); response.Cookies()[0].MaxAge >= 0 {
			t.Fatal(response.Header)
		}
		allEndUnauthenticated(t, followers)
		if _, body := get(t, onB, "/v1/session"); body != `{"oidc":false}`+"\n" {
			t.Fatal(body)
		}
		servertest.Must(whoIs(t, staying))
	})
	t.Run("is one of twenty at most", func(t *testing.T) {
		busy := a.NewUser(t, "busy")
		oldest, next := signedIn(t, a, busy), signedIn(t, a, busy)
		for range 19 {
			signedIn(t, a, busy)
		}
		_, err := whoIs(t, oldest)
		servertest.Refused(t, err, refusal.Unauthenticated)
		servertest.Must(whoIs(t, next))
		servertest.Must(whoIs(t, busy))
	})
	t.Run("is not for a user disabled since the link was made", func(t *testing.T) {
		code := loginCode(t, user)
		servertest.Must(a.Operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: user.UserID, Disabled: new(true)}))
		if status, cookies := redeem(t, newBrowser(t, b), code); status != 401 || len(cookies) > 0 {
			t.Fatal(status, cookies)
		}
	})
}

// copyOfJar returns a browser's cookies as they are now, as one who had stolen them would have them.
func copyOfJar(t testing.TB, browser *servertest.Client) http.CookieJar {
	site := servertest.Must(http.NewRequest(http.MethodGet, browser.URL, nil)).URL
	jar := servertest.Browser(t, new(http.Transport), browser.URL).HTTP.Jar
	jar.SetCookies(site, browser.HTTP.Jar.Cookies(site))
	return jar
}

func TestNoOtherOriginCanUseASession(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.AllowedOrigins = []string{"https://app.example"} }))
	user := server.NewUser(t, "user")
	start := user.NewBoard(t, "b")
	browser, code := signedIn(t, server, user), loginCode(t, user)
	submit := func(headers ...string) int {
		response, _ := send(t, browser, http.MethodPost, "/boardlog.v1.BoardService/Submit",
			strings.NewReader(`{"boardId":"b","commands":[`+addCard+`]}`), append(headers, "Content-Type", "application/json")...)
		if response.Header.Get("Access-Control-Allow-Credentials") != "" {
			t.Errorf("%v may send cookies", headers)
		}
		return response.StatusCode
	}
	for _, from := range [][]string{
		{"Origin", "https://other.example"},
		{"Origin", "https://app.example"},
		{"Origin", "http://127.0.0.1:1"},
		{"Origin", "null"},
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
	} {
		signIn, _ := redeem(t, browser, code, from...)
		signOut, _ := send(t, browser, http.MethodDelete, "/v1/session", nil, from...)
		_, session := get(t, browser, "/v1/session", from...)
		got := []int{
			signIn, signOut.StatusCode, submit(from...), status(t, browser, eventsPath("b", "0"), from...),
			status(t, browser, eventsPath("b", "0"), append(from, "Accept", "text/event-stream")...),
			status(t, browser, "/v1/cursors?board=b", from...),
			status(t, browser, "/boardlog.v1.UserService/GetCaller?encoding=json&message=%7B%7D", from...),
		}
		if !slices.Equal(got, []int{403, 403, 401, 401, 401, 401, 401}) || strings.Contains(session, user.UserID) {
			t.Errorf("%v: %v %s", from, got, session)
		}
		if open, err := dialSocket(patient(t), browser, "boardlog.v1.json", http.Header{from[0]: {from[1]}}); err != nil {
			if reasonOf(err) != refusal.Forbidden {
				t.Errorf("a socket with %v: %v", from, err)
			}
		} else if answer, _ := open.ask(t, `"ping":{}`); answer.GetClosing().GetCode() != "unauthenticated" {
			t.Errorf("a socket with %v: %v", from, answer)
		}
	}
	sameEvents(t, user.History(t, "b", start.GetCursor()), nil)

	own := []string{"Origin", server.URL, "Sec-Fetch-Site", "same-origin"}
	servertest.Must(dialSocket(patient(t), browser, "boardlog.v1.json", http.Header{"Origin": {server.URL}})).do(t, `"ping":{}`)
	submitted := submit(own...)
	if redeemed, _ := redeem(t, browser, code, own...); submitted != 200 || redeemed != 200 {
		t.Fatalf("from the server's own page: %d and %d", submitted, redeemed)
	}
}
