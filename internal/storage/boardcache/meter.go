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
	// A state of up to smallBytes uses no more memory than one page of a response, so loading it never waits
	// for memory.
	smallBytes = 1 << 20
	// fetchBytes is about the memory that one fetch from the log uses, counting both the encoded and the decoded form.
	fetchBytes = 2 << 20
)

// meter reserves memory for a state step by step while the state loads, because its size is not known in advance.
type meter struct {
	claim *admission.Claim
	// base is the memory that the claim needs for other things. loaded returns the size of the state loaded so far.
	base   int
	loaded func() int
}

type meterKey struct{}

func withMeter(ctx context.Context, m *meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// reserve reserves memory for a state of the given size, and for the next fetch.
func (m *meter) reserve(ctx context.Context, bytes int) error {
	if bytes <= smallBytes {
		return m.claim.Reserve(ctx, 0) // This reserves nothing, but still fails if the claim was refused earlier.
	}
	return m.claim.Reserve(ctx, m.base+bytes+fetchBytes)
}

// meteredLog wraps the log for the cache. If the context has a meter, each read first waits for memory.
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
			// ErrNoSnapshot makes the caller skip the snapshot without a warning. Its next Read then returns
			// the refusal.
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

// load refreshes an entry, within the memory budget for loads.
func (c *Cache) load(ctx context.Context, entry *entry) (View, error) {
	claim := c.loads.Claim(telemetry.TraceOf(ctx).User())
	defer claim.Release()
	before := entry.bytes()
	loaded := func() int { return entry.bytes() - before }
	return c.refresh(withMeter(ctx, &meter{claim: claim, loaded: loaded}), entry)
}
