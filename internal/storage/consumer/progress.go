package consumer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// saveInterval is how often progress is saved while events are being delivered.
	saveInterval = time.Second
	// idleSaves is how many intervals pass between saves while the log has nothing for any consumer.
	idleSaves = 30
	// maxStoredDone bounds the events past their board's cursor that a consumer's progress lists as done.
	maxStoredDone = 100_000
)

// load reads the stored progress of every consumer.
func (t *Term) load(ctx context.Context) error {
	limit, err := t.loadPosition(ctx)
	if err != nil {
		return err
	}
	hasShared := t.held.Record().GetPosition() != ""
	for entry, err := range t.runner.tables.progress.All(ctx, ">") {
		if err != nil {
			return err
		}
		c := &Consumer{
			term: t, name: entry.Key, position: entry.Value.GetStreamSeq(), behind: map[string]*backlog{},
			storedAsCurrent: isCurrent(entry.Value),
		}
		if entry.Value.GetFollowing() && hasShared {
			c.position = max(c.position, t.at.Seq)
		}
		if limit != nil {
			c.position, c.storedAsCurrent = min(c.position, *limit), false
		}
		for _, board := range entry.Value.GetBehind() {
			// A cursor into the part of the log that is read again could pass over new events that reuse lost seqs.
			if limit == nil || board.GetSinceStreamSeq() <= *limit {
				c.behind[board.GetBoardId()] = backlogFrom(board, c.position)
			}
		}
		// Unless the consumer starts first, the next save gives it a position of its own before the shared one moves.
		t.consumers[c.name], t.touched[c] = c, struct{}{}
	}
	outbound, err := t.runner.tables.outbound.Get(ctx, onlyKey)
	t.outboundPaused = outbound.Value.GetPaused()
	if t.outboundPaused {
		t.config.Logger.WarnContext(ctx, "webhooks and e-mail are paused, as after a restore; `boardlog outbound resume` starts them")
	}
	return err
}

// loadPosition sets the shared position. If the log has lost commits, it returns how far back all consumers must go.
func (t *Term) loadPosition(ctx context.Context) (limit *uint64, err error) {
	end, err := t.config.Log.End(ctx)
	if err != nil {
		return nil, err
	}
	t.runner.startedAt = min(t.runner.startedAt, end) // A shorter log may have replaced the one that the node started on.
	position := t.held.Record().GetPosition()
	if position == "" {
		t.at = api.Cursor{Seq: t.runner.startedAt}
		t.saved = t.at
		return nil, nil
	}
	if t.at, err = api.ParseCursor(position); err != nil {
		return nil, err
	}
	t.saved = t.at
	err = t.config.Log.CheckPosition(ctx, t.at)
	if reason := refusal.ReasonOf(err); reason != refusal.CursorAhead && reason != refusal.CursorDiverged {
		return nil, err
	}
	// A power cut loses one batch at most. New commits may have taken its place, so that much is read again.
	last := min(t.at.Seq, end)
	t.at = api.Cursor{Seq: last - min(last, eventlog.MaxBatch)}
	t.config.Logger.ErrorContext(ctx, "the log has lost commits that the consumers had read, so some deliveries will repeat",
		"was_at", position, "resumes_after", t.at.Seq)
	return new(t.at.Seq), nil
}

// isCurrent reports whether stored progress is nothing but the shared position.
func isCurrent(progress *stored.ConsumerProgress) bool {
	return progress.GetFollowing() && len(progress.GetBehind()) == 0
}

// keepSaving saves at intervals until stop is closed.
func (t *Term) keepSaving(ctx context.Context, stop <-chan struct{}) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for tick := 1; ; tick++ {
		select {
		case <-ticker.C:
			if t.save(ctx, tick%idleSaves == 0) != nil {
				return // The failure has ended the term.
			}
		case <-stop:
			return
		}
	}
}

// Flush returns once all progress made before the call is stored. Concurrent calls share a write.
func (t *Term) Flush(ctx context.Context) error { return t.save(ctx, false) }

func (t *Term) takeSaveTurn(ctx context.Context) (done func(), err error) {
	select {
	case t.saveTurn <- struct{}{}:
		return func() { <-t.saveTurn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// save stores the progress that has changed, and then the shared position. Unless always is true, it stores nothing
// if only commits that no consumer wanted have passed. A consumer that has kept up needs no write of its own.
func (t *Term) save(ctx context.Context, always bool) error {
	done, err := t.takeSaveTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	if t.saveFailure != nil {
		return t.saveFailure
	}
	t.saveFailure = t.saveChanges(ctx, always)
	return t.saveFailure
}

func (t *Term) saveChanges(ctx context.Context, always bool) error {
	changed, at, busy := t.takeChanges()
	if len(changed) == 0 && (at == t.saved || !busy && !always) {
		return nil
	}
	var writes []statestore.Write
	for name, progress := range changed {
		write, err := t.runner.tables.progress.Write(name, progress)
		if err != nil {
			t.abort(err)
			return err
		}
		writes = append(writes, write)
	}
	for count := statestore.FirstBatch(writes); count < len(writes); count = statestore.FirstBatch(writes) {
		if err := t.Apply(ctx, writes[:count]...); err != nil {
			return err
		}
		writes = writes[count:]
	}
	t.saved = at
	return t.commit(ctx, func(record *leaseRecord) { record.Position, record.with = at.String(), writes })
}

// takeChanges returns the progress that must be stored before the shared position may be.
func (t *Term) takeChanges() (changed map[string]*stored.ConsumerProgress, at api.Cursor, busy bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed, busy = map[string]*stored.ConsumerProgress{}, len(t.touched) > 0
	for c := range t.touched {
		progress := c.progress()
		if !c.storedAsCurrent || !isCurrent(progress) {
			changed[c.name], c.storedAsCurrent = progress, isCurrent(progress)
		}
	}
	clear(t.touched)
	return changed, t.at, busy
}

// touchAll has the next save store every cursor, so that lag is exact after a restart.
func (t *Term) touchAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.consumers {
		if len(c.behind) > 0 {
			c.touch()
		}
	}
}

// progress returns the consumer's progress as it is stored. The caller must hold the term's lock.
func (c *Consumer) progress() *stored.ConsumerProgress {
	progress := &stored.ConsumerProgress{StreamSeq: c.readUpTo(), Following: c.following}
	listed := 0
	for _, b := range c.behind {
		if b.finished() {
			continue
		}
		board := &stored.BoardBacklog{
			BoardId: b.boardID, NextSeq: b.next, LastSeq: b.last, SinceStreamSeq: b.since, SinceUnixMilli: b.sinceTime.UnixMilli(),
		}
		listed += len(b.done)
		if listed <= maxStoredDone {
			board.DoneSeqs = slices.Sorted(maps.Keys(b.done))
		}
		progress.Behind = append(progress.Behind, board)
	}
	return progress
}

func backlogFrom(board *stored.BoardBacklog, position uint64) *backlog {
	b := &backlog{
		boardID: board.GetBoardId(), next: board.GetNextSeq(), last: board.GetLastSeq(), searchUpTo: max(position, 1),
		since: board.GetSinceStreamSeq(), sinceTime: time.UnixMilli(board.GetSinceUnixMilli()),
	}
	for _, seq := range board.GetDoneSeqs() {
		b.markDone(seq)
	}
	return b
}
