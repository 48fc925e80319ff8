package main

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/services"
)

func TestOpenTelemetrysVariablesTurnTracingOff(t *testing.T) {
	const collector = "http://127.0.0.1:1" // No span is made, so nothing is sent.
	for _, test := range []struct {
		endpoint, disabled, exporter string
		traces                       bool
		warning                      string
	}{
		{"", "", "", false, ""},
		{collector, "", "", true, ""},
		{collector, "false", "otlp", true, ""},
		{collector, "true", "", false, ""},
		{collector, "TRUE", "otlp", false, ""},
		{collector, "", "none", false, ""},
		{collector, "", "None", false, ""},
		{collector, "1", "", true, "OTEL_SDK_DISABLED"},
		{collector, "", "zipkin, otlp", true, "zipkin"},
		{"", "", "otlp", false, "OTEL_EXPORTER_OTLP_ENDPOINT"},
	} {
		environment := map[string]string{
			"OTEL_EXPORTER_OTLP_ENDPOINT": test.endpoint, "OTEL_SDK_DISABLED": test.disabled, "OTEL_TRACES_EXPORTER": test.exporter,
		}
		var log bytes.Buffer
		config := services.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}
		a := newApp(process{stdout: &log, stderr: &log, getenv: func(name string) string { return environment[name] }})
		flush, err := a.addTelemetry(t.Context(), &config)
		if err != nil {
			t.Fatal(err)
		}
		flush()
		warned := strings.Contains(log.String(), test.warning) && (log.Len() == 0) == (test.warning == "")
		if (config.Traces != nil) != test.traces || !warned {
			t.Errorf("%+v: tracing is %t, and the log has %q", test, config.Traces != nil, &log)
		}
	}
}
