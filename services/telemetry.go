package services

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/backup"
	"github.com/boardlog/boardlog/services/pipeline"
)

// mountTelemetry serves the metrics, which hold no ids and need no token, and the operators' routes.
func (s *Server) mountTelemetry(p *pipeline.Pipeline) {
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(s.metrics)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "boardlog_ready", Help: "1 while /readyz succeeds."},
		func() float64 { return oneUnless(s.ready()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "boardlog_cache_bytes", Help: "The estimated memory of the cached boards."},
		func() float64 { return float64(s.boards.Bytes()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "boardlog_store_writable", Help: "0 while the log's store is full, or has failed a write.",
	}, func() float64 { return oneUnless(s.storage.Writable()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "boardlog_store_free_bytes",
		Help: "What can be written before the log's store is full. NaN if NATS states no limit.",
	}, func() float64 {
		if free, known := s.storage.FreeBytes(); known {
			return float64(free)
		}
		return math.NaN()
	})
	s.metrics.MustRegister(s.log.Metrics()...)
	s.metrics.MustRegister(s.indexer.Metrics()...)
	s.metrics.MustRegister(backup.Metrics(s.state)...)
	s.metrics.MustRegister(s.usage.StoreMetrics())
	p.Public().Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{Timeout: 10 * time.Second}))
	p.Handle("GET /metrics/usage", pipeline.Always(pipeline.Endpoint{Kind: pipeline.Call, Serve: s.serveUsageMetrics}))
	if s.config.Debug != nil {
		p.Handle("/debug/", pipeline.Always(pipeline.Endpoint{Kind: pipeline.Control, Serve: s.serveDebug}))
	}
}

func oneUnless(err error) float64 {
	if err != nil {
		return 0
	}
	return 1
}

func (s *Server) serveDebug(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	if auth.UserOf(ctx).GetTokenScope() != nil {
		return refusal.New(refusal.Forbidden, "this needs an operator's token that has no scope")
	}
	telemetry.TraceOf(ctx).SetStream() // A profile takes as long as it was asked to, so it is never logged as slow.
	s.config.Debug.ServeHTTP(w, r)
	return nil
}
