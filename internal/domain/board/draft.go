package board

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// draft is what a request has done so far to one board or workspace. A refusal discards it whole.
type draft struct {
	journal
	request *Request
	// id is the board's or the workspace's.
	id string
	// other is the draft of the request's second board, if it has one.
	other *draft
	// rewinding is true while the board's newest request is being undone. That returns to a state
	// which the board has just been in, so lists take their cards back even if full or archived.
	rewinding  bool
	eventBytes int
}

func newDraft(id string, state *State, request *Request) *draft {
	return &draft{journal: journal{state: state}, request: request, id: id}
}

func (d *draft) caller() Caller { return d.request.Caller }

func (d *draft) now() *timestamppb.Timestamp { return timestamppb.New(d.timeFor(d.request.Now)) }

// put emits an event that stores one record.
func (d *draft) put(eventType string, record *boardlogv1.Record) error {
	return d.emit(eventType, api.CardIDOf(record.GetKey()), d.state.putting(record))
}

// putAt is put for a record that needs a rank.
func (d *draft) putAt(eventType string, record *boardlogv1.Record, where placement) error {
	if err := d.place(record, where); err != nil {
		return err
	}
	return d.put(eventType, record)
}

// remove emits an event that removes a record, which must exist, with everything under it.
func (d *draft) remove(eventType, key string) error {
	if _, err := d.find(key); err != nil {
		return err
	}
	return d.emit(eventType, api.CardIDOf(key), d.state.removing(key))
}

// move emits an event that gives a record another place among the same siblings.
func (d *draft) move(eventType, key string, where placement) error {
	record, err := d.edit(key)
	if err != nil {
		return err
	}
	return d.putAt(eventType, record, where)
}

func (d *draft) emit(eventType, cardID string, changes []*boardlogv1.Change) error {
	return d.emitEvent(&boardlogv1.Event{Type: eventType, Changes: changes}, cardID)
}

// emitEvent adds an event, unless it changes nothing. Every event of every command passes here,
// so the limits and the rules that no command may break are checked here and only here.
func (d *draft) emitEvent(event *boardlogv1.Event, cardID string) error {
	if len(event.GetChanges()) == 0 {
		return nil
	}
	before := d.state.totals
	event.ActorId, event.RequestId = d.caller().ID, d.request.ID
	d.write(event, d.request.Now, cardID)
	if err := d.state.checkEvent(event, before); err != nil {
		return err
	}
	if before.admins > 0 && d.state.totals.admins == 0 {
		return refusal.New(refusal.LastAdmin, "this would leave no admin; make someone else an admin first")
	}
	for _, change := range event.GetChanges() {
		if err := d.checkListAccepts(change); err != nil {
			return err
		}
	}
	const tagAndFraming = 32
	d.eventBytes += proto.Size(event) + tagAndFraming
	return limits.RequestEventBytes.Check(d.eventBytes)
}

// checkListAccepts judges a change that has been applied, if it brought a card into a list.
func (d *draft) checkListAccepts(change *boardlogv1.Change) error {
	card := change.GetAfter().GetCard()
	if card == nil || d.rewinding {
		return nil
	}
	before := change.GetBefore().GetCard()
	arrives := before.GetListId() != card.GetListId()
	opens := !card.GetArchived() && (arrives || before.GetArchived())
	if !arrives && !opens {
		return nil
	}
	record := d.state.Get(api.ListKey(card.GetListId()))
	switch list := record.GetList(); {
	case arrives && list.GetArchived():
		return refusal.New(refusal.Archived, "list %q is archived; restore it first", card.GetListId()).WithCurrent(record)
	case opens && list.GetWipLimit() > 0 && int64(d.state.OpenCards(card.GetListId())) > int64(list.GetWipLimit()):
		return refusal.New(refusal.WIPLimit, "list %q has reached its work-in-progress limit of %d", card.GetListId(), list.GetWipLimit()).
			WithCurrent(record)
	}
	return nil
}

// requireOpen refuses changes to the content of an archived board.
func (d *draft) requireOpen() error {
	if record := d.state.Get(api.BoardKey); record.GetBoard().GetArchived() {
		return refusal.New(refusal.Archived, "board %q is archived; an admin can restore it", d.id).WithCurrent(record)
	}
	return nil
}

// find returns the record at key, or a refusal that names the outermost thing that is missing.
func (d *draft) find(key string) (*boardlogv1.Record, error) {
	if record := d.state.Get(key); record != nil {
		return record, nil
	}
	if parent := parentOf(key); parent != "" {
		if _, err := d.find(parent); err != nil {
			return nil, err
		}
	}
	if err := d.checkNotMoved(api.CardIDOf(key)); err != nil {
		return nil, err
	}
	return nil, refusal.New(refusal.NotFound, "%s does not exist", describe(key))
}

func (d *draft) checkNotMoved(cardID string) error {
	note := d.state.Get(api.MovedCardKey(cardID))
	if note == nil {
		return nil
	}
	boardID := note.GetMovedCard().GetBoardId()
	refused := refusal.New(refusal.CardMoved, "card %q has moved to board %q", cardID, boardID).WithCurrent(note)
	refused.Detail.MovedToBoardId = boardID
	return refused
}

// edit returns a copy of the record at key to change, with whatever this build doesn't know of it.
func (d *draft) edit(key string) (*boardlogv1.Record, error) {
	record, err := d.find(key)
	return proto.CloneOf(record), err
}

// claim returns a free key under an existing parent: prefix and the id chosen, or a new id.
func (d *draft) claim(prefix, id string) (string, error) {
	if id == "" {
		id = d.request.NewID()
	}
	if err := checkIDs(id); err != nil {
		return "", err
	}
	key := prefix + id
	if parent := parentOf(key); parent != "" {
		if _, err := d.find(parent); err != nil {
			return "", err
		}
	}
	holder := d.state.Get(key)
	if holder == nil && prefix == api.CardKey("") {
		holder = d.state.Get(api.MovedCardKey(id)) // The card may come back.
	}
	if holder != nil {
		return "", refusal.New(refusal.IDTaken, "the id of %s is taken; choose another", describe(key)).WithCurrent(holder)
	}
	return key, nil
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

// required refuses a text that is given but blank.
func required(field string, text *string) error {
	if text != nil && strings.TrimSpace(*text) == "" {
		return invalid("%s must not be empty", field)
	}
	return nil
}

func choose[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
