package boardcache

import (
	"context"
	"iter"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// refresh brings an entry up to date with the log. Callers that arrive during a refresh wait, and then share
// the next refresh. That refresh starts after all of them called, so its result is fresh enough for each.
func (c *Cache) refresh(ctx context.Context, entry *entry) (View, error) {
	defer telemetry.TraceOf(ctx).Spent(telemetry.Load, time.Now())
	shared := &entry.refreshes
	asked := shared.begun.Load()
	done, err := takeTurn(ctx, shared.turn)
	if err != nil {
		return View{}, err
	}
	defer done()
	if shared.ended > asked {
		if view, ok := entry.upToDate(); ok || shared.err != nil {
			return view, shared.err
		}
	}
	number := shared.begun.Add(1)
	view, err := c.readHead(ctx, entry)
	if err == nil {
		entry.markInspected()
	}
	if ctx.Err() == nil {
		shared.ended, shared.err = number, err
	}
	return view, err
}

func (c *Cache) readHead(ctx context.Context, entry *entry) (View, error) {
	before, _ := entry.upToDate()
	known := before.Head
	if !entry.isInspected() {
		known = eventlog.Mark{}
	}
	head, err := c.log.HeadSince(ctx, entry.key, known)
	if err == nil && before.Head.Seq > 0 && (head == nil || head.StreamSeq < before.Head.StreamSeq) {
		if err = c.log.ConfirmLeader(ctx); err == nil {
			head, err = c.log.Head(ctx, entry.key)
		}
	}
	if err != nil {
		return View{}, err
	}
	var mark eventlog.Mark
	if head != nil {
		mark = head.Mark
	}
	if !entry.isInspected() || before.Head.Seq == 0 || before.Head.StreamSeq > mark.StreamSeq {
		if err := c.log.CheckHead(ctx, entry.key, mark.StreamSeq); err != nil {
			return View{}, err
		}
	}
	// The view was read before the head. If it is at or past the head with a different tag, it is from another history.
	if before.Head.StreamSeq >= mark.StreamSeq && before.Head.Tag != mark.Tag {
		entry.forget(before)
	}
	if view, ok := entry.reached(mark); ok {
		return view, nil
	}

	done, err := takeTurn(ctx, entry.reading)
	if err != nil {
		return View{}, err
	}
	defer done()
	defer c.resize(entry)
	err = c.catchUp(ctx, entry, head)
	if view, _ := entry.upToDate(); refusal.ReasonOf(err) == refusal.Quarantined && before.Head.Seq > 0 {
		// The log may be intact, and only the cached view may not match it. So load the board again from the start.
		entry.forget(view)
		err = c.catchUp(ctx, entry, head)
	}
	view, ok := entry.reached(mark)
	if err == nil && !ok {
		err = refusal.New(refusal.Unavailable, "the history of %s changed while it was read; try again", entry.key)
	}
	return view, err
}

func (c *Cache) catchUp(ctx context.Context, entry *entry, head *eventlog.Commit) error {
	view, ok := entry.reached(head.Mark)
	if ok {
		return nil
	}
	if view.takes(head) {
		if err := head.Decode(); err != nil {
			return err
		}
		entry.advance([]*eventlog.Commit{head}, nil)
		return nil
	}
	cold := view.Head.Seq == 0
	if cold {
		view = c.startFromSnapshot(ctx, entry, head)
	}
	read := 0
	for commits, err := range inBatches(c.log.Read(ctx, entry.key, view.Head, head.Mark)) {
		if err != nil {
			return err
		}
		entry.advance(commits, nil)
		for _, commit := range commits {
			read += commit.Size
		}
	}
	if cold {
		c.grew(entry, read)
	}
	return nil
}

// startFromSnapshot moves an empty entry forward to the best snapshot of its board, and returns its view.
func (c *Cache) startFromSnapshot(ctx context.Context, entry *entry, head *eventlog.Commit) View {
	view := c.startLocally(entry)
	hasRecentLocal := view.Head.Seq > 0 && view.Head.Seq+staleLocalEvents >= head.Seq
	isTooShort := head.First == 1 || head.HistoryBytes > 0 && head.HistoryBytes < uint64(c.config.SnapshotBytes)
	if !hasRecentLocal && !isTooShort {
		view = entry.startFrom(c.nearestSnapshot(ctx, entry.key, head.Seq))
	}
	if view.Head.Seq == 0 && entry.written.Load() {
		entry.startRequests(dedup.NewIndex(c.config.RememberedRequests))
	}
	return view
}

// inBatches groups commits into batches, because each call to State.Apply copies the state.
func inBatches(commits iter.Seq2[*eventlog.Commit, error]) iter.Seq2[[]*eventlog.Commit, error] {
	const batchBytes = 64 << 10
	return func(yield func([]*eventlog.Commit, error) bool) {
		var batch []*eventlog.Commit
		size := 0
		for commit, err := range commits {
			if err != nil {
				yield(nil, err)
				return
			}
			batch = append(batch, commit)
			size += commit.Size
			if size >= batchBytes {
				if !yield(batch, nil) {
					return
				}
				batch, size = nil, 0
			}
		}
		if len(batch) > 0 {
			yield(batch, nil)
		}
	}
}

// reached records the board's newest commit in the log, and reports whether the view includes that commit.
func (e *entry) reached(head eventlog.Mark) (View, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.loaded, e.seen = true, max(e.seen, head.StreamSeq)
	return e.view, e.view.Head.StreamSeq >= head.StreamSeq
}

// forget empties the entry after its view turned out to be wrong. It does nothing if the view has changed since.
func (e *entry) forget(wrong View) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.view.Head.Tag == wrong.Head.Tag {
		e.view, e.loaded, e.seen, e.requests = emptyView(), false, 0, nil
		e.inspected = false
	}
}

// startFrom moves the view forward to a snapshot, and returns the view.
func (e *entry) startFrom(snapshot View) View {
	e.mu.Lock()
	defer e.mu.Unlock()
	if snapshot.Head.Seq > e.view.Head.Seq {
		e.view = snapshot
	}
	return e.view
}

// startRequests gives the entry a request index, unless it has one.
func (e *entry) startRequests(index *dedup.Index) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.requests == nil {
		e.requests = index
	}
}

func (e *entry) isInspected() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.inspected
}

func (e *entry) markInspected() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inspected = true
}
