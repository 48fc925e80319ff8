// Package heaplimit keeps garbage from doubling the size of a process.
package heaplimit

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const interval = 200 * time.Millisecond

// Keep has the garbage collector keep the process within a budget, until ctx ends. That also bounds the block cache of
// an embedded NATS server, which has no limit of its own, but is freed by every collection.
//
// A fixed limit would make the collector run without pause once more than the budget is really in use. So Keep raises
// the limit for as long as that lasts.
func Keep(ctx context.Context, budget int64) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		debug.SetMemoryLimit(limit(budget, inUse()))
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// limit always leaves room for a quarter as much garbage as there is memory in use.
func limit(budget, inUse int64) int64 { return max(budget, inUse+inUse/4) }

// inUse returns the runtime's memory that a collection could not free, as of the last one.
func inUse() (bytes int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"},
		{Name: "/memory/classes/metadata/mspan/inuse:bytes"},
	}
	metrics.Read(samples)
	for _, sample := range samples {
		bytes += int64(sample.Value.Uint64())
	}
	return bytes
}
