package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services"
)

// logLines takes a server's warnings and errors.
type logLines chan map[string]any

func (l logLines) Write(line []byte) (int, error) {
	var fields map[string]any
	err := json.Unmarshal(line, &fields)
	select {
	case l <- fields:
	default:
	}
	return len(line), err
}

// await returns the next line that has all the given pairs of key and value.
func (l logLines) await(t *testing.T, pairs ...string) map[string]any {
	t.Helper()
	for ctx := patient(t); ; {
		select {
		case line := <-l:
			matches := true
			for i := 0; i < len(pairs); i += 2 {
				matches = matches && line[pairs[i]] == pairs[i+1]
			}
			if matches {
				return line
			}
		case <-ctx.Done():
			t.Fatalf("no line with %q", pairs)
		}
	}
}

func observed(t *testing.T, change func(*services.Config)) (*servertest.Server, logLines) {
	lines := make(logLines, 1000)
	return servertest.Start(t, servertest.With(change), servertest.With(func(config *services.Config) {
		config.Logger = slog.New(slog.NewJSONHandler(lines, &slog.HandlerOptions{Level: slog.LevelWarn}))
	})), lines
}

func post(t *testing.T, user *servertest.Client, call, body string, headers ...string) http.Header {
	answer, text := send(t, user, "POST", "/boardlog.v1."+call, strings.NewReader(body),
		append(headers, "Content-Type", "application/json")...)
	if answer.StatusCode != http.StatusOK {
		t.Fatal(text)
	}
	return answer.Header
}

func mustCount(t *testing.T, server *servertest.Server, sample string) {
	t.Helper()
	if _, metrics := get(t, server.Operator, "/metrics"); !strings.Contains(metrics, "\n"+sample+"\n") {
		t.Errorf("the metrics lack %s", sample)
	}
}

const newList = `{"boardId": "b", "requestId": "r1", "commands": [{"createList": {"name": "New"}}]}`

func TestARequestIsExplainedInItsAnswerAndInTheLog(t *testing.T) {
	t.Parallel()
	server, lines := observed(t, func(config *services.Config) { config.SlowRequest = time.Nanosecond })
	user := server.NewUser(t, "user")
	user.NewBoard(t, "b")

	header := post(t, user, "BoardService/Submit", newList)
	steps := regexp.MustCompile(`^auth;dur=\d+\.\d{3}, (load;dur=\S+, )?queue;dur=\S+, decide;dur=\S+, append;dur=\S+, total;dur=\S+$`)
	if header.Get("X-Request-Id") != "r1" || !steps.MatchString(header.Get("Server-Timing")) {
		t.Errorf("a write was answered with %v", header)
	}
	slow := lines.await(t, "msg", "a request was slow", "request_id", "r1", "user", user.UserID, "board", "b", "call",
		"BoardService/Submit", "code", "ok")
	if timing, _ := slow["timing"].(string); !steps.MatchString(timing) {
		t.Errorf("logged %v", slow)
	}

	if header := post(t, user, "ReplayService/GetBoard", `{"boardId": "b"}`, "X-Request-Id",
		"from-a-proxy"); header.Get("X-Request-Id") != "from-a-proxy" ||
		!strings.Contains(header.Get("Server-Timing"), "load;") {
		t.Errorf("a read was answered with %v", header)
	}
	lines.await(t, "request_id", "from-a-proxy", "board", "b")

	answer, _ := get(t, user, "/v1/boards/absent/events", "X-Request-Id", `not="an id"`)
	lines.await(t, "request_id", answer.Header.Get("X-Request-Id"), "board", "absent", "code", "not_found")
	if strings.Contains(answer.Header.Get("X-Request-Id"), "not=") {
		t.Error("a caller's text became a request id")
	}
	mustCount(t, server, `boardlog_requests_total{call="GET /v1/boards/{board}/events",code="not_found"} 1`)
}

// endedSpans hands over each span of one trace as it ends.
type endedSpans struct {
	sdktrace.SpanProcessor
	traceID string
	spans   chan sdktrace.ReadOnlySpan
}

func (e endedSpans) OnEnd(span sdktrace.ReadOnlySpan) {
	if span.SpanContext().TraceID().String() == e.traceID {
		e.spans <- span
	}
}

