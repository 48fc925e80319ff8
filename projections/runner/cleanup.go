package runner

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/store"
)

// generationName matches the runner's collections, and captures their checkpoint's id.
var generationName = regexp.MustCompile(`^([^.]+\.v[0-9]+)\.g[0-9a-z]+$`)

// seenRevision is a checkpoint's revision, and when it was first seen.
type seenRevision struct {
	revision string
	at       time.Time
}

// cleanUp drops the collections that no runner updates any more, because later redactions and purges would not
// remove text from them. It also repairs the view.
func (w *worker) cleanUp(ctx context.Context) error {
	p := w.projection
	names, err := p.store.Collections(ctx, p.spec.Name+".v")
	if err != nil {
		return err
	}
	// If this save succeeds, the lease was held while the collections were listed. So none of the listed
	// collections was created by a later lease holder.
	if err := w.term.Save(ctx, expireGenerations); err != nil {
		return err
	}
	inUse := w.term.Record().Generations()
	var ofOtherVersions []string
	for _, name := range names {
		parts := generationName.FindStringSubmatch(name)
		if parts == nil || slices.ContainsFunc(inUse, func(g *checkpoint.Generation) bool { return g.Collection == name }) {
			continue
		}
		drop := parts[1] == checkpoint.ID(p.spec)
		if !drop {
			if drop, err = w.retireVersion(ctx, parts[1]); err != nil {
				return err
			}
		}
		if !drop {
			ofOtherVersions = append(ofOtherVersions, name)
		} else if err := p.store.Collection(name).Drop(ctx); err != nil {
			return err
		}
	}
	w.cleanedAt = time.Now()

	// The view shows the version that switched last. Leave it alone if that version is still in use.
	published, err := p.store.Published(ctx, p.spec.Name)
	if err != nil || w.live == nil {
		return err
	}
	live := &w.live.generation
	if published == live.Collection || slices.Contains(ofOtherVersions, published) {
		return nil
	}
	return p.store.Publish(ctx, p.spec.Name, live.Collection, live.Hidden)
}

// expireGenerations gives up the generations that have been kept for long enough.
func expireGenerations(c *checkpoint.Checkpoint) {
	if c.Previous != nil && time.Now().After(c.Previous.Until) {
		c.Previous = nil
	}
	// A rebuild with NoSwitch is ready, but nobody has come back to compare it.
	if readyAt := c.JobOrZero().ReadyAt; !readyAt.IsZero() && time.Since(readyAt) > defaultKeep {
		c.Job.Cancelled = true
	}
}

// retireVersion removes the checkpoint of another version if no runner has renewed it for a long time.
// It reports whether that version's collections can be dropped. If the version runs again, it rebuilds them.
func (w *worker) retireVersion(ctx context.Context, id string) (bool, error) {
	p := w.projection
	stored, err := p.store.Checkpoint(ctx, id)
	if err != nil || stored.Revision == "" {
		return err == nil, err
	}
	if w.otherVersions[id].revision != stored.Revision {
		w.otherVersions[id] = seenRevision{stored.Revision, time.Now()}
	}
	if time.Since(w.otherVersions[id].at) < p.timing.abandoned {
		return false, nil
	}
	_, err = p.store.Swap(ctx, stored, nil)
	if errors.Is(err, store.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
