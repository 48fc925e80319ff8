package boardcache

import (
	"context"

	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// work is the memory that one call uses outside the cache.
type work struct {
	claim *admission.Claim
	// used is what the call has in memory. Its claim may hold more, for what is expected.
	used int
}

type workKey struct{}

// Reserve waits for room for work that needs some bytes, or refuses it as busy. Call release, also
// after an error, and before sending anything to a client.
//
// A Reserve under the context that it returns adds to the same work, so nesting cannot deadlock.
// That context is for one goroutine, and the bytes come back only with the outermost release.
func (c *Cache) Reserve(ctx context.Context, bytes int) (_ context.Context, release func(), _ error) {
	ctx, w, release := c.beginWork(ctx)
	return ctx, release, w.add(ctx, bytes)
}

// ReserveForReport is Reserve for a report, and cannot be nested.
func (c *Cache) ReserveForReport(ctx context.Context, bytes int) (release func(), _ error) {
	claim := c.reports.Claim(telemetry.TraceOf(ctx).User())
	return claim.Release, claim.Reserve(ctx, bytes)
}

// Waiting returns how many calls and loads are waiting for memory.
func (c *Cache) Waiting() int { return c.work.Waiting() + c.loads.Waiting() + c.reports.Waiting() }

func (c *Cache) beginWork(ctx context.Context) (_ context.Context, _ *work, release func()) {
	if outer, ok := ctx.Value(workKey{}).(*work); ok {
		return ctx, outer, func() {}
	}
	w := &work{claim: c.work.Claim(telemetry.TraceOf(ctx).User())}
	return context.WithValue(ctx, workKey{}, w), w, w.claim.Release
}

// expect makes room for bytes that are yet to be added.
func (w *work) expect(ctx context.Context, bytes int) error {
	return w.claim.Reserve(ctx, w.used+bytes)
}

func (w *work) add(ctx context.Context, bytes int) error {
	w.used += bytes
	return w.expect(ctx, 0)
}

// offerSave queues a chore that stores a view, unless the views that wait for that are too large.
// They stay in memory until then, even if the cache drops them.
func (c *Cache) offerSave(view View, save chore) bool {
	size := int64(view.bytes())
	waiting := c.unsavedBytes.Add(size)
	queued := (waiting == size || waiting <= int64(c.config.WorkBytes/4)) && c.offer(func(ctx context.Context) error {
		defer c.unsavedBytes.Add(-size)
		return save(ctx)
	})
	if !queued {
		c.unsavedBytes.Add(-size)
	}
	return queued
}
