package server

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func metric(t testing.TB, user *servertest.Client, series string) float64 {
	t.Helper()
	_, body := get(t, user, "/metrics")
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(body)
	if line == nil {
		t.Fatalf("there is no metric %s", series)
	}
	return servertest.Must(strconv.ParseFloat(line[1], 64))
}

func awaitConnections(t testing.TB, user *servertest.Client, transport string, count int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(count, " connections over ", transport), func() bool {
		return metric(t, user, `boardlog_connections{transport="`+transport+`"}`) == float64(count)
	})
}

func TestAPollGivesReplaysAnswer(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	user.NewBoard(t, "b")
	status(t, user, eventsPath("b", "0")) // From here on there is a ring.
	user.AddCards(t, "b", 4)
	for after := range 8 {
		for _, limit := range []uint32{0, 1, 3, 100} {
			want := servertest.Must(user.Replay.Replay(t.Context(), &boardlogv1.ReplayRequest{
				BoardId: "b", After: fmt.Sprint(after), Limit: limit,
			}))
			_, body := get(t, user, fmt.Sprintf("%s&limit=%d", eventsPath("b", fmt.Sprint(after)), limit))
			if got := servertest.Parse[boardlogv1.ReplayResponse]("%s", body); !proto.Equal(got, want) {
				t.Fatalf("after %d, limit %d: got %v, want %v", after, limit, got, want)
			}
		}
	}
}

func TestPollStatuses(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.MaxWait = 10 * time.Millisecond }))
	user := server.Operator
	current := eventsPath("b", user.NewBoard(t, "b").GetCursor())
	for path, want := range map[string]int{
		current:                              200,
		current + "&wait=1h":                 504,
		current + "&wait=0s":                 504,
		current + "&wait=1h&idle=204":        204,
		current + "&wait=30":                 400,
		current + "&wait=-1s":                400,
		current + "&wait=1s&idle=200":        400,
		current + "&limit=-1":                400,
		current + "&%zz":                     400,
		eventsPath("b", "0") + "&wait=1h":    200,
		eventsPath("missing", "0"):           404,
		eventsPath("a.*", "0"):               400,
		eventsPath("%3E", "0") + "&wait=1ms": 400,
		"/v1/cursors":                        400,
		"/v1/cursors?board=a.b":              400,
	} {
		if got := status(t, user, path); got != want {
			t.Errorf("%s: %d, want %d", path, got, want)
		}
	}
	nobody := servertest.Dial(t, server.URL, "")
	for _, path := range []string{
		current, current + "&wait=1s", current + "&token=" + user.Token,
		current + "&ticket=" + user.Token, "/v1/cursors?board=b",
	} {
		if got := status(t, nobody, path); got != 401 {
			t.Errorf("%s with no header: %d", path, got)
		}
	}
}

func TestEveryWaitingPollGetsTheEventFromAnotherNode(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	path := eventsPath("b", a.Operator.NewBoard(t, "b").GetCursor()) + "&wait=1m"
	bodies := make([]string, 20)
	var polls sync.WaitGroup
	for i := range bodies {
		polls.Go(func() { _, bodies[i] = get(t, b.Operator, path) })
	}
	awaitConnections(t, b.Operator, "long_poll", len(bodies))
	added := a.Operator.Do(t, "b", addCard)
	polls.Wait()
	for _, body := range bodies {
		sameEvents(t, servertest.Parse[boardlogv1.ReplayResponse]("%s", body).GetEvents(), added.GetEvents())
	}
	awaitConnections(t, b.Operator, "long_poll", 0)
}

func TestAnythingNewUsesETags(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "poller")
	server.Operator.NewBoard(t, "private")
	user.NewBoard(t, "quiet")
	start := user.NewBoard(t, "b")
	many := "/v1/cursors?board=b&board=quiet&board=private"
	for _, path := range []string{eventsPath("b", start.GetCursor()), many} {
		first, _ := get(t, user, path)
		tag := first.Header.Get("ETag")
		if got := status(t, user, path, "If-None-Match", `"other", W/`+tag); got != http.StatusNotModified {
			t.Errorf("%s with its own tag: %d", path, got)
		}
		added := user.Do(t, "b", addCard)
		if second, body := get(t, user, path, "If-None-Match", tag); second.StatusCode != http.StatusOK ||
			!strings.Contains(body, added.GetCursor()) {
			t.Errorf("%s after a write: %d %s", path, second.StatusCode, body)
		}
	}
	_, body := get(t, user, many)
	if private := servertest.Parse[boardlogv1.GetCursorsResponse]("%s",
		body).GetBoards()[2]; private.GetCursor() != "" || private.GetClosed().GetReason() != refusal.BoardNotFound {
		t.Errorf("someone else's board: %v", private)
	}

	cut, _ := get(t, user, eventsPath("b", "0")+"&limit=1")
	if got := status(t, user, eventsPath("b", "1"), "If-None-Match", cut.Header.Get("ETag")); got != http.StatusOK {
		t.Errorf("the tag of a page with more to come gave %d", got)
	}
}

func TestMetricsCountResumesAndResets(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	start := user.NewBoard(t, "b")
	following := transports[0].follow(t, user, "b", "1")
	following.upTo(start.GetCursor())
	following.upTo(user.AddCards(t, "b", 10).GetCursor())
	status(t, user, eventsPath("b", start.GetCursor()))
	status(t, user, eventsPath("b", "99"))
	for series, want := range map[string]float64{
		`boardlog_resumes_total{source="log"}`:            1,
		`boardlog_resumes_total{source="ring"}`:           1,
		`boardlog_resume_behind_events_sum`:               float64(lastSeq(start)-1) + 10,
		`boardlog_resets_total{reason="cursor_ahead"}`:    1,
		`boardlog_resets_total{reason="cursor_diverged"}`: 0,
		`boardlog_connections{transport="connect"}`:       1,
	} {
		if got := metric(t, user, series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
}
