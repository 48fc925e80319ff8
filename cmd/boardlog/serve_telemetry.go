package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/boardlog/boardlog/services"
)

func (a *app) serverLogger(flags serveFlags) *slog.Logger {
	options := &slog.HandlerOptions{Level: flags.logLevel}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

// addTelemetry gives a server profiles and, if OpenTelemetry's variables name a collector, traces.
// The function that it returns sends the last spans.
func (a *app) addTelemetry(ctx context.Context, config *services.Config) (flush func(), err error) {
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	config.Debug = profiles
	if a.getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" && a.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return func() {}, nil
	}

	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("set up tracing: %w", err)
	}
	service, err := resource.New(ctx, resource.WithHost(), resource.WithAttributes(
		attribute.String("service.name", "boardlog"), attribute.String("service.version", version())), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("set up tracing: %w", err)
	}
	warn := func(err error) { config.Logger.Warn("could not send traces", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	traces := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	config.Traces = traces
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := traces.Shutdown(ctx); err != nil {
			warn(err)
		}
	}, nil
}
