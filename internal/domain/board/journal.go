package board

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// journal holds new events and the state after them. It is the only place that fills in an event's
// sequence number, time and card context, for commands, copies and imports.
type journal struct {
	state  *State
	events []*boardlogv1.Event
	// private is true while only the journal refers to state, so state can be modified in place.
	private bool
}

// write fills in an event's sequence number, time and card context, applies the event and adds it
// to the journal. cardID is the card that the event is about, if any.
func (j *journal) write(event *boardlogv1.Event, at time.Time, cardID string) {
	if !j.private {
		j.state, j.private = j.state.fork(), true
	}
	at = j.timeFor(at)
	event.Seq, event.Time = j.state.seq+1, timestamppb.New(at)
	before := j.state.card(cardID)
	j.state.apply(event)
	event.Card = j.state.cardContext(cardID, before)
	event.UtcOffsetSeconds = utcOffset(j.state.Board().GetTimeZone(), at)
	if len(j.events) > 0 {
		last := j.events[len(j.events)-1]
		last.RequestContinues = last.GetRequestId() == event.GetRequestId() && last.GetActorId() == event.GetActorId() &&
			event.GetRequestId() != ""
	}
	j.events = append(j.events, event)
}

// timeFor returns the time for the next event: now, or the previous event's time if that is later.
func (j *journal) timeFor(now time.Time) time.Time {
	now = now.Truncate(time.Microsecond)
	if now.After(j.state.time) {
		return now
	}
	return j.state.time
}

func (j *journal) outcome() Outcome {
	j.private = false
	return Outcome{Events: j.events, State: j.state}
}

func (s *State) card(cardID string) *boardlogv1.Card {
	if cardID == "" {
		return nil
	}
	return s.Get(api.CardKey(cardID)).GetCard()
}

func (s *State) list(listID string) *boardlogv1.List { return s.Get(api.ListKey(listID)).GetList() }

// CardContext describes a card as an event about it would. It returns nil if there is no such card.
func (s *State) CardContext(cardID string) *boardlogv1.CardContext { return s.cardContext(cardID, nil) }

// cardContext describes a card as it is in s. If the card has been removed, it describes before instead.
func (s *State) cardContext(cardID string, before *boardlogv1.Card) *boardlogv1.CardContext {
	card := cmp.Or(s.card(cardID), before)
	if card == nil {
		return nil
	}
	context := &boardlogv1.CardContext{
		Id: cardID, Title: card.GetTitle(), ListId: card.GetListId(), ListName: s.list(card.GetListId()).GetName(),
		AssigneeIds: card.GetAssigneeIds(),
	}
	for _, labelID := range card.GetLabelIds() {
		if s.Get(api.LabelKey(labelID)) != nil {
			context.LabelIds = append(context.LabelIds, labelID)
		}
	}
	if before != nil && before.GetListId() != card.GetListId() {
		context.FromListId, context.FromListName = before.GetListId(), s.list(before.GetListId()).GetName()
	}
	return context
}

// putting returns the changes that store records. It skips a record that is equal to the stored one.
func (s *State) putting(records ...*boardlogv1.Record) []*boardlogv1.Change {
	changes := make([]*boardlogv1.Change, 0, len(records))
	for _, record := range records {
		if before := s.Get(record.GetKey()); !proto.Equal(before, record) {
			changes = append(changes, &boardlogv1.Change{Key: record.GetKey(), Before: before, After: record})
		}
	}
	return changes
}

// removing returns the changes that remove the record at key and everything under it.
func (s *State) removing(key string) []*boardlogv1.Change {
	var changes []*boardlogv1.Change
	for _, record := range s.tree(key) {
		changes = append(changes, &boardlogv1.Change{Key: record.GetKey(), Before: record})
	}
	return changes
}

// tree returns the record at key, if there is one, and then everything under it.
func (s *State) tree(key string) []*boardlogv1.Record {
	var records []*boardlogv1.Record
	if record := s.Get(key); record != nil {
		records = append(records, record)
	}
	return slices.AppendSeq(records, s.Under(key))
}

// rekeyed returns a copy of a record in which the key's prefix from is replaced with to.
func rekeyed(record *boardlogv1.Record, from, to string) *boardlogv1.Record {
	record = proto.CloneOf(record)
	record.Key = to + strings.TrimPrefix(record.GetKey(), from)
	return record
}
