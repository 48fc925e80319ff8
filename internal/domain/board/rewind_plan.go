package board

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Rewind is the plan for giving a board the records of an earlier state. It works from the difference between two
// states, so its cost does not depend on how many events lie between them, and a new plan has only the work that is left.
//
// Pass the later events to Scan, and the boards that Visited names to RedactLike. Then call Start, and Decide and
// Advance in turn until nothing is Remaining.
type Rewind struct {
	target *State
	// merged maps the id of a user who has been merged to the present one.
	merged map[string]string
	// travels describes each card that has come or gone since the target.
	travels map[string]*travel
	// redacted holds the keys that were redacted while their card was on another board.
	redacted map[string]bool
	tasks    []task
	// stays holds the keys of the cards that could not be moved back, and of the labels and fields that they use.
	stays map[string]bool
}

type travel struct {
	// foreign is true if the card's first appearance was an arrival from another board.
	foreign bool
	// move is the card's last move between boards, without its changes, or nil.
	move     *boardlogv1.Event
	boardIDs []string
}

// task makes one record as it was. A card's task includes everything under the card, and its note of having moved.
type task struct {
	phase phase
	key   string
}

// phase orders the tasks, so that a record's container exists, and so that room is made before it is needed.
type phase int

const (
	openBoard phase = iota
	returnCards
	removeCards
	removeOthers
	putOthers
	fetchCards
	putCards
	removeLists
	setBoard
)

// NewRewind returns an empty plan. target must have its redacted text blanked. merged maps the ids of the merged users
// among UsersOf(target) to their present ones.
func NewRewind(target *State, merged map[string]string) *Rewind {
	return &Rewind{
		target: target, merged: merged, travels: map[string]*travel{}, redacted: map[string]bool{}, stays: map[string]bool{},
	}
}

// UsersOf returns the users whose ids a merge would replace in a state: the assignees, and the authors of rules.
func UsersOf(state *State) []string {
	userIDs := state.Assignees()
	for entry := range state.Rules() {
		userIDs = withID(userIDs, entry.Record.GetRule().GetAuthorId())
	}
	return userIDs
}

// ArrivalTypes are the types of event that put a card on a board.
var ArrivalTypes = []string{api.EventCardCreated, api.EventCardCopied, api.EventCardMovedIn}

// Scan takes the board's next event after the target. It needs only those of ArrivalTypes and RemovalTypes.
func (r *Rewind) Scan(event *boardlogv1.Event) {
	if !addsOrRemovesCard(event) {
		return
	}
	cardID, link := event.GetCard().GetId(), event.GetOtherHalf()
	if r.travels[cardID] == nil {
		r.travels[cardID] = &travel{foreign: link != nil && event.GetType() == api.EventCardMovedIn}
	}
	if travel := r.travels[cardID]; link != nil {
		travel.move = &boardlogv1.Event{Seq: event.GetSeq(), Type: event.GetType(), Card: event.GetCard(), OtherHalf: link}
		travel.boardIDs = withID(travel.boardIDs, link.GetBoardId())
	}
}

// Visited returns the other boards that the target's cards have been on since.
func (r *Rewind) Visited() (boardIDs []string) {
	for cardID, travel := range r.travels {
		if r.target.card(cardID) != nil {
			boardIDs = append(boardIDs, travel.boardIDs...)
		}
	}
	slices.Sort(boardIDs)
	return slices.Compact(boardIDs)
}

// RedactLike keeps blank what another board has redacted on the cards that have been there.
func (r *Rewind) RedactLike(boardID string, other *State) {
	for note := range other.WithPrefix(api.RedactionKey(api.CardKey(""))) {
		key := strings.TrimPrefix(note.GetKey(), api.RedactionKey(""))
		if travel := r.travels[api.CardIDOf(key)]; travel == nil || !slices.Contains(travel.boardIDs, boardID) {
			continue
		}
		if schema.KindAt(key) == kindFieldValue { // The field has another id there, so this covers all the card's values.
			key = strings.TrimSuffix(key, "/"+api.IDOf(key))
		}
		r.redacted[key] = true
	}
}

