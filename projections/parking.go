package projections

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/projections/store"
)

// markParked finds which of a batch's boards are parked already.
func (p *pass) markParked(ctx context.Context, byOwner map[string]*stretch) error {
	if !p.MayHaveParked {
		return nil
	}
	notes, err := p.documents.Parked(ctx, slices.Collect(maps.Keys(byOwner)), len(byOwner))
	for _, note := range notes {
		byOwner[note.Owner].parked = &note
	}
	return err
}

// settle purges or parks a board, if it calls for either, once the batch's rows are written.
func (p *pass) settle(ctx context.Context, board *stretch) error {
	owner := string(board.key)
	if board.purged {
		if err := p.purge(ctx, owner); err != nil || board.parked == nil {
			return err
		}
		return p.documents.Unpark(ctx, owner)
	}
	if board.parked == nil && board.fault != nil {
		if err := p.park(ctx, board); err != nil {
			return err
		}
	}
	if board.parked == nil || !boardcache.Redacts(board.events) {
		return nil
	}
	// The projector cannot blank a parked board's text, so its documents go, and with them a cause
	// that may quote the text.
	board.parked.Cause = "the cause is in the server's log; the documents were removed because of a redaction"
	if err := p.purge(ctx, owner); err != nil {
		return err
	}
	return p.documents.Park(ctx, *board.parked)
}

func (p *pass) purge(ctx context.Context, owner string) error {
	if err := p.announce(ctx); err != nil {
		return err
	}
	return p.documents.Purge(ctx, owner)
}

func (p *pass) park(ctx context.Context, board *stretch) error {
	// This also confirms the lease and the log, so that a board is not blamed for the loss of either.
	if err := p.record(ctx, func(g *generation) { g.Horizon, g.MayHaveParked = p.horizon, true }); err != nil {
		return err
	}
	reason := refusal.ReasonOf(board.fault)
	if reason != refusal.Quarantined && reason != refusal.UpgradeNeeded {
		reason = refusal.Unavailable
	}
	board.parked = &store.Parked{
		Owner: string(board.key), Seq: int64(board.first), Reason: reason.String(),
		Cause: strings.ToValidUTF8(fmt.Sprintf("%.500s", board.fault.Error()), "?"),
	}
	p.held.Logger.Error("events could not be projected, and their board or workspace is parked until a rebuild",
		"of", board.key.String(), "seq", board.first, "error", board.fault)
	return p.documents.Park(ctx, *board.parked)
}

// refuseParked fails if one of some boards is parked in a generation.
func (p *projection) refuseParked(ctx context.Context, g *generation, boardIDs []string) error {
	if !g.MayHaveParked || len(boardIDs) == 0 {
		return nil
	}
	owners := make([]string, len(boardIDs))
	for i, id := range boardIDs {
		owners[i] = string(eventlog.Board(id))
	}
	notes, err := p.Store.Collection(g.Collection).Parked(ctx, owners, 1)
	if err != nil || len(notes) == 0 {
		return err
	}
	note, reason := notes[0], refusal.Unavailable
	if known, ok := boardlogv1.Reason_value[note.Reason]; ok {
		reason = boardlogv1.Reason(known)
	}
	return refusal.New(reason, "the %s projection has parked %s at event %d: %q; once that is mended, an operator must rebuild it",
		p.spec.Name, eventlog.Key(note.Owner), note.Seq, note.Cause)
}

// listParked describes the first of a generation's parked boards.
func (p *projection) listParked(ctx context.Context, g *generation) ([]*boardlogv1.ParkedBoard, error) {
	const listed = 100
	if !g.MayHaveParked {
		return nil, nil
	}
	notes, err := p.Store.Collection(g.Collection).Parked(ctx, nil, listed)
	var boards []*boardlogv1.ParkedBoard
	for _, note := range notes {
		key := eventlog.Key(note.Owner)
		boards = append(boards, &boardlogv1.ParkedBoard{
			BoardId: key.BoardID(), WorkspaceId: key.WorkspaceID(), Seq: uint64(note.Seq), Cause: note.Cause,
		})
	}
	return boards, err
}
