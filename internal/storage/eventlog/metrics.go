package eventlog

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/boardlog/boardlog/internal/telemetry"
)

type metrics struct {
	appendSeconds     prometheus.Histogram
	conflicts, breaks prometheus.Counter
}

func newMetrics() metrics {
	return metrics{
		appendSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "boardlog_append_seconds", Help: "How long appends took, with their flush.", Buckets: telemetry.Seconds,
		}),
		conflicts: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "boardlog_append_conflicts_total", Help: "Appends that met a conflict, or whose outcome was unknown.",
		}),
		breaks: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "boardlog_log_breaks_total", Help: "Reads that met a break in a board's history.",
		}),
	}
}

// Metrics returns the log's Prometheus collectors.
func (l *Log) Metrics() []prometheus.Collector {
	return []prometheus.Collector{l.metrics.appendSeconds, l.metrics.conflicts, l.metrics.breaks}
}
