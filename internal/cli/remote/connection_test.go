package remote

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func TestLocate(t *testing.T) {
	saved := Connection{URL: "http://saved", Token: "operator"}
	dir, empty, damaged := t.TempDir(), t.TempDir(), t.TempDir()
	if err := errors.Join(saved.Save(dir), os.WriteFile(ConnectionFile(damaged), []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name  string
		env   Connection
		dir   string
		named bool
		want  Connection
		cause string
	}{
		{name: "the file", dir: dir, want: saved},
		{name: "another token", env: Connection{Token: "mine\r\n"}, dir: dir, want: Connection{URL: "http://saved", Token: "mine"}},
		{name: "another server", env: Connection{URL: "https://other/base/", Token: "mine"}, dir: empty, want: Connection{URL: "https://other/base", Token: "mine"}},
		{name: "a named directory wins", env: Connection{URL: "http://other", Token: "mine"}, dir: dir, named: true, want: saved},
		{name: "both name one server", env: Connection{URL: "http://saved/", Token: "mine"}, dir: dir, named: true, want: Connection{URL: "http://saved", Token: "mine"}},
		{name: "the saved token stays home", env: Connection{URL: "http://other"}, dir: dir, cause: "BOARDLOG_TOKEN is not"},
		{name: "no scheme", env: Connection{URL: "other:8080", Token: "mine"}, cause: "should look like http://"},
		{name: "no file", dir: empty, cause: "no server found"},
		{name: "damaged file", dir: damaged, cause: "is damaged"},
	} {
		got, err := Locate(test.env, test.dir, test.named)
		if test.cause == "" && (err != nil || got != test.want) || test.cause != "" && (err == nil || !strings.Contains(err.Error(), test.cause)) {
			t.Errorf("%s: got %v, %v", test.name, got, err)
		}
	}
}

func TestTokenFollowsNoRedirect(t *testing.T) {
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	client := Dial(Connection{URL: server.URL, Token: "secret"})
	defer client.Close()
	if _, err := client.User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{}); err == nil || reached.Load() {
		t.Errorf("got %v, and the other server was reached: %v", err, reached.Load())
	}
}
