package main

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/system/heaplimit"
	"github.com/boardlog/boardlog/services"
)

const (
	// ballastBytes makes garbage collection less frequent. The collector runs whenever the heap has doubled, which for
	// a small heap is many times a second. The ballast counts as heap, but is never touched, so it uses no physical
	// memory.
	ballastBytes = 64 << 20
	// besideCachesBytes is the heap that a server may use beside its caches, garbage included.
	besideCachesBytes = 256 << 20
)

// tuneCollector sets up the garbage collector for a server. It sets no limit if the operator has set GOMEMLIMIT.
func (a *app) tuneCollector(ctx context.Context, config services.Config) (stop func()) {
	ballast := make([]byte, ballastBytes)
	ctx, cancel := context.WithCancel(ctx)
	var limiting sync.WaitGroup
	if a.getenv("GOMEMLIMIT") == "" {
		caches := int64(cmp.Or(config.CacheBytes, defaults.CacheBytes)) + int64(cmp.Or(config.RingBytes, defaults.RingBytes))
		limiting.Go(func() { heaplimit.Keep(ctx, caches+besideCachesBytes+ballastBytes) })
	}
	return func() {
		cancel()
		limiting.Wait()
		runtime.KeepAlive(ballast)
	}
}
