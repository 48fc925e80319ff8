package runner

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/boardlog/boardlog/projections/store"
)

// generationName matches the runner's collections, and captures their checkpoint's id.
var generationName = regexp.MustCompile(`^([^.]+\.v[0-9]+)\.g[0-9a-z]+$`)

// sighting is a checkpoint's revision, and when it was first seen.
type sighting struct {
	revision string
	at       time.Time
}

// tidy drops the collections that nobody keeps up to date, since they would hold on to text that
// is later redacted or purged. It also repairs the view.
func (w *worker) tidy(ctx context.Context) error {
	names, err := w.Store.Collections(ctx, w.spec.Name+".v")
	if err != nil {
		return err
	}
	// The lease is confirmed after the listing, so the list has no collection of a later holder.
	if err := w.save(ctx, expire); err != nil {
		return err
	}
	ours := w.checkpoint().generations()
	var foreign []string
	for _, name := range names {
		parts := generationName.FindStringSubmatch(name)
		if parts == nil || slices.ContainsFunc(ours, func(g *generation) bool { return g.Collection == name }) {
			continue
		}
		drop := parts[1] == w.id
		if !drop {
			if drop, err = w.retire(ctx, parts[1]); err != nil {
				return err
			}
		}
		if !drop {
			foreign = append(foreign, name)
		} else if err := w.Store.Collection(name).Drop(ctx); err != nil {
			return err
		}
	}
	w.tidiedAt = time.Now()

	// The view follows the last switch, which may have been another version's.
	published, err := w.Store.Published(ctx, w.spec.Name)
	if err != nil || w.live == nil || published == w.live.Collection || slices.Contains(foreign, published) {
		return err
	}
	return w.Store.Publish(ctx, w.spec.Name, w.live.Collection, w.live.Hidden)
}

// expire lets go of the generations that have been kept for long enough.
func expire(c *checkpoint) {
	if c.Previous != nil && time.Now().After(c.Previous.Until) {
		c.Previous = nil
	}
	// Nobody came back to compare it.
	if readyAt := c.job().ReadyAt; !readyAt.IsZero() && time.Since(readyAt) > defaultKeep {
		c.Job.Cancelled = true
	}
}

// retire removes the checkpoint of another version if no runner has renewed it for a long time,
// and reports whether its collections may go. A build that comes back later rebuilds them.
func (w *worker) retire(ctx context.Context, id string) (bool, error) {
	stored, err := w.Store.Checkpoint(ctx, id)
	if err != nil || stored.Revision == "" {
		return err == nil, err
	}
	if w.others[id].revision != stored.Revision {
		w.others[id] = sighting{stored.Revision, time.Now()}
	}
	if time.Since(w.others[id].at) < w.timing.abandoned {
		return false, nil
	}
	if _, err = w.Store.Swap(ctx, stored, nil); errors.Is(err, store.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
