//go:build cluster

package chaos_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestTheProxy(t *testing.T) {
	t.Parallel()
	running := start(t, "../e2e/chaos/testdata/proxy.yaml")
	url, token := running.Operator.URL, running.Operator.Token

	t.Run("no spelling reaches the metrics or, without a token, the profiles", func(t *testing.T) {
		for target, want := range map[string]int{
			"/metrics": 403, "/metrics?x=1": 403, "/%6detrics": 403, "/%6D%65%74%72%69%63%73": 403,
			"http://proxy/metrics": 403, "http://proxy/%6detrics": 403, "http:/metrics": 400, "x:/%6detrics?a=/b": 400,
			"//metrics": 307, "/x/../metrics": 307,
			"/%256detrics": 404, "/%2fmetrics": 404, "/x/%2e%2e/metrics": 404, "/metrics/": 404, "/METRICS": 404,
			"/debug/pprof/": 401, "/%64ebug/pprof/heap": 401, "/readyz": 200,
		} {
			if got := statusOf(t, url, target); got != want {
				t.Errorf("%s: got %d, want %d", target, got, want)
			}
		}
	})

	t.Run("it takes headers as large as a node does", func(t *testing.T) {
		var query strings.Builder
		for i := range 200 {
			fmt.Fprintf(&query, "&board=%064d", i)
		}
		for _, test := range []struct {
			name, method, path, contentType string
			http2                           bool
		}{
			{"HTTP/1.1", http.MethodGet, "/v1/cursors?" + query.String()[1:], "", false},
			{"HTTP/2", http.MethodGet, "/v1/cursors?" + query.String()[1:], "", true},
			{"gRPC", http.MethodPost, "/grpc.health.v1.Health/Check", "application/grpc", true},
		} {
			var protocols http.Protocols
			protocols.SetUnencryptedHTTP2(test.http2)
			protocols.SetHTTP1(!test.http2)
			transport := &http.Transport{Protocols: &protocols}
			defer transport.CloseIdleConnections()
			request := servertest.Must(http.NewRequest(test.method, url+test.path, nil))
			request.Header.Set("Authorization", "Bearer "+token)
			request.Header.Set("Content-Type", test.contentType)
			request.Header.Set("Cookie", "other="+strings.Repeat("~", 56<<10-len(test.path)))
			for i := range 150 {
				request.Header.Set(fmt.Sprint("X-", i), "1")
			}
			response, err := transport.RoundTrip(request)
			if err != nil {
				t.Errorf("%s: %v", test.name, err)
				continue
			}
			body, _ := io.ReadAll(response.Body)
			if response.Body.Close(); response.StatusCode != http.StatusOK {
				t.Errorf("%s: %s: %.200s", test.name, response.Status, body)
			}
		}
		// The node's limit is the lower one: 431 is its answer, and 400 would be the proxy's.
		for size, want := range map[int]int{67 << 10: http.StatusOK, 73 << 10: http.StatusRequestHeaderFieldsTooLarge} {
			if got := statusOf(t, url, "/readyz?"+strings.Repeat("x", size)); got != want {
				t.Errorf("%d bytes: got %d, want %d", size, got, want)
			}
		}
	})
}

// statusOf sends a request's target exactly as it is spelled, which Go's client would not.
func statusOf(t *testing.T, url, target string) int {
	t.Helper()
	conn := servertest.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	defer conn.Close()
	servertest.Must(fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: proxy\r\n\r\n", target))
	return servertest.Must(http.ReadResponse(bufio.NewReader(conn), nil)).StatusCode
}
