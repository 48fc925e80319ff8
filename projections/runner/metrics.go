package runner

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// scrapeTimeout keeps a store that has gone silent from failing the whole scrape.
const scrapeTimeout = time.Second

func gauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("boardlog_projection_"+name, help, []string{"projection"}, nil)
}

var (
	lagCommits   = gauge("lag_commits", "Commits that the live generation lacks; all of them if there is none.")
	lagSeconds   = gauge("lag_seconds", "The age of the oldest commit that the live generation lacks.")
	parkedBoards = gauge("parked_boards", "Boards and workspaces that are parked in the live generation.")
	rebuilding   = gauge("rebuilding", "1 while a generation is being filled.")
	leaseHeld    = gauge("lease_held", "1 if this process holds the lease.")
	available    = gauge("available", "1 if this process can read the store, and it has a live generation.")
	versionGauge = gauge("version", "The version of the projection in this build.")
)

// Metrics returns the projections' gauges. They are read at each scrape. While the store cannot
// be read, they use the last checkpoint seen, so the lag keeps growing.
func (r *Runner) Metrics() prometheus.Collector { return collector{r.projections} }

type collector struct{ projections []*projection }

func (collector) Describe(out chan<- *prometheus.Desc) {
	all := []*prometheus.Desc{lagCommits, lagSeconds, parkedBoards, rebuilding, leaseHeld, available, versionGauge}
	for _, description := range all {
		out <- description
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	var measuring sync.WaitGroup
	for _, p := range c.projections {
		measuring.Go(func() {
			fault.Contain(context.Background(), p.logger, "metrics", func() {
				p.measure(func(description *prometheus.Desc, value float64) {
					out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, p.spec.Name)
				})
			})
		})
	}
	measuring.Wait()
}

// measure calls set for each gauge. It skips a gauge whose value cannot be read.
func (p *projection) measure(set func(*prometheus.Desc, float64)) {
	oneIf := map[bool]float64{true: 1}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	current, err := p.checkpoints.Read(ctx)
	set(versionGauge, float64(p.spec.Version))
	set(leaseHeld, oneIf[p.holdsLease.Load()])
	set(available, oneIf[err == nil && current.Live != nil])
	if err == nil && current.Live != nil {
		if _, count, err := p.listParked(ctx, current.Live); err == nil {
			set(parkedBoards, float64(count))
		}
	}
	seen, _ := p.checkpoints.Cached()
	if seen == nil {
		return
	}
	set(rebuilding, oneIf[seen.Building != nil])
	position := uint64(0)
	if seen.Live != nil {
		position = seen.Live.Position.Seq
	}
	ctx, cancel = context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	if end, err := p.log.ReadableEnd(ctx); err == nil {
		if commits, seconds, err := p.lag(ctx, position, end); err == nil {
			set(lagCommits, float64(commits))
			set(lagSeconds, seconds)
		}
	}
}
