package boardcache

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// LookUpRequest implements dedup.Indexes. It first brings the board's index up to head.
func (c *Cache) LookUpRequest(ctx context.Context, key eventlog.Key, head eventlog.Mark, hash dedup.Hash) (dedup.Hit, error) {
	entry := c.entry(key)
	for {
		if hit, ready := entry.lookUp(hash, head); ready {
			return hit, nil
		}
		if err := c.loadRequests(ctx, entry, head); err != nil {
			return dedup.Hit{}, err
		}
	}
}

// lookUp looks a request up in the board's index. ready is false if the index is not loaded, or is behind head.
func (e *entry) lookUp(hash dedup.Hash, head eventlog.Mark) (_ dedup.Hit, ready bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.requests == nil || e.requests.At().Seq < head.Seq {
		return dedup.Hit{}, false
	}
	return e.requests.LookUp(hash), true
}

// loadRequests brings the request index up to head, from its snapshot if it has not been loaded.
func (c *Cache) loadRequests(ctx context.Context, entry *entry, head eventlog.Mark) error {
	defer telemetry.TraceOf(ctx).Spent(telemetry.Load, time.Now())
	done, err := takeTurn(ctx, entry.reading)
	if err != nil {
		return err
	}
	defer done()
	defer c.resize(entry)

	entry.mu.Lock()
	index := entry.requests
	entry.mu.Unlock()
	if index == nil {
		index = c.localRequests(entry.key, head)
	}
	if index == nil {
		index = dedup.NewIndex(c.config.RememberedRequests)
		if parts, at, err := c.log.LoadSnapshot(ctx, entry.key, eventlog.RequestsSnapshot); err == nil {
			index = dedup.DecodeIndex(parts[0], at, c.config.RememberedRequests)
		} else {
			c.skipSnapshot(ctx, entry.key, err)
		}
	}
	entry.mu.Lock()
	entry.requests = index
	from := index.At()
	entry.mu.Unlock()

	for commit, err := range c.log.Read(ctx, entry.key, from, head) {
		if err != nil {
			return err
		}
		if commit.Purged {
			return refusal.NoBoard(entry.key.BoardID())
		}
		entry.mu.Lock()
		index.Add(commit)
		entry.unsavedRequests += commit.Size
		entry.unsavedLocally += commit.Size
		entry.mu.Unlock()
	}
	return nil
}

func (c *Cache) requestsSave(entry *entry) chore {
	return func(ctx context.Context) error {
		entry.mu.Lock()
		if entry.requests == nil || entry.view.Purged {
			entry.mu.Unlock()
			return nil
		}
		part, at := entry.requests.Encode(), entry.requests.At()
		entry.mu.Unlock()
		return c.log.SaveSnapshot(ctx, entry.key, eventlog.RequestsSnapshot, at, []*stored.SnapshotPart{part})
	}
}
