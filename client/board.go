package client

import (
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// Board is a board's records at one cursor. It never shows a partly applied request. It is immutable, and
// shares most of its memory with the next version. Package api builds the keys of records, and api.IDOf
// extracts the id from a key.
type Board struct {
	id     string
	state  *board.State
	cursor api.Cursor
	loaded bool
	// resetAt is when the client last received a reset for this board, or zero if it never did.
	resetAt time.Time
}

// ID returns the board's id.
func (b *Board) ID() string { return b.id }

// Cursor returns the point in the board's history that the records show. It is empty until the board has been loaded.
func (b *Board) Cursor() string {
	if !b.loaded {
		return ""
	}
	return b.cursor.String()
}

// Get returns the record at key, or nil.
func (b *Board) Get(key string) *boardlogv1.Record { return b.state.Get(key) }

// Records yields the records whose keys start with prefix, in key order.
func (b *Board) Records(prefix string) iter.Seq[*boardlogv1.Record] {
	return b.state.WithPrefix(prefix)
}

// Lists yields the lists in order, archived ones too.
func (b *Board) Lists() iter.Seq[*boardlogv1.Record] { return b.state.Lists() }

// Cards yields a list's cards in order, archived ones too.
func (b *Board) Cards(listID string) iter.Seq[*boardlogv1.Record] { return b.state.Cards(listID) }

// Checklists yields a card's checklists in order.
func (b *Board) Checklists(cardID string) iter.Seq[*boardlogv1.Record] {
	return b.state.Checklists(cardID)
}

// Items yields a checklist's items in order.
func (b *Board) Items(cardID, checklistID string) iter.Seq[*boardlogv1.Record] {
	return b.state.Items(cardID, checklistID)
}

// Fields yields the custom fields in order.
func (b *Board) Fields() iter.Seq[*boardlogv1.Record] { return b.state.Fields() }

// Save returns the records and the cursor as one message, for [FollowOptions]. Store the message with
// proto.Marshal, which preserves fields that this build does not know.
func (b *Board) Save() *boardlogv1.GetBoardResponse {
	return &boardlogv1.GetBoardResponse{Records: slices.Collect(b.Records("")), Cursor: b.Cursor()}
}

// mirror builds a Board from frames. It never exposes a partly loaded board: it keeps the previous one until
// the last chunk of a new set of records has arrived.
type mirror struct {
	board *Board
	// resumable is false if the board's records must be loaded before any events can be applied.
	resumable bool
	receiving bool
	received  []*boardlogv1.Record
	resetAt   time.Time
}

func newMirror(boardID string, saved *boardlogv1.GetBoardResponse) (*mirror, error) {
	m := &mirror{board: &Board{id: boardID, state: board.Empty()}}
	if _, err := checkStart(boardID, saved.GetCursor()); err != nil {
		return nil, err
	}
	if saved.GetNextPageToken() != "" {
		return nil, errors.New("the saved copy is one page of a larger board; save a board with Board.Save")
	}
	return m, m.apply(&frame{FirstRecords: true, Records: saved.GetRecords(), Cursor: saved.GetCursor()})
}

// after returns the cursor to connect with.
func (m *mirror) after() string {
	if !m.resumable {
		return ""
	}
	return m.board.Cursor()
}

func (m *mirror) apply(next *frame) error {
	if next.GetReset_() != nil {
		m.resumable, m.receiving, m.received, m.resetAt = false, false, nil, time.Now()
		return nil
	}
	if next.GetFirstRecords() {
		m.resumable, m.receiving, m.received = false, true, nil
	}
	switch {
	case next.GetCursor() == "" && len(next.GetRecords()) == 0 && len(next.GetEvents()) == 0:
		return nil
	case m.receiving && len(next.GetEvents()) == 0:
		return m.receive(next)
	case !m.resumable || len(next.GetRecords()) > 0:
		return errors.New("a frame came out of turn")
	}
	fresh, end, err := advance(m.board.cursor, next)
	if err == nil && end != m.board.cursor {
		changed := *m.board
		changed.state, changed.cursor = m.board.state.Apply(fresh...), end
		m.board = &changed
	}
	return err
}

func (m *mirror) receive(chunk *frame) error {
	m.received = append(m.received, chunk.GetRecords()...)
	if chunk.GetCursor() == "" {
		return nil
	}
	cursor, err := api.ParseCursor(chunk.GetCursor())
	if err != nil {
		return err
	}
	entries := func(yield func(board.Entry) bool) {
		for _, record := range m.received {
			if !yield(board.Entry{Record: record}) {
				return
			}
		}
	}
	m.board = &Board{
		id:      m.board.id,
		state:   board.Restore(entries, cursor.Seq, time.Time{}),
		cursor:  cursor,
		loaded:  true,
		resetAt: m.resetAt,
	}
	m.resumable, m.receiving, m.received = true, false, nil
	return nil
}
