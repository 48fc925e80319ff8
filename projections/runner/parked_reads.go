package runner

import (
	"context"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

// Parked returns the notes of those of some owners that are parked in a projection's live
// generation, for a query across boards that must know which documents have stopped.
func (r *Runner) Parked(ctx context.Context, projection string, owners []string) ([]store.Parked, error) {
	p, live, err := r.liveWithParked(ctx, projection)
	if live == nil || len(owners) == 0 {
		return nil, err
	}
	notes, err := p.Store.Collection(live.Collection).Parked(ctx, owners, len(owners))
	return notes, unavailable(ctx, err)
}

// MissingFrom returns the notes of a workspace's boards that were parked before they had any
// document in a projection, so that no query finds them. A broken board counts for the workspace
// that it was in before the break, and for none if its first commit is lost.
func (r *Runner) MissingFrom(ctx context.Context, projection, workspaceID string) ([]store.Parked, error) {
	p, live, err := r.liveWithParked(ctx, projection)
	if live == nil {
		return nil, err
	}
	documents := p.Store.Collection(live.Collection)
	notes, err := documents.Parked(ctx, nil, parkedCounted)
	if err != nil {
		return nil, unavailable(ctx, err)
	}
	var missing []store.Parked
	for _, note := range notes {
		last, err := p.lastWorkspace(ctx, live, eventlog.Key(note.Owner))
		if err != nil {
			return nil, err
		}
		if last != workspaceID {
			continue
		}
		found, err := documents.Find(ctx, store.Query{Where: []store.Condition{{Field: store.FieldOwner, Value: note.Owner}}, Limit: 1})
		if err != nil {
			return nil, unavailable(ctx, err)
		}
		if len(found) == 0 {
			missing = append(missing, note)
		}
	}
	return missing, nil
}

// liveWithParked returns a projection's live generation, or nil if it has never parked a board.
// Just after a Find, it does no I/O.
func (r *Runner) liveWithParked(ctx context.Context, name string) (*projection, *generation, error) {
	p, err := r.named(name)
	if err != nil {
		return nil, nil, err
	}
	seen := p.seen.Load()
	if seen == nil || time.Since(seen.at) >= p.timing.beat {
		current, err := p.load(ctx)
		if err != nil {
			return nil, nil, unavailable(ctx, err)
		}
		seen = &glimpse{checkpoint: current}
	}
	if seen.Live == nil {
		return nil, nil, p.beingRebuilt()
	}
	if !seen.Live.MayHaveParked {
		return p, nil, nil
	}
	return p, seen.Live, nil
}

// parkedIn names a board in one generation.
type parkedIn struct {
	generationID string
	key          eventlog.Key
}

// lastWorkspace returns a board's workspace, as far as its history can be read.
func (p *projection) lastWorkspace(ctx context.Context, g *generation, key eventlog.Key) (string, error) {
	if known, ok := p.lastWorkspaces.Get(parkedIn{g.ID, key}); ok {
		return known, nil
	}
	view, err := p.Boards.Cached(ctx, key)
	if err == nil {
		return view.State.Board().GetWorkspaceId(), nil
	}
	if !isUnreadable(err) {
		return "", err
	}
	var last string
	for commit, err := range p.Log.ReadOriginals(ctx, key, eventlog.Mark{}, toTheEnd) {
		if isUnreadable(err) {
			break
		}
		if err != nil {
			return "", err
		}
		for _, event := range commit.Events {
			for _, change := range event.GetChanges() {
				if change.GetKey() == api.BoardKey {
					last = change.GetAfter().GetBoard().GetWorkspaceId()
				}
			}
		}
	}
	p.lastWorkspaces.Add(parkedIn{g.ID, key}, last)
	return last, nil
}
