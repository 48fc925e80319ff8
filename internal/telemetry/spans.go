package telemetry

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const traceParent = "traceparent"

func (t *RequestTrace) startSpan(ctx context.Context, header http.Header) context.Context {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
	ctx, span := t.monitor.tracer.Start(ctx, "request", trace.WithSpanKind(trace.SpanKindServer))
	if span.IsRecording() {
		t.span = span
	}
	return ctx
}

// endSpan ends the request's span. The steps' spans are created only now, when the user and the board are known.
func (t *RequestTrace) endSpan(ctx context.Context, call, code string) {
	var attrs []attribute.KeyValue
	for _, attr := range t.attrs() {
		attrs = append(attrs, attribute.String(attr.Key, attr.Value.String()))
	}
	t.mu.Lock()
	steps := t.steps
	t.mu.Unlock()
	for step, spent := range steps {
		if !spent.from.IsZero() {
			_, span := t.monitor.tracer.Start(ctx, stepNames[step], trace.WithTimestamp(spent.from), trace.WithAttributes(attrs...))
			span.End(trace.WithTimestamp(spent.from.Add(spent.took)))
		}
	}
	t.span.SetName(call)
	t.span.SetAttributes(append(attrs, attribute.String("code", code))...)
	if code == "internal" || code == "unavailable" || code == "data_loss" {
		t.span.SetStatus(codes.Error, code)
	}
	t.span.End()
}

// Parent returns the request's W3C traceparent, to be stored with the request's events. It is
// empty unless the request is being traced.
func (t *RequestTrace) Parent() string {
	if t == nil || t.span == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpan(context.Background(), t.span), carrier)
	return carrier[traceParent]
}

type monitorKey struct{}

// Background returns a context for a node's background workers. Resume works only with such a context.
func (m *Monitor) Background(ctx context.Context) context.Context {
	return context.WithValue(ctx, monitorKey{}, m)
}

// Resume adds a span to the trace of the request that wrote an event. The span starts at from and ends now.
func Resume(ctx context.Context, name string, from time.Time, parent, boardID string, event *boardlogv1.Event) {
	m, _ := ctx.Value(monitorKey{}).(*Monitor)
	if m == nil || m.tracer == nil {
		return
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceParent: parent})
	_, span := m.tracer.Start(ctx, name, trace.WithTimestamp(from), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.String(requestIDKey, event.GetRequestId()), attribute.String(userKey, event.GetActorId()),
		attribute.String(boardKey, boardID)))
	span.End()
}
