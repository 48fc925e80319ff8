//go:build oidc

// Package oidc tests login against the oidc-provider package from npm. check.sh runs it.
package oidc

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/oauth2/clientcredentials"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

const audience = "urn:boardlog:api"

func TestMain(m *testing.M) { testenv.Main(m) }

func startProvider(t *testing.T, redirectURI string) (issuer string) {
	node := exec.Command("node", "provider.js", redirectURI)
	node.Stderr = t.Output()
	input, output := servertest.Must(node.StdinPipe()), servertest.Must(node.StdoutPipe())
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = node.Wait()
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if issuer, found := strings.CutPrefix(lines.Text(), "issuer "); found {
			return issuer
		}
	}
	t.Fatal("the provider did not start; check.sh installs it")
	return ""
}

// startSite starts two nodes behind a proxy that takes them in turn, and their provider.
func startSite(t *testing.T, oidc services.OIDCConfig) (front *servertest.Front, issuer string) {
	front = servertest.StartFront(t)
	oidc.Issuer = startProvider(t, front.URL+"/v1/login/callback")
	node := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()),
		servertest.With(func(c *services.Config) { c.PublicURL, c.OIDC = front.URL, oidc }))
	front.Add(node, node.Another(t))
	return front, oidc.Issuer
}

// page is where a browser has come to, after any redirects.
type page struct {
	url  *url.URL
	text string
}

func load(response *http.Response, err error) page {
	defer servertest.Must(response, err).Body.Close()
	return page{response.Request.URL, string(servertest.Must(io.ReadAll(response.Body)))}
}

// link returns where the first match of a pattern's group leads.
func (p page) link(t *testing.T, pattern string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(p.text)
	if found == nil {
		t.Fatalf("%s has no %s:\n%s", p.url, pattern, p.text)
	}
	return servertest.Must(p.url.Parse(found[1])).String()
}

// signIn fills in the provider's two forms.
func signIn(t *testing.T, browser *servertest.Client, login string) *boardlogv1.User {
	t.Helper()
	at := load(browser.HTTP.Get(browser.URL + "/v1/login?next=/healthz"))
	for _, form := range []url.Values{{"prompt": {"login"}, "login": {login}, "password": {"any"}}, {"prompt": {"consent"}}} {
		at = load(browser.HTTP.PostForm(at.link(t, `<form[^>]* action="([^"]+)"`), form))
	}
	if at.url.String() != browser.URL+"/healthz" {
		t.Fatalf("ended at %s:\n%s", at.url, at.text)
	}
	return caller(t, browser)
}

func caller(t *testing.T, client *servertest.Client) *boardlogv1.User {
	return servertest.Must(client.User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})).GetUser()
}

func TestBrowsersSignIn(t *testing.T) {
	t.Parallel()
	for clientID, secret := range map[string]string{"confidential": "a secret: with & odd % characters", "public": ""} {
		t.Run(clientID, func(t *testing.T) {
			t.Parallel()
			front, _ := startSite(t, services.OIDCConfig{ClientID: clientID, ClientSecret: secret})
			laptop, phone, neighbour, unwilling := front.Browser(t, ""), front.Browser(t, ""), front.Browser(t, ""), front.Browser(t, "")
			user := signIn(t, laptop, "first")
			if user.GetName() != "Name of first" || user.GetEmail() != "first@example.com" {
				t.Fatal(user)
			}
			made := laptop.NewBoard(t, "b")
			signIn(t, phone, "first")
			if _, cursor := phone.Records(t, "b"); cursor != made.GetCursor() {
				t.Fatal(cursor)
			}
			signIn(t, neighbour, "second")
			_, err := neighbour.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: "b"})
			servertest.Refused(t, err, refusal.BoardNotFound)

			form := load(unwilling.HTTP.Get(front.URL + "/v1/login"))
			if cancelled := load(unwilling.HTTP.Get(form.link(t, `href="([^"]+/abort)"`))); !strings.Contains(cancelled.text, `not signed in: the issuer answered "access_denied"`) {
				t.Fatal(cancelled)
			}
		})
	}
}

func TestAProgramCallsWithItsAccessToken(t *testing.T) {
	t.Parallel()
	front, issuer := startSite(t, services.OIDCConfig{Audience: audience})
	botFor := func(resource ...string) *servertest.Client {
		grant := clientcredentials.Config{ClientID: "bot", ClientSecret: "secret", TokenURL: issuer + "/token", EndpointParams: url.Values{"resource": resource}}
		trusting, _ := front.Client().Transport.(*http.Transport)
		return servertest.DialOver(t, trusting.Clone(), front.URL, servertest.Must(grant.Token(t.Context())).AccessToken)
	}
	made := botFor(audience).NewBoard(t, "b")
	if bot := caller(t, botFor(audience)); bot.GetName() != "bot" || bot.GetId() != made.GetEvents()[0].GetActorId() {
		t.Fatal(bot)
	}
	forAnotherAPI, opaque := botFor("urn:other:api"), botFor()
	for _, refused := range []*servertest.Client{forAnotherAPI, opaque} {
		_, err := refused.Try(t, "b", `{"createList":{"name":"No"}}`)
		servertest.Refused(t, err, refusal.Unauthenticated)
	}
}
