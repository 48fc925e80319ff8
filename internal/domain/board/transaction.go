package board

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// transaction collects a request's events for one board or workspace. A refusal discards all of them.
type transaction struct {
	journal
	request *Request
	// commandIndex is the index, in the request, of the command that is running.
	commandIndex int
	// id is the id of the board or workspace.
	id string
	// other is the transaction of the request's second board, if it has one.
	other *transaction
	// rewinding is true while the board's newest request is being undone. Such an undo returns the
	// board to its previous state, so cards may go back even to a list that is full or archived.
	rewinding bool
	// recovering is true in a bulk undo or a rewind. Cards may then go back to any list, too.
	recovering bool
	eventBytes int
	// newCardDue, if a rule has set it, is the due date of a card that is created or copied.
	newCardDue *timestamppb.Timestamp
	// schemaWork counts the request's work on JSON Schemas.
	schemaWork appdata.Budget
}

func newTransaction(id string, state *State, request *Request) *transaction {
	return &transaction{journal: journal{state: state}, request: request, id: id}
}

func (tx *transaction) caller() Caller { return tx.request.Caller }

func (tx *transaction) now() *timestamppb.Timestamp {
	return timestamppb.New(tx.timeFor(tx.request.Now))
}

// put emits an event that stores one record.
func (tx *transaction) put(eventType string, record *boardlogv1.Record) error {
	return tx.emit(eventType, api.CardIDOf(record.GetKey()), tx.state.putting(record))
}

// putAt is put for a record that needs a rank.
func (tx *transaction) putAt(eventType string, record *boardlogv1.Record, where placement) error {
	if err := tx.place(record, where); err != nil {
		return err
	}
	return tx.put(eventType, record)
}

// remove emits an event that removes a record, which must exist, with everything under it.
func (tx *transaction) remove(eventType, key string) error {
	if _, err := tx.find(key); err != nil {
		return err
	}
	return tx.emit(eventType, api.CardIDOf(key), tx.state.removing(key))
}

// move emits an event that gives a record another place among the same siblings.
func (tx *transaction) move(eventType, key string, where placement) error {
	record, err := tx.edit(key)
	if err != nil {
		return err
	}
	return tx.putAt(eventType, record, where)
}

func (tx *transaction) emit(eventType, cardID string, changes []*boardlogv1.Change) error {
	return tx.emitEvent(&boardlogv1.Event{Type: eventType, Changes: changes}, cardID)
}

// emitEvent adds an event, unless it changes nothing. Every event of every command goes through
// emitEvent, so it is the only place that checks the board's limits and invariants.
func (tx *transaction) emitEvent(event *boardlogv1.Event, cardID string) error {
	if len(event.GetChanges()) == 0 {
		return nil
	}
	before := tx.state.totals
	event.ActorId, event.RequestId = tx.caller().ID, tx.request.ID
	tx.write(event, tx.request.Now, cardID)
	if err := tx.state.checkEvent(event, before); err != nil {
		return err
	}
	if before.admins > 0 && tx.state.totals.admins == 0 {
		return refusal.New(refusal.LastAdmin, "this would leave no admin; make someone else an admin first")
	}
	for _, change := range event.GetChanges() {
		if err := tx.checkListAccepts(change); err != nil {
			return err
		}
	}
	const tagAndFraming = 32
	tx.eventBytes += proto.Size(event) + tagAndFraming
	return limits.RequestEventBytes.Check(tx.eventBytes)
}

// checkListAccepts refuses a change that brings a card into an archived list, or takes a list over
// its work-in-progress limit. Call it after the change has been applied.
func (tx *transaction) checkListAccepts(change *boardlogv1.Change) error {
	card := change.GetAfter().GetCard()
	if card == nil || tx.rewinding || tx.recovering {
		return nil
	}
	before := change.GetBefore().GetCard()
	arrives := before.GetListId() != card.GetListId()
	opens := !card.GetArchived() && (arrives || before.GetArchived())
	if !arrives && !opens {
		return nil
	}
	record := tx.state.Get(api.ListKey(card.GetListId()))
	switch list := record.GetList(); {
	case arrives && list.GetArchived():
		return refusal.New(refusal.Archived, "list %q is archived; restore it first", card.GetListId()).WithCurrent(record)
	case opens && list.GetWipLimit() > 0 && int64(tx.state.OpenCards(card.GetListId())) > int64(list.GetWipLimit()):
		return refusal.New(refusal.WIPLimit, "list %q has reached its work-in-progress limit of %d", card.GetListId(), list.GetWipLimit()).
			WithCurrent(record)
	}
	return nil
}

// requireOpen refuses changes to the content of an archived board.
func (tx *transaction) requireOpen() error {
	if record := tx.state.Get(api.BoardKey); record.GetBoard().GetArchived() {
		return refusal.New(refusal.Archived, "board %q is archived; an admin can restore it", tx.id).WithCurrent(record)
	}
	return nil
}

// find returns the record at key, or a refusal. If a parent is missing too, the refusal names the outermost one.
func (tx *transaction) find(key string) (*boardlogv1.Record, error) {
	if record := tx.state.Get(key); record != nil {
		return record, nil
	}
	if parent := parentOf(key); parent != "" {
		if _, err := tx.find(parent); err != nil {
			return nil, err
		}
	}
	if err := tx.checkNotMoved(api.CardIDOf(key)); err != nil {
		return nil, err
	}
	return nil, refusal.New(refusal.NotFound, "%s does not exist", describe(key))
}

func (tx *transaction) checkNotMoved(cardID string) error {
	note := tx.state.Get(api.MovedCardKey(cardID))
	if note == nil {
		return nil
	}
	boardID := note.GetMovedCard().GetBoardId()
	refused := refusal.New(refusal.CardMoved, "card %q has moved to board %q", cardID, boardID).WithCurrent(note)
	refused.Detail.MovedToBoardId = boardID
	return refused
}

// edit returns a copy of the record at key for the caller to modify. The copy keeps unknown fields.
func (tx *transaction) edit(key string) (*boardlogv1.Record, error) {
	record, err := tx.find(key)
	return proto.CloneOf(record), err
}

// claim returns the key for a new record: prefix followed by id, or by a generated id if id is
// empty. It refuses if the key is in use or the parent record is missing.
func (tx *transaction) claim(prefix, id string) (string, error) {
	if id == "" {
		id = tx.request.NewID()
	}
	if err := checkIDs(id); err != nil {
		return "", err
	}
	key := prefix + id
	if strings.Contains(key, "//") {
		return "", invalid("an id is missing from %q", key)
	}
	if parent := parentOf(key); parent != "" {
		if _, err := tx.find(parent); err != nil {
			return "", err
		}
	}
	holder := tx.state.Get(key)
	if holder == nil && prefix == api.CardKey("") {
		holder = tx.state.Get(api.MovedCardKey(id)) // A moved card keeps its id reserved, since it may come back.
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
