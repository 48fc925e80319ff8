package services_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func TestPageIsServedAtItsOwnPathsOnly(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	for _, path := range []string{"/", "/b/sample", "/b/sample/c/start?at=3", "/search", "/operations"} {
		answer, body := get(t, server.Operator, path)
		policy := answer.Header.Get("Content-Security-Policy")
		if !strings.Contains(body, `<base href="/"`) || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s gave %s with the policy %q: %.80q", path, answer.Status, policy, body)
		}
	}
	for _, path := range []string{"/v1/nothing", "/boardlog.v1.BoardService/Nothing", "/assets/", "/assets/gone.js", "/index.html"} {
		if answer, body := get(t, server.Operator, path); answer.StatusCode != http.StatusNotFound || strings.Contains(body, "<html") {
			t.Errorf("%s gave %s: %.80q", path, answer.Status, body)
		}
	}
}

func TestPageIsCheckedEachTimeAndItsAssetsAreCached(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	index, body := get(t, server.Operator, "/")
	again := status(t, server.Operator, "/", "If-None-Match", index.Header.Get("ETag"))
	if caching := index.Header.Get("Cache-Control"); caching != "no-cache" || again != http.StatusNotModified {
		t.Errorf("the page came with %q, and then %d", caching, again)
	}
	assets := regexp.MustCompile(`/assets/[^"]+`).FindAllString(body, -1)
	if len(assets) == 0 {
		t.Fatalf("the page names no asset: %s", body)
	}
	for _, asset := range assets {
		answer, content := get(t, server.Operator, asset)
		if !strings.Contains(answer.Header.Get("Cache-Control"), "immutable") || answer.Header.Get("Content-Type") == "" || content == "" {
			t.Errorf("%s gave %s with %v", asset, answer.Status, answer.Header)
		}
		if _, plain := get(t, server.Operator, asset, "Accept-Encoding", "identity"); plain != content {
			t.Errorf("%s differs when it is not compressed", asset)
		}
		if strings.HasSuffix(asset, ".js") && !answer.Uncompressed {
			t.Errorf("%s was not compressed", asset)
		}
	}
	if _, licenses := get(t, server.Operator, "/licenses.txt"); !strings.Contains(licenses, "react") {
		t.Errorf("the licences are %.80q", licenses)
	}
}

func TestPageUnderABasePath(t *testing.T) {
	t.Parallel()
	node, err := services.Open(t.Context(), services.Config{DataDir: t.TempDir(), BasePath: "/boards", Logger: testenv.Logger(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	fetch := func(path string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		node.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		return answer
	}
	if body := fetch("/boards/b/sample").Body.String(); !strings.Contains(body, `<base href="/boards/"`) {
		t.Errorf("the page doesn't know its base path: %s", body)
	}
	if to := fetch("/boards").Header().Get("Location"); to != "/boards/" {
		t.Errorf("the bare base path leads to %q", to)
	}
	for _, outside := range []string{"/", "/boardsearch"} {
		if code := fetch(outside).Code; code != http.StatusNotFound {
			t.Errorf("%s gave %d", outside, code)
		}
	}
}
