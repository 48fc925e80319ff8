package runner

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/render"
	"github.com/boardlog/boardlog/projections/store"
)

// These bound how many of a generation's parked boards are described, and how many are counted.
const (
	maxParkedListed  = 100
	maxParkedCounted = 10_000
)

// Parked returns a note for each of the owners that is parked in a projection's live generation.
// A query across boards uses it to tell which documents are no longer updated.
func (r *Runner) Parked(ctx context.Context, projection string, owners []string) ([]store.Parked, error) {
	p, live, err := r.liveWithParked(ctx, projection)
	if live == nil || len(owners) == 0 {
		return nil, err
	}
	notes, err := p.store.Collection(live.Collection).Parked(ctx, owners, len(owners))
	return notes, failure.Unavailable(ctx, err)
}

// HasParked reports whether any board is parked in a projection's live generation.
func (r *Runner) HasParked(ctx context.Context, projection string) (bool, error) {
	p, live, err := r.liveWithParked(ctx, projection)
	if live == nil {
		return false, err
	}
	notes, err := p.store.Collection(live.Collection).Parked(ctx, nil, 1)
	return len(notes) > 0, failure.Unavailable(ctx, err)
}

// MissingFrom returns the notes of a workspace's boards that were parked before they had any
// document in a projection. No query finds such a board. A damaged board counts for the workspace
// that it was in before the damage, and for none if its first commit is lost.
func (r *Runner) MissingFrom(ctx context.Context, projection, workspaceID string) ([]store.Parked, error) {
	p, live, err := r.liveWithParked(ctx, projection)
	if live == nil {
		return nil, err
	}
	documents := p.store.Collection(live.Collection)
	notes, err := documents.Parked(ctx, nil, maxParkedCounted)
	if err != nil {
		return nil, failure.Unavailable(ctx, err)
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
		ofOwner := []store.Condition{{Field: store.FieldOwner, Value: note.Owner}}
		found, err := documents.Find(ctx, store.Query{Where: ofOwner, Limit: 1})
		if err != nil {
			return nil, failure.Unavailable(ctx, err)
		}
		if len(found) == 0 {
			missing = append(missing, note)
		}
	}
	return missing, nil
}

// liveWithParked returns a projection's live generation, or nil if that has never parked a board.
// Just after a Find, it does no I/O.
func (r *Runner) liveWithParked(ctx context.Context, name string) (*projection, *checkpoint.Generation, error) {
	p, err := r.named(name)
	if err != nil {
		return nil, nil, err
	}
	current, age := p.checkpoints.Cached()
	if current == nil || age >= p.timing.lease.Renew {
		if current, err = p.checkpoints.Read(ctx); err != nil {
			return nil, nil, failure.Unavailable(ctx, err)
		}
	}
	if current.Live == nil {
		return nil, nil, p.beingRebuilt()
	}
	if !current.Live.MayHaveParked {
		return p, nil, nil
	}
	return p, current.Live, nil
}

// refuseParked fails if any of the boards is parked in a generation.
func (p *projection) refuseParked(ctx context.Context, g *checkpoint.Generation, boardIDs []string) error {
	if !g.MayHaveParked || len(boardIDs) == 0 {
		return nil
	}
	owners := make([]string, len(boardIDs))
	for i, id := range boardIDs {
		owners[i] = string(eventlog.Board(id))
	}
	notes, err := p.store.Collection(g.Collection).Parked(ctx, owners, 1)
	if err != nil || len(notes) == 0 {
		return err
	}
	note, reason := notes[0], refusal.Unavailable
	if known, ok := boardlogv1.Reason_value[note.Reason]; ok {
		reason = boardlogv1.Reason(known)
	}
	return refusal.New(reason,
		"the %s projection has parked %s at event %d: %q; once that is repaired, an operator must retry it",
		p.spec.Name, eventlog.Key(note.Owner), note.Seq, note.Cause)
}

// listParked describes the first of a generation's parked boards, and counts them.
func (p *projection) listParked(
	ctx context.Context, g *checkpoint.Generation,
) (boards []*boardlogv1.ParkedBoard, count int, err error) {
	if !g.MayHaveParked {
		return nil, 0, nil
	}
	notes, err := p.store.Collection(g.Collection).Parked(ctx, nil, maxParkedCounted)
	for _, note := range notes[:min(len(notes), maxParkedListed)] {
		boards = append(boards, failure.DescribeParked(note))
	}
	return boards, len(notes), err
}

// boardInGeneration is the key of projection.lastWorkspaces.
type boardInGeneration struct {
	generationID string
	key          eventlog.Key
}

// lastWorkspace returns a board's workspace, as of the last commit that can be read.
func (p *projection) lastWorkspace(ctx context.Context, g *checkpoint.Generation, key eventlog.Key) (string, error) {
	if known, ok := p.lastWorkspaces.Get(boardInGeneration{g.ID, key}); ok {
		return known, nil
	}
	view, err := p.boards.Cached(ctx, key)
	if err == nil {
		return view.State.Board().GetWorkspaceId(), nil
	}
	if !failure.IsUnreadable(err) {
		return "", err
	}
	var last string
	for commit, err := range p.log.ReadOriginals(ctx, key, eventlog.Mark{}, render.ToTheEnd) {
		if failure.IsUnreadable(err) {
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
	p.lastWorkspaces.Add(boardInGeneration{g.ID, key}, last)
	return last, nil
}
