package replay

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// The values of the metrics' labels.
const (
	overConnect   = "connect"
	overWebSocket = "websocket"
	overSSE       = "sse"
	overLongPoll  = "long_poll"

	fromRing = "ring"
	fromLog  = "log"
)

type metrics struct {
	connections *prometheus.GaugeVec
	resumes     *prometheus.CounterVec
	behind      prometheus.Histogram
	resets      *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	made := metrics{
		connections: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "boardlog_connections", Help: "Open streams, sockets and waiting polls.",
		}, []string{"transport"}),
		resumes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "boardlog_resumes_total", Help: "Resumes from a cursor, by where their first events came from.",
		}, []string{"source"}),
		behind: with.NewHistogram(prometheus.HistogramOpts{
			Name: "boardlog_resume_behind_events", Help: "How many events a resumed cursor had missed.",
			Buckets: append([]float64{0}, prometheus.ExponentialBuckets(1, 10, 8)...),
		}),
		resets: with.NewCounterVec(prometheus.CounterOpts{
			Name: "boardlog_resets_total", Help: "Cursors that could not be resumed.",
		}, []string{"reason"}),
	}
	// Create each series with the value zero, so that Prometheus can see its first increase.
	for _, transport := range []string{overConnect, overWebSocket, overSSE, overLongPoll} {
		made.connections.WithLabelValues(transport)
	}
	made.resumes.WithLabelValues(fromRing)
	made.resumes.WithLabelValues(fromLog)
	made.resets.WithLabelValues(reasonLabel(refusal.CursorAhead))
	made.resets.WithLabelValues(reasonLabel(refusal.CursorDiverged))
	return made
}

func (m metrics) connected(transport string) (disconnected func()) {
	open := m.connections.WithLabelValues(transport)
	open.Inc()
	return open.Dec
}

func (m metrics) resumed(source string, behind uint64) {
	m.resumes.WithLabelValues(source).Inc()
	m.behind.Observe(float64(behind))
}

func (m metrics) reset(reason boardlogv1.Reason) { m.resets.WithLabelValues(reasonLabel(reason)).Inc() }

func reasonLabel(reason boardlogv1.Reason) string {
	return strings.ToLower(strings.TrimPrefix(reason.String(), "REASON_"))
}
