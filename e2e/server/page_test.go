package server

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services"
)

// anonymousVisits starts a node, and returns a way to GET from it with headers given in pairs.
func anonymousVisits(t *testing.T, basePath string) func(path string, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	node, err := services.Open(t.Context(), services.Config{DataDir: t.TempDir(), BasePath: basePath, Logger: testenv.Logger(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Close)
	return func(path string, headers ...string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
		for i := 0; i+1 < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		node.ServeHTTP(answer, request)
		return answer
	}
}

func TestPageIsServedAtItsOwnPathsOnly(t *testing.T) {
	t.Parallel()
	visit := anonymousVisits(t, "")
	for _, path := range []string{
		"/", "/b/sample", "/b/sample/c/start?at=3", "/search", "/operations", "/inbox", "/tokens", "/workspaces", "/w/team",
	} {
		answer := visit(path)
		policy := answer.Header().Get("Content-Security-Policy")
		if !strings.Contains(answer.Body.String(), `<base href="/"`) ||
			!strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s gave %d with the policy %q: %.80q", path, answer.Code, policy, answer.Body)
		}
	}
	for _, path := range []string{"/v1/nothing", "/boardlog.v1.BoardService/Nothing", "/assets/", "/assets/gone.js", "/index.html"} {
		if answer := visit(path); answer.Code != http.StatusNotFound || strings.Contains(answer.Body.String(), "<html") {
			t.Errorf("%s gave %d: %.80q", path, answer.Code, answer.Body)
		}
	}
}

func TestPageIsCheckedEachTimeAndItsAssetsAreCached(t *testing.T) {
	t.Parallel()
	visit := anonymousVisits(t, "")
	index := visit("/")
	again := visit("/", "If-None-Match", index.Header().Get("ETag")).Code
	if caching := index.Header().Get("Cache-Control"); caching != "no-cache" || again != http.StatusNotModified {
		t.Errorf("the page came with %q, and then %d", caching, again)
	}
	assets := regexp.MustCompile(`/assets/[^"]+`).FindAllString(index.Body.String(), -1)
	if len(assets) == 0 {
		t.Fatalf("the page names no asset: %s", index.Body)
	}
	for _, asset := range assets {
		plain := visit(asset)
		if header := plain.Header(); !strings.Contains(header.Get("Cache-Control"), "immutable") ||
			header.Get("Content-Type") == "" || plain.Body.Len() == 0 {
			t.Errorf("%s gave %d with %v", asset, plain.Code, header)
		}
		zipped, err := gzip.NewReader(visit(asset, "Accept-Encoding", "gzip, br").Body)
		if err != nil {
			t.Fatalf("%s was not compressed: %v", asset, err)
		}
		if content, err := io.ReadAll(zipped); err != nil || !bytes.Equal(content, plain.Body.Bytes()) {
			t.Errorf("%s differs when it is compressed: %v", asset, err)
		}
	}
	if licenses := visit("/licenses.txt").Body.String(); !strings.Contains(licenses, "## react ") ||
		!strings.Contains(licenses, "## Inter ") {
		t.Errorf("the licences are %.80q", licenses)
	}
}

func TestPageUnderABasePath(t *testing.T) {
	t.Parallel()
	visit := anonymousVisits(t, "/boards")
	if body := visit("/boards/b/sample").Body.String(); !strings.Contains(body, `<base href="/boards/"`) {
		t.Errorf("the page doesn't know its base path: %s", body)
	}
	if to := visit("/boards").Header().Get("Location"); to != "/boards/" {
		t.Errorf("the bare base path leads to %q", to)
	}
	for _, outside := range []string{"/", "/boardsearch"} {
		if code := visit(outside).Code; code != http.StatusNotFound {
			t.Errorf("%s gave %d", outside, code)
		}
	}
}
