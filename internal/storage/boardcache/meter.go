package boardcache

import (
	"context"
	"errors"
	"iter"

	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/telemetry"
)

const (
	// A state up to smallBytes costs no more than a page of an answer, so loading it never waits.
	smallBytes = 1 << 20
	// fetchBytes is about what one fetch from the log takes, encoded and decoded.
	fetchBytes = 2 << 20
)

// meter charges a claim for a state while it is loaded, since its size is not known beforehand.
type meter struct {
	claim *admission.Claim
	// base is what the claim needs for other things, and loaded measures the state so far.
	base   int
	loaded func() int
}

type meterKey struct{}

func withMeter(ctx context.Context, m *meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// reserve makes room for a state of some bytes, and for the next fetch.
func (m *meter) reserve(ctx context.Context, bytes int) error {
	if bytes <= smallBytes {
		return m.claim.Reserve(ctx, 0) // An earlier refusal still ends the load.
	}
	return m.claim.Reserve(ctx, m.base+bytes+fetchBytes)
}

// meteredLog is the log as the cache reads it: under a meter, each read first waits for room.
type meteredLog struct{ *eventlog.Log }

func (l meteredLog) LoadSnapshot(
	ctx context.Context,
	key eventlog.Key,
	name eventlog.SnapshotName,
) ([]*stored.SnapshotPart, eventlog.Mark, error) {
	if m, ok := ctx.Value(meterKey{}).(*meter); ok {
		parts, err := l.SnapshotParts(ctx, key, name)
		if err != nil {
			return nil, eventlog.Mark{}, err
		}
		// Decoded, a part takes about twice its size.
		if err := m.reserve(ctx, (2*parts-1)*snapshotPartBytes); err != nil {
			// The snapshot is skipped without a warning, and the Read that follows gives the refusal.
			return nil, eventlog.Mark{}, errors.Join(err, eventlog.ErrNoSnapshot)
		}
	}
	return l.Log.LoadSnapshot(ctx, key, name)
}

func (l meteredLog) Read(ctx context.Context, key eventlog.Key, after, until eventlog.Mark) iter.Seq2[*eventlog.Commit, error] {
	commits := l.Log.Read(ctx, key, after, until)
	m, ok := ctx.Value(meterKey{}).(*meter)
	if !ok || after.Seq >= until.Seq {
		return commits
	}
	return func(yield func(*eventlog.Commit, error) bool) {
		mayFetch := func() bool {
			err := m.reserve(ctx, m.loaded())
			if err != nil {
				yield(nil, err)
			}
			return err == nil
		}
		if !mayFetch() {
			return
		}
		for commit, err := range commits {
			if !yield(commit, err) || err != nil {
				return
			}
			if commit.EndsFetch && commit.Seq < until.Seq && !mayFetch() {
				return
			}
		}
	}
}

// load refreshes an entry within the budget for loads.
func (c *Cache) load(ctx context.Context, entry *entry) (View, error) {
	claim := c.loads.Claim(telemetry.TraceOf(ctx).User())
	defer claim.Release()
	before := entry.bytes()
	loaded := func() int { return entry.bytes() - before }
	return c.refresh(withMeter(ctx, &meter{claim: claim, loaded: loaded}), entry)
}
