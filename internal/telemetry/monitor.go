package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/trace"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/ids"
)

// LeakMessage is logged when NATS or MongoDB is used on behalf of a request that has ended.
const LeakMessage = "leak: work went on for a request that has ended"

// Config says where a Monitor reports.
type Config struct {
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Traces is nil if there is no tracing.
	Traces trace.TracerProvider
	// Slow is how long a request may take without being logged.
	Slow time.Duration
	// Panicked is called for each panic, with the id of the board that was being worked on, or "".
	Panicked func(boardID string)
}

// Monitor begins request traces, and reports on them as they end.
type Monitor struct {
	config Config
	logger *slog.Logger
	tracer trace.Tracer

	requests      *prometheus.CounterVec
	seconds       *prometheus.HistogramVec
	leaks, panics prometheus.Counter
}

// NewMonitor returns a Monitor, and registers its metrics.
func NewMonitor(config Config) *Monitor {
	with := promauto.With(config.Metrics)
	m := &Monitor{
		config: config,
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "boardlog_requests_total", Help: "Requests that have ended, by call and Connect code.",
		}, []string{"call", "code"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "boardlog_request_seconds", Help: "How long requests took, except streams and waiting polls.", Buckets: Seconds,
		}, []string{"call"}),
		leaks: with.NewCounter(prometheus.CounterOpts{
			Name: "boardlog_leaks_total", Help: "Uses of NATS or MongoDB on behalf of a request that had ended.",
		}),
		panics: with.NewCounter(prometheus.CounterOpts{Name: "boardlog_panics_total", Help: "Panics that were recovered."}),
	}
	m.logger = slog.New(logHandler{config.Logger.Handler(), m})
	if config.Traces != nil {
		m.tracer = config.Traces.Tracer("github.com/boardlog/boardlog")
	}
	return m
}

// Seconds holds the bucket boundaries, in seconds, for histograms of durations.
var Seconds = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

// Logger returns the logger that everything in the node must use. It adds the request trace's
// attributes to each line, and counts each fault.Panic that is logged.
func (m *Monitor) Logger() *slog.Logger { return m.logger }

// Begin starts the trace of a request with the given headers. The caller must call End on the trace.
func (m *Monitor) Begin(ctx context.Context, header http.Header) (context.Context, *RequestTrace) {
	t := &RequestTrace{monitor: m, started: time.Now()}
	if given := header["X-Request-Id"]; len(given) > 0 && api.ValidID(given[0]) {
		t.id, t.callerID = given[0], given[0]
	} else {
		t.id = ids.New()
	}
	if m.tracer != nil {
		ctx = t.startSpan(ctx, header)
	}
	return context.WithValue(ctx, traceKey{}, t), t
}

// Within starts the trace of a request that arrived over a long-lived connection. ctx is the connection's context.
func Within(ctx context.Context) (context.Context, *RequestTrace) {
	outer := TraceOf(ctx)
	if outer == nil {
		return ctx, nil
	}
	// A connection may last for days, so each of its requests starts a separate trace.
	ctx, t := outer.monitor.Begin(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), nil)
	outer.change(func() { t.user = outer.user })
	return ctx, t
}

// Beyond returns a context and trace for a connection that outlives the request that opened it.
// ctx is that request's context. Only the request's id is carried over.
func Beyond(ctx context.Context) context.Context {
	opener := TraceOf(ctx)
	if opener == nil {
		return context.Background()
	}
	t := &RequestTrace{monitor: opener.monitor, started: time.Now()}
	opener.change(func() { t.id = opener.id })
	return context.WithValue(context.Background(), traceKey{}, t)
}

// End records the request's metrics, log line and span. call is a metric label, so it must come from a fixed
// set. fallbackCode is used unless SetCode was called. After End, no more work may be done for the request.
func (t *RequestTrace) End(ctx context.Context, call, fallbackCode string) {
	if t == nil {
		return
	}
	took := time.Since(t.started)
	t.mu.Lock()
	code, stream := cmp.Or(t.code, fallbackCode), t.stream
	t.mu.Unlock()
	t.monitor.requests.WithLabelValues(call, code).Inc()
	if !stream {
		t.monitor.seconds.WithLabelValues(call).Observe(took.Seconds())
	}
	level, message := slog.LevelDebug, "a request ended"
	if !stream && took >= t.monitor.config.Slow {
		level, message = slog.LevelWarn, "a request was slow"
	}
	if t.monitor.logger.Enabled(ctx, level) {
		_, timing := t.Headers()
		t.monitor.logger.Log(ctx, level, message, "call", call, "code", code, "timing", timing)
	}
	if t.span != nil {
		t.endSpan(ctx, call, code)
	}
	t.ended.Store(true)
}

// Use must be called before each use of NATS or MongoDB. It reports a leak if ctx belongs to a request that has ended.
func Use(ctx context.Context, store string) {
	if t := TraceOf(ctx); t != nil && t.ended.Load() {
		t.monitor.leaks.Inc()
		t.monitor.logger.ErrorContext(ctx, LeakMessage, "store", store, "stack", string(debug.Stack()))
	}
}
