package server

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// hop makes one request of a browser's, and follows no redirect.
func hop(t testing.TB, browser *servertest.Client, to string) (*http.Response, string) {
	t.Helper()
	once := *browser.HTTP
	once.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return get(t, &servertest.Client{HTTP: &once}, to)
}

func redirected(t testing.TB, browser *servertest.Client, from string) string {
	t.Helper()
	response, body := hop(t, browser, from)
	if response.StatusCode != http.StatusSeeOther {
		t.Fatalf("%s: %s %s", from, response.Status, body)
	}
	return response.Header.Get("Location")
}

// atCallback takes a browser to the issuer, and returns where it is sent back to.
func atCallback(t testing.TB, browser *servertest.Client, next string) string {
	t.Helper()
	return redirected(t, browser, redirected(t, browser, browser.URL+"/v1/login?next="+url.QueryEscape(next)))
}

func turnedAway(t testing.TB, browser *servertest.Client, at string, status int, words string) {
	t.Helper()
	response, body := hop(t, browser, at)
	if response.StatusCode != status || !strings.Contains(body, words) ||
		!strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		t.Fatalf("%s: %s %s, want %d with %q", at, response.Status, body, status, words)
	}
	if user, err := whoIs(t, browser); err == nil {
		t.Fatalf("%s signed in %v", at, user)
	}
}

func TestTheCodeFlowCrossesNodes(t *testing.T) {
	t.Parallel()
	provider, front := startIssuer(t), servertest.StartFront(t)
	a, b, _ := twoNodes(t, provider.trusted(), servertest.With(func(c *services.Config) { c.PublicURL, c.BasePath = front.URL, "/boards" }))
	front.Add(a, b)
	newBrowser := func() *servertest.Client { return front.Browser(t, "/boards") }

	t.Run("and signs in", func(t *testing.T) {
		browser := newBrowser()
		if _, body := get(t, browser, "/v1/session"); body != `{"oidc":true}`+"\n" {
			t.Fatal(body)
		}
		callback := atCallback(t, browser, "/#board=b")
		response, _ := hop(t, browser, callback)
		if next := response.Header.Get("Location"); next != "/boards/#board=b" {
			t.Fatalf("%s to %s", response.Status, next)
		}
		if cookie := response.Cookies()[0]; cookie.Name != "__Secure-boardlog_session" || !cookie.Secure ||
			!cookie.HttpOnly || cookie.Path != "/boards/" {
			t.Fatal(cookie)
		}
		user := servertest.Must(whoIs(t, browser))
		asBearer := servertest.Must(whoIs(t, servertest.Dial(t, a.URL+"/boards", provider.jwt(nil))))
		if user.GetName() != "A person" || user.GetEmail() != "person@example.com" || user.GetId() != asBearer.GetId() {
			t.Fatal(user, asBearer)
		}
		for origin, signedIn := range map[string]bool{front.URL: true, strings.Replace(front.URL, "https", "http", 1): false} {
			if _, body := get(t, browser, "/v1/session", "Origin", origin); strings.Contains(body, user.GetId()) != signedIn {
				t.Errorf("from %s: %s", origin, body)
			}
		}
		send(t, browser, http.MethodDelete, "/v1/session", nil)
		turnedAway(t, browser, callback, 401, "has expired")
	})
	t.Run("in two tabs at once", func(t *testing.T) {
		browser := newBrowser()
		one, two := atCallback(t, browser, "/boards/one"), atCallback(t, browser, "/two?q=1")
		if got := redirected(t, browser, one) + " " + redirected(t, browser, two); got != "/boards/one /boards/two?q=1" {
			t.Fatal(got)
		}
	})
	t.Run("only in the browser that began it", func(t *testing.T) {
		first, second := newBrowser(), newBrowser()
		callback := atCallback(t, first, "")
		turnedAway(t, second, callback, 401, "another browser")
		own := servertest.Must(url.Parse(atCallback(t, second, "")))
		turnedAway(t, second, callback, 401, "another browser")
		// The right state with another's code fails at the issuer, for want of its verifier.
		own.RawQuery = url.Values{
			"state": {own.Query().Get("state")}, "code": {servertest.Must(url.Parse(callback)).Query().Get("code")},
		}.Encode()
		turnedAway(t, second, own.String(), 401, "invalid_grant")
	})
	t.Run("and leads to no other site", func(t *testing.T) {
		for _, next := range []string{
			"https://other.example", "//other.example", `/\other.example`,
			"/\t/other.example", "/%2f/other.example", "/../up", "/%2e%2e/up", "javascript:1",
		} {
			turnedAway(t, newBrowser(), front.URL+"/boards/v1/login?next="+url.QueryEscape(next), 400, "a path on this site")
		}
	})
	t.Run("unless the issuer says no", func(t *testing.T) {
		browser := newBrowser()
		turnedAway(t, browser, atCallback(t, browser, "")+"&error=access_denied", 401, "access_denied")
		for words, wrong := range map[string]claims{"another sign-in": {"nonce": "other"}, "audience": {"aud": "other"}} {
			provider.locked(func() { provider.idClaims = wrong })
			turnedAway(t, browser, atCallback(t, browser, ""), 401, words)
		}
		callback := atCallback(t, browser, "")
		provider.locked(func() { provider.down = true })
		turnedAway(t, browser, callback, 503, "cannot be reached")
	})
}

func TestASignInThatDependsOnUserInfo(t *testing.T) {
	t.Parallel()
	provider := startIssuer(t)
	server := servertest.Start(t, provider.trusted(), servertest.With(func(c *services.Config) {
		c.RequiredClaims, c.OIDC.TrustEmail = []string{"hd=example.com"}, true
	}))
	begin := func(inToken, info claims, infoStatus int) (browser *servertest.Client, callback string) {
		provider.locked(func() { provider.idClaims, provider.info, provider.infoStatus = inToken, info, infoStatus })
		browser = servertest.Browser(t, new(http.Transport), server.URL)
		return browser, atCallback(t, browser, "")
	}
	trusted := claims{"hd": "example.com", "name": "A person", "email": "person@example.com"}
	for _, inToken := range []claims{nil, trusted} {
		browser, callback := begin(inToken, nil, http.StatusBadGateway)
		turnedAway(t, browser, callback, 503, "cannot be reached")
	}
	browser, callback := begin(nil, nil, http.StatusForbidden)
	turnedAway(t, browser, callback, 401, "does not accept your account")

	addressAfter := func(browser *servertest.Client, callback string) string {
		redirected(t, browser, callback)
		return servertest.Must(whoIs(t, browser)).GetEmail()
	}
	equalTo(t, "an unverified address", addressAfter(begin(trusted, claims{"sub": "person", "email_verified": false}, 0)), "")
	equalTo(t, "an issuer that gives no user info", addressAfter(begin(trusted, nil, http.StatusForbidden)), "person@example.com")
}
