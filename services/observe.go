package services

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
)

// observe gives each request a request trace and the limits on reading and answering it, and keeps a
// panic on any route to that request.
func (s *Server) observe(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, trace := s.monitor.Begin(r.Context(), r.Header)
		out := &outbound{ResponseWriter: w, trace: trace, timeout: s.config.SendTimeout}
		r = withInbound(ctx, w, r, s.config.ReceiveTimeout)
		defer func() { trace.End(ctx, callName(r), codeOfStatus(out.status)) }()
		err := fault.Catch(func() error { mux.ServeHTTP(out, r); return nil })
		if err == nil {
			return
		}
		refused := reply.Report(ctx, s.config.Logger, callName(r), err)
		if out.status != 0 {
			panic(http.ErrAbortHandler) // Half an answer must not pass for a whole one.
		}
		reply.Write(out, refused)
	})
}

// callName is the route, such as "BoardService/Submit" or "GET /v1/socket", and never a caller's text.
func callName(r *http.Request) string {
	return cmp.Or(strings.TrimPrefix(r.Pattern, "/boardlog.v1."), "unknown")
}

// codeOfStatus is the code of a request that no refusal has given one. A 504 is an idle long poll.
func codeOfStatus(status int) string {
	if status < http.StatusBadRequest || status == http.StatusGatewayTimeout {
		return "ok"
	}
	return "http_" + strconv.Itoa(status)
}

// mountTelemetry serves the metrics, which hold no ids and need no token, and the operators' routes.
func (s *Server) mountTelemetry(mux *http.ServeMux) {
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(s.metrics)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "boardlog_ready", Help: "1 while /readyz succeeds."},
		func() float64 { return oneUnless(s.ready()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "boardlog_cache_bytes", Help: "The estimated memory of the cached boards."},
		func() float64 { return float64(s.boards.Bytes()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "boardlog_store_writable", Help: "0 while the log's store is full, or has failed a write."},
		func() float64 { return oneUnless(s.storage.Writable()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "boardlog_store_free_bytes", Help: "What can be written before the log's store is full. NaN if NATS states no limit.",
	}, func() float64 {
		if free, known := s.storage.FreeBytes(); known {
			return float64(free)
		}
		return math.NaN()
	})
	s.metrics.MustRegister(s.log.Metrics()...)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{Timeout: 10 * time.Second}))
	if s.config.Debug != nil {
		mux.HandleFunc("/debug/", s.serveDebug)
	}
}

func oneUnless(err error) float64 {
	if err != nil {
		return 0
	}
	return 1
}

func (s *Server) serveDebug(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	presented, err := s.users.CredentialOf(r)
	if err == nil {
		ctx, err = s.users.Authenticate(ctx, presented)
	}
	if err == nil {
		err = auth.RequireOperator(ctx)
	}
	if err == nil && auth.UserOf(ctx).GetTokenScope() != nil {
		err = refusal.New(refusal.Forbidden, "this needs an operator's token that has no scope")
	}
	if err != nil {
		reply.Write(w, reply.Report(r.Context(), s.config.Logger, r.Pattern, err))
		return
	}
	telemetry.TraceOf(ctx).SetStream() // A profile takes as long as it was asked to.
	s.config.Debug.ServeHTTP(w, r)
}