func TestATraceFollowsAWriteThroughTheLog(t *testing.T) {
	t.Parallel()
	ended := endedSpans{sdktrace.NewSimpleSpanProcessor(nil), strings.Repeat("ab", 16), make(chan sdktrace.ReadOnlySpan, 100)}
	server := servertest.Start(t, servertest.With(func(config *services.Config) {
		config.Traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(ended))
	}))
	user := server.NewUser(t, "user")
	position := user.NewBoard(t, "b").GetPosition()
	if header := post(t, user, "QueryService/SearchCards",
		`{"minPosition": "`+position+`"}`); !strings.Contains(header.Get("Server-Timing"), "query;") {
		t.Errorf("a query was answered with %v", header)
	}
	post(t, user, "BoardService/Submit", newList, "Traceparent", "00-"+ended.traceID+"-0123456789abcdef-01")

	missing := map[string]bool{
		"BoardService/Submit": true, "auth": true, "queue": true, "decide": true, "append": true, "project cards": true,
	}
	for ctx := patient(t); len(missing) > 0; {
		select {
		case span := <-ended.spans:
			attrs := map[string]string{}
			for _, attr := range span.Attributes() {
				attrs[string(attr.Key)] = attr.Value.AsString()
			}
			if attrs["request_id"] != "r1" || attrs["user"] != user.UserID || attrs["board"] != "b" {
				t.Errorf("span %s has %v", span.Name(), attrs)
			}
			delete(missing, span.Name())
		case <-ctx.Done():
			t.Fatalf("the trace lacks %v", missing)
		}
	}
}

func TestAPanicFailsItsRequestAndManyFailTheNode(t *testing.T) {
	t.Parallel()
	server, lines := observed(t, func(config *services.Config) {
		config.Debug = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("a secret fault") })
	})
	if user, nobody := server.NewUser(t, "user"), servertest.Dial(t, server.URL, ""); status(t, user,
		"/debug/") != 403 || status(t, nobody, "/debug/") != 401 {
		t.Error("the operators' routes are open to others")
	}
	for range 10 {
		if got := status(t, server.Operator, "/readyz"); got != 200 {
			t.Fatalf("/readyz gave %d too early", got)
		}
		answer, body := get(t, server.Operator, "/debug/")
		line := lines.await(t, "request_id", answer.Header.Get("X-Request-Id"), "level", "ERROR")
		if cause, _ := line["error"].(string); answer.StatusCode != http.StatusInternalServerError ||
			strings.Contains(body, "secret") || !strings.Contains(cause, "secret") || line["user"] == nil {
			t.Fatalf("answered %d %s, and logged %v", answer.StatusCode, body, line)
		}
	}
	<-server.Failed()
	mustCount(t, server, "boardlog_panics_total 10")
	mustCount(t, server, "boardlog_ready 0")
	server.Operator.NewBoard(t, "while-draining")
}

func TestWorkForARequestThatHasEndedIsALeak(t *testing.T) {
	t.Parallel()
	kept := make(chan context.Context, 1)
	server, lines := observed(t, func(config *services.Config) {
		config.Debug = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { kept <- r.Context() })
	})
	uri, database := testenv.Mongo(t)
	log, documents := testenv.Log(t).Log, servertest.Must(store.OpenMongo(t.Context(), uri, database))
	defer documents.Close()
	get(t, server.Operator, "/debug/", "X-Request-Id", "leaky")
	ended := <-kept
	<-ended.Done()

	servertest.Must(log.Head(context.WithoutCancel(ended), eventlog.Board("b")))
	lines.await(t, "msg", telemetry.LeakMessage, "request_id", "leaky", "store", "NATS")
	for _, err := documents.Checkpoint(context.WithoutCancel(ended), "any"); err != nil; {
		_, err = documents.Checkpoint(context.WithoutCancel(ended), "any") // A new connection may be slow.
	}
	lines.await(t, "msg", telemetry.LeakMessage, "request_id", "leaky", "store", "MongoDB")
}

func TestADrainingNodeServesUntilItsDelayIsOver(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.DrainDelay = time.Hour }))
	start := server.Operator.NewBoard(t, "b")
	open := transports[0].follow(t, server.Operator, "b", start.GetCursor())
	open.must()
	delay, skip := context.WithCancel(t.Context())
	testenv.Background(t, func(context.Context) { server.Drain(delay) })
	for status(t, server.Operator, "/readyz") != http.StatusServiceUnavailable {
	}
	added := server.Operator.AddCards(t, "b", 1)
	sameEvents(t, open.upTo(added.GetCursor()), added.GetEvents())
	skip()
	if reason := open.ending(); reason.String() != "REASON_UNAVAILABLE" {
		t.Errorf("the stream ended for %v", reason)
	}
}