// Start finds the work, by comparing the target with the board's present state. It reads every record.
func (r *Rewind) Start(state *State) error {
	cards := map[string]bool{}
	for change := range Diff(state, r.target, "") {
		key, cardID := change.GetKey(), api.CardIDOf(change.GetKey())
		if change.GetBefore().GetMovedCard() != nil || change.GetAfter().GetMovedCard() != nil {
			cardID = api.IDOf(key)
		}
		switch what := schema.KindAt(key); {
		case what == kindMember || what == kindRedaction || cards[cardID] || proto.Equal(change.GetBefore(), r.wanted(state, key)):
		case cardID != "":
			cards[cardID] = true
			r.planCard(state, cardID)
		default:
			r.tasks = append(r.tasks, task{phaseOf(change), key})
		}
	}
	slices.SortStableFunc(r.tasks, func(a, b task) int { return cmp.Compare(a.phase, b.phase) })
	if len(r.tasks) > 0 && state.Board().GetArchived() && r.target.Board().GetArchived() {
		return refusal.New(refusal.Archived, "the board is archived, and was at that point too; restore it first")
	}
	return nil
}

func phaseOf(change *boardlogv1.Change) phase {
	switch {
	case change.GetKey() == api.BoardKey:
		return choose(change.GetBefore().GetBoard().GetArchived(), openBoard, setBoard)
	case change.GetAfter() != nil:
		return putOthers
	default:
		return choose(change.GetBefore().GetList() != nil, removeLists, removeOthers)
	}
}

// planCard adds a card's tasks. A card that has changed boards is moved back, so that it is never on two, or on none.
func (r *Rewind) planCard(state *State, cardID string) {
	key, here, was := api.CardKey(cardID), state.card(cardID) != nil, r.target.card(cardID) != nil
	if travel := r.travels[cardID]; travel != nil {
		if last := travel.move.GetType(); here && !was && travel.foreign && last == api.EventCardMovedIn {
			r.tasks = append(r.tasks, task{returnCards, key})
		} else if was && !here && last == api.EventCardMovedOut {
			r.tasks = append(r.tasks, task{fetchCards, key})
		}
	}
	r.tasks = append(r.tasks, task{choose(was, putCards, removeCards), key})
}

// Remaining returns the number of tasks that are left.
func (r *Rewind) Remaining() int { return len(r.tasks) }

// NextMove returns the move between boards that the next step takes back, or nil if it is no such step.
func (r *Rewind) NextMove() *boardlogv1.Event {
	if len(r.tasks) == 0 || !r.tasks[0].isMove() {
		return nil
	}
	return r.travels[api.CardIDOf(r.tasks[0].key)].move
}

func (t task) isMove() bool { return t.phase == returnCards || t.phase == fetchCards }

// Advance takes a step that has been stored.
func (r *Rewind) Advance(step Step) {
	first := r.tasks[0]
	r.tasks = r.tasks[step.Taken:]
	if !first.isMove() {
		return
	}
	if len(step.Conflicts) > 0 {
		r.leave(step.State, api.CardIDOf(first.key))
	}
	// A card that arrives may bring labels and fields that the board did not have.
	last, _ := slices.BinarySearchFunc(r.tasks, removeLists, func(t task, p phase) int { return cmp.Compare(t.phase, p) })
	for _, event := range step.Events {
		for _, change := range event.GetChanges() {
			if change.GetAfter().GetLabel() != nil || change.GetAfter().GetField() != nil {
				r.tasks = slices.Insert(r.tasks, last, task{removeLists, change.GetKey()})
			}
		}
	}
}

func (r *Rewind) leave(state *State, cardID string) {
	r.stays[api.CardKey(cardID)] = true
	var keys []string
	for _, labelID := range state.card(cardID).GetLabelIds() {
		keys = append(keys, api.LabelKey(labelID))
	}
	for value := range state.WithPrefix(api.FieldValueKey(cardID, "")) {
		keys = append(keys, api.FieldKey(api.IDOf(value.GetKey())))
	}
	for _, key := range keys {
		r.stays[key] = r.target.Get(key) == nil
	}
}
