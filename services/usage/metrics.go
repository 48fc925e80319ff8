package usage

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	// Anyone may fetch the stores' metrics, so a measurement is reused for storesMaxAge.
	storesMaxAge = 10 * time.Second
	// storesTimeout keeps a store that does not answer from holding up the node's other metrics.
	storesTimeout = 2 * time.Second
)

var storeBytes = prometheus.NewDesc("boardlog_store_bytes",
	"The size of one copy of a store. NaN if it cannot be measured.", []string{"store"}, nil)

// storeMetrics collects the sizes of the stores.
type storeMetrics struct {
	stores []Store

	mu         sync.Mutex
	measured   []*boardlogv1.StoreUsage
	measuredAt time.Time
}

// StoreMetrics returns a collector of the stores' sizes. Its metrics hold no ids.
func (m *Meter) StoreMetrics() prometheus.Collector { return &storeMetrics{stores: m.config.Stores} }

func (s *storeMetrics) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- storeBytes }

func (s *storeMetrics) Collect(metrics chan<- prometheus.Metric) {
	for _, store := range s.recent() {
		bytes := math.NaN()
		if store.Bytes != nil {
			bytes = float64(store.GetBytes())
		}
		metrics <- prometheus.MustNewConstMetric(storeBytes, prometheus.GaugeValue, bytes, store.GetName())
	}
}

func (s *storeMetrics) recent() []*boardlogv1.StoreUsage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.measuredAt) > storesMaxAge {
		ctx, cancel := context.WithTimeout(context.Background(), storesTimeout)
		defer cancel()
		s.measured = measureStores(ctx, s.stores)
		s.measuredAt = time.Now()
	}
	return s.measured
}

// MetricsOf returns a report's workspaces and boards as metrics. They hold ids, so only operators may see them.
func MetricsOf(report *boardlogv1.GetUsageResponse) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		made := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
		registry.MustRegister(made)
		return made
	}
	workspaces := gauge("boardlog_workspace_bytes", "The size in the log of a workspace and its boards.", "workspace")
	for _, workspace := range report.GetWorkspaces() {
		workspaces.WithLabelValues(workspace.GetWorkspaceId()).Set(float64(workspace.GetBytes()))
	}
	boards := gauge("boardlog_board_bytes", "The size in the log of a board's history.", "board", "workspace")
	for _, board := range report.GetBoards() {
		boards.WithLabelValues(board.GetBoardId(), board.GetWorkspaceId()).Set(float64(board.GetBytes()))
	}
	complete := gauge("boardlog_usage_complete", "0 if some workspaces or boards are missing or too small.")
	complete.WithLabelValues().Set(0)
	faulty := report.GetBoardsFault() != "" || report.GetWorkspacesFault() != ""
	if !faulty && !report.GetIndexFilling() && report.GetUncountedCommits() == 0 {
		complete.WithLabelValues().Set(1)
	}
	return registry
}
