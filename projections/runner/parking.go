package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	// causeWithheld stands in for a cause that may quote redacted text.
	causeWithheld = "the cause is in the server's log"
	// parkedListed and parkedCounted bound what is said of a generation's parked boards.
	parkedListed, parkedCounted = 100, 10_000
)

// markParked finds which of a batch's boards are parked already.
func (p *pass) markParked(ctx context.Context) error {
	if !p.MayHaveParked {
		return nil
	}
	notes, err := p.documents.Parked(ctx, slices.Collect(maps.Keys(p.boards)), len(p.boards))
	for _, note := range notes {
		p.boards[note.Owner].parked = &note
	}
	return err
}

// settle purges or parks a board, if it calls for either, once the batch's rows are written.
func (p *pass) settle(ctx context.Context, part *stretch) error {
	owner, redacts := string(part.key), board.Redacts(part.events)
	if part.purged || redacts {
		if err := p.eraseFromPrevious(ctx, owner); err != nil {
			return err
		}
	}
	if part.purged {
		if err := p.purge(ctx, owner); err != nil || part.parked == nil {
			return err
		}
		return p.documents.Unpark(ctx, owner)
	}
	if part.parked == nil && part.fault != nil {
		if err := p.park(ctx, part); err != nil {
			return err
		}
	}
	if part.parked == nil || !redacts {
		return nil
	}
	// The projector cannot blank a parked board's text, so its documents go, and with them a cause
	// that may quote the text.
	part.parked.Cause = causeWithheld + "; the documents were removed because of a redaction"
	if err := p.announce(ctx); err != nil {
		return err
	}
	if err := p.documents.Erase(ctx, p.held.term, owner); err != nil {
		return err
	}
	return p.documents.Park(ctx, *part.parked)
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
	reason := refusal.Unavailable
	if isUnreadable(board.fault) {
		reason = refusal.ReasonOf(board.fault)
	}
	board.parked = &store.Parked{Owner: string(board.key), Seq: int64(board.first), Reason: reason.String(), Cause: causeOf(board.fault)}
	if board.redacted {
		board.parked.Cause = causeWithheld
	}
	p.held.Logger.Error("events could not be projected, and their board or workspace is parked", board.attributes()...)
	return p.documents.Park(ctx, *board.parked)
}

// causeOf words a fault for a note, which is short and has no stack.
func causeOf(err error) string {
	if panicked, ok := errors.AsType[*fault.Panic](err); ok {
		err = fmt.Errorf("the projector panicked: %v", panicked.Value)
	}
	return strings.ToValidUTF8(fmt.Sprintf("%.500s", err.Error()), "?")
}

// attributes tie a fault to the requests and the people whose events met it. The fault is
// given as text, so that a poison board doesn't count as a panic of the node.
func (s *stretch) attributes() []any {
	const named = 20
	var requests, actors []string
	note := func(list []string, id string) []string {
		if id == "" || len(list) == named || slices.Contains(list, id) {
			return list
		}
		return append(list, id)
	}
	for _, event := range s.events {
		requests, actors = note(requests, event.GetRequestId()), note(actors, event.GetActorId())
	}
	kind, id, _ := strings.Cut(string(s.key), ".")
	return []any{
		kind, id, "seq", s.first, "events", len(s.events),
		"request_id", strings.Join(requests, ","), "user", strings.Join(actors, ","), "error", s.fault.Error(),
	}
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
	return refusal.New(reason, "the %s projection has parked %s at event %d: %q; once that is mended, an operator must retry it",
		p.spec.Name, eventlog.Key(note.Owner), note.Seq, note.Cause)
}

// listParked describes the first of a generation's parked boards, and counts them.
func (p *projection) listParked(ctx context.Context, g *generation) (boards []*boardlogv1.ParkedBoard, count int, err error) {
	if !g.MayHaveParked {
		return nil, 0, nil
	}
	notes, err := p.Store.Collection(g.Collection).Parked(ctx, nil, parkedCounted)
	for _, note := range notes[:min(len(notes), parkedListed)] {
		boards = append(boards, describeParked(note))
	}
	return boards, len(notes), err
}

// parkedNote returns the note that parks a board in a generation, or nil.
func (p *projection) parkedNote(ctx context.Context, g *generation, key eventlog.Key) (*boardlogv1.ParkedBoard, error) {
	notes, err := p.Store.Collection(g.Collection).Parked(ctx, []string{string(key)}, 1)
	if len(notes) == 0 {
		return nil, err
	}
	return describeParked(notes[0]), nil
}

func describeParked(note store.Parked) *boardlogv1.ParkedBoard {
	key := eventlog.Key(note.Owner)
	return &boardlogv1.ParkedBoard{BoardId: key.BoardID(), WorkspaceId: key.WorkspaceID(), Seq: uint64(note.Seq), Cause: note.Cause}
}
