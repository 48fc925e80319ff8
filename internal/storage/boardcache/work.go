package boardcache

import (
	"context"

	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// work is the memory that one call uses outside the cache.
type work struct {
	claim *admission.Claim
	// used is how many bytes the call is using. The claim may reserve more, for memory that the call expects to need.
	used int
}

type workKey struct{}

// Reserve waits until the given number of bytes is available for work, or returns a Busy refusal. Always call
// release, even after an error, and call it before sending anything to a client.
//
// A nested Reserve that uses the returned context adds to the same reservation, so nesting cannot deadlock. Use
// that context in only one goroutine. The memory is freed only by the outermost release.
func (c *Cache) Reserve(ctx context.Context, bytes int) (_ context.Context, release func(), _ error) {
	ctx, w, release := c.beginWork(ctx)
	return ctx, release, w.add(ctx, bytes)
}

// ReserveForReport is like Reserve, but uses the budget for reports. Calls cannot be nested.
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

// expect reserves memory for bytes that the call will add later.
func (w *work) expect(ctx context.Context, bytes int) error {
	return w.claim.Reserve(ctx, w.used+bytes)
}

func (w *work) add(ctx context.Context, bytes int) error {
	w.used += bytes
	return w.expect(ctx, 0)
}

// offerSave queues a chore that stores a view, unless the views already queued use too much memory. A queued
// view stays in memory until it is stored, even if the cache evicts it.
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
