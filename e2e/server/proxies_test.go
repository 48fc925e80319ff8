package server

import (
	"bufio"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// through returns the user's client for a proxy, which relay has pass on each answer.
func through(
	t *testing.T, user *servertest.Client,
	relay func(w http.ResponseWriter, r *http.Request, fetch func() *http.Response),
) *servertest.Client {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		relay(w, r, func() *http.Response {
			request := servertest.Must(http.NewRequestWithContext(r.Context(), r.Method, user.URL+r.RequestURI, r.Body))
			request.Header = r.Header
			return servertest.Must(user.HTTP.Do(request))
		})
	}))
	t.Cleanup(proxy.Close)
	return servertest.Dial(t, proxy.URL, user.Token)
}

// Like nginx by default, this proxy holds a body back until its buffer fills, unless
// X-Accel-Buffering says no.
func TestStreamsPassABufferingProxyAndKeepItFromTimingOut(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t, servertest.With(func(c *services.Config) { c.Heartbeat = 20 * time.Millisecond })).Operator
	proxied := through(t, user, func(w http.ResponseWriter, _ *http.Request, fetch func() *http.Response) {
		response := fetch()
		defer response.Body.Close()
		maps.Copy(w.Header(), response.Header)
		held, chunk := bufio.NewWriterSize(w, 16<<20), make([]byte, 4096)
		for {
			n, err := response.Body.Read(chunk)
			_, _ = held.Write(chunk[:n])
			if err != nil || response.Header.Get("X-Accel-Buffering") == "no" {
				_ = held.Flush()
				_ = http.NewResponseController(w).Flush()
			}
			if err != nil {
				return
			}
		}
	})
	start := user.NewBoard(t, "b")
	for _, over := range []transport{{"connect", true, openWatch}, {"sse", true, openSSE}} {
		following := over.follow(t, proxied, "b", start.GetCursor())
		following.must()
		for range 3 {
			if frame := following.must(); frame.GetHeartbeat().GetInterval().AsDuration() != 20*time.Millisecond {
				t.Fatalf("%s: a quiet stream sent %v", over.name, frame)
			}
		}
		start = user.Do(t, "b", addCard)
		sameEvents(t, following.upTo(start.GetCursor()), start.GetEvents())
		following.drop()
	}
}

// This proxy keeps every answer for ever, unless it is told not to.
func TestPollsAreNotAnsweredFromAProxysCache(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	var kept sync.Map
	type answer struct {
		status int
		body   []byte
	}
	proxied := through(t, user, func(w http.ResponseWriter, r *http.Request, fetch func() *http.Response) {
		found, ok := kept.Load(r.RequestURI)
		if !ok {
			response := fetch()
			defer response.Body.Close()
			found = answer{response.StatusCode, servertest.Must(io.ReadAll(response.Body))}
			if control := response.Header.Get("Cache-Control"); !strings.Contains(control, "no-store") &&
				!strings.Contains(control, "no-cache") {
				kept.Store(r.RequestURI, found)
			}
		}
		w.WriteHeader(found.(answer).status)
		_, _ = w.Write(found.(answer).body)
	})
	last := user.NewBoard(t, "b")
	for _, over := range transports {
		if over.streams {
			continue
		}
		following := over.follow(t, proxied, "b", last.GetCursor())
		if nothing := following.must(); len(nothing.GetEvents()) > 0 {
			t.Fatalf("%s: %v", over.name, nothing)
		}
		last = user.Do(t, "b", addCard)
		sameEvents(t, following.upTo(last.GetCursor()), last.GetEvents())
	}
}
