package consumer

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	leaderDesc = prometheus.NewDesc("boardlog_consumers_leader",
		"1 on the node that runs the consumers. Only that node reports their lag.", nil, nil)
	outboundDesc = prometheus.NewDesc("boardlog_outbound_paused",
		"1 while webhooks and e-mail are paused, as after a restore.", nil, nil)
	lagEventsDesc = prometheus.NewDesc("boardlog_consumer_lag_events",
		"The events that wait for all consumers of a kind.", []string{"kind"}, nil)
	lagSecondsDesc = prometheus.NewDesc("boardlog_consumer_lag_seconds",
		"The age of the oldest event that waits for a consumer of a kind.", []string{"kind"}, nil)
	unreadDesc = prometheus.NewDesc("boardlog_consumer_unread_commits",
		"The most commits that a consumer of a kind has yet to read.", []string{"kind"}, nil)
	failingDesc = prometheus.NewDesc("boardlog_consumer_failing_boards",
		"The boards whose last delivery failed, over all consumers of a kind.", []string{"kind"}, nil)
)

// metrics is a Prometheus collector. Its labels hold no ids.
type metrics struct {
	runner     *Runner
	deliveries *prometheus.CounterVec
}

func newMetrics(runner *Runner) *metrics {
	return &metrics{runner: runner, deliveries: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "boardlog_consumer_deliveries_total", Help: "The events given to consumers, by kind and result.",
	}, []string{"kind", "result"})}
}

// Metrics returns the Runner's Prometheus collector.
func (r *Runner) Metrics() prometheus.Collector { return r.metrics }

func (m *metrics) delivered(spec Spec) { m.deliveries.WithLabelValues(spec.kind(), "ok").Inc() }
func (m *metrics) failed(spec Spec)    { m.deliveries.WithLabelValues(spec.kind(), "failed").Inc() }

func (m *metrics) Describe(to chan<- *prometheus.Desc) {
	m.deliveries.Describe(to)
	for _, desc := range []*prometheus.Desc{leaderDesc, outboundDesc, lagEventsDesc, lagSecondsDesc, unreadDesc, failingDesc} {
		to <- desc
	}
}

func (m *metrics) Collect(to chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	m.deliveries.Collect(to)
	term := m.runner.term.Load()
	gauge(leaderDesc, oneIf(term != nil))
	if term == nil {
		return
	}
	gauge(outboundDesc, oneIf(term.OutboundPaused()))
	for kind, lag := range term.lagByKind() {
		gauge(lagEventsDesc, float64(lag.events), kind)
		gauge(lagSecondsDesc, lag.age.Seconds(), kind)
		gauge(unreadDesc, float64(lag.unread), kind)
		gauge(failingDesc, float64(lag.failing), kind)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

type lag struct {
	events, unread, failing uint64
	age                     time.Duration
}

func (t *Term) lagByKind() map[string]lag {
	kinds := map[*Consumer]string{}
	t.mu.Lock()
	for _, c := range t.consumers {
		if c.run != nil {
			kinds[c] = c.run.spec.kind()
		}
	}
	t.mu.Unlock()
	lags := map[string]lag{}
	for c, kind := range kinds {
		sum, status := lags[kind], c.Status()
		sum.unread = max(sum.unread, status.Unread)
		for _, board := range status.Behind {
			sum.events, sum.age = sum.events+board.Events, max(sum.age, time.Since(board.Since))
			if board.Failure != nil {
				sum.failing++
			}
		}
		lags[kind] = sum
	}
	return lags
}
