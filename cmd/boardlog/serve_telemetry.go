package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"strings"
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

// addTelemetry enables the pprof endpoints. It also enables tracing if OpenTelemetry's environment variables
// name a collector. The returned function sends any remaining spans.
func (a *app) addTelemetry(ctx context.Context, config *services.Config) (flush func(), err error) {
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	config.Debug = profiles
	send, warnings := wantsTraces(a.getenv)
	for _, warning := range warnings {
		config.Logger.Warn(warning)
	}
	if !send {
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

// wantsTraces reads the environment variables that turn tracing on and off, because OpenTelemetry's Go SDK does
// not read them. An invalid value is ignored with a warning, as the OpenTelemetry specification requires.
func wantsTraces(getenv func(string) string) (send bool, warnings []string) {
	switch value := getenv("OTEL_SDK_DISABLED"); strings.ToLower(strings.TrimSpace(value)) {
	case "true":
		return false, nil
	case "", "false":
	default:
		warnings = append(warnings, fmt.Sprintf("ignoring OTEL_SDK_DISABLED=%q: it takes true or false", value))
	}
	var otlp, none bool
	for exporter := range strings.SplitSeq(getenv("OTEL_TRACES_EXPORTER"), ",") {
		switch strings.ToLower(strings.TrimSpace(exporter)) {
		case "otlp":
			otlp = true
		case "none":
			none = true
		case "":
		default:
			warnings = append(warnings, fmt.Sprintf("ignoring %q in OTEL_TRACES_EXPORTER: it takes otlp or none", exporter))
		}
	}
	hasCollector := getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	if otlp && !hasCollector {
		warnings = append(warnings, "sending no traces: OTEL_TRACES_EXPORTER is otlp, but OTEL_EXPORTER_OTLP_ENDPOINT is not set")
	}
	return hasCollector && (otlp || !none), warnings
}
