package boardcache

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/trail"
)

// Applied is a request that is in the log.
type Applied struct {
	Events []*boardlogv1.Event
	Digest []byte
	// Commit is the end of the commit that holds it.
	Commit eventlog.Mark
}

// FindRequest returns an actor's request if the board holds it at view, or nil. It may also
// return one that came later. It looks among the board's latest requests, and past them as far
// back as since, if that is not nil.
func (c *Cache) FindRequest(ctx context.Context, key eventlog.Key, view View, actorID, requestID string, since *api.Cursor) (*Applied, error) {
	if view.Head.Seq == 0 || view.Purged {
		return nil, nil
	}
	entry, hash := c.entry(key), hashRequest(actorID, requestID)
	streamSeq, forgotten, ready := entry.lookUp(hash, view)
	for !ready {
		if err := c.loadRequests(ctx, entry, view); err != nil {
			return nil, err
		}
		streamSeq, forgotten, ready = entry.lookUp(hash, view)
	}
	if streamSeq != 0 {
		commit, err := c.log.CommitAt(ctx, key, streamSeq)
		if commit == nil || err != nil {
			return nil, err
		}
		if err := commit.Decode(); err != nil {
			return nil, err
		}
		return requestIn(commit, actorID, requestID), nil
	}
	if since == nil || since.Seq >= min(forgotten, view.Head.Seq) {
		return nil, nil
	}
	return c.searchLog(ctx, key, view, *since, eventlog.Mark{Seq: forgotten}, actorID, requestID)
}

// searchLog looks for a request among the commits from since up to those that are still indexed.
func (c *Cache) searchLog(ctx context.Context, key eventlog.Key, view View, since api.Cursor, until eventlog.Mark, actorID, requestID string) (*Applied, error) {
	first, err := c.log.Locate(ctx, key, view.Head, since.Seq+1)
	if err != nil {
		return nil, err
	}
	if found := requestIn(first, actorID, requestID); found != nil {
		return found, nil
	}
	for commit, err := range c.log.Read(ctx, key, first.Mark, until) {
		if err != nil {
			return nil, err
		}
		if found := requestIn(commit, actorID, requestID); found != nil {
			return found, nil
		}
	}
	return nil, nil
}

func requestIn(commit *eventlog.Commit, actorID, requestID string) *Applied {
	for _, receipt := range commit.Receipts {
		events := commit.Request(receipt.GetFirstSeq())
		if events[0].GetActorId() == actorID && events[0].GetRequestId() == requestID {
			return &Applied{Events: events, Digest: receipt.GetDigest(), Commit: commit.Mark}
		}
	}
	return nil
}

// lookUp returns the commit that the index has for a request, and where its memory ends. It is
// not ready if the index is behind the view.
func (e *entry) lookUp(hash requestHash, view View) (streamSeq, forgotten uint64, ready bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.requests == nil || e.requests.at.Seq < view.Head.Seq {
		return 0, 0, false
	}
	return e.requests.commits[hash], e.requests.forgotten, true
}

// loadRequests brings the request index up to a view, from its snapshot if it has not been loaded.
func (c *Cache) loadRequests(ctx context.Context, entry *entry, view View) error {
	defer trail.Of(ctx).Spent(trail.Load, time.Now())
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
		index = newRequestIndex(c.config.RememberedRequests)
		if parts, at, err := c.log.LoadSnapshot(ctx, entry.key, eventlog.RequestsSnapshot); err == nil {
			index = decodeRequestIndex(parts[0], at, c.config.RememberedRequests)
		} else {
			c.skipSnapshot(ctx, entry.key, err)
		}
	}
	entry.mu.Lock()
	entry.requests = index
	from := index.at
	entry.mu.Unlock()

	for commit, err := range c.log.Read(ctx, entry.key, from, view.Head) {
		if err != nil {
			return err
		}
		if commit.Purged {
			return refusal.NoBoard(entry.key.BoardID())
		}
		entry.mu.Lock()
		index.add(commit)
		entry.unsavedRequests += commit.Size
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
		part, at := entry.requests.encode(), entry.requests.at
		entry.mu.Unlock()
		return c.log.SaveSnapshot(ctx, entry.key, eventlog.RequestsSnapshot, at, []*stored.SnapshotPart{part})
	}
}
