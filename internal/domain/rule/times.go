package rule

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/system/deadline"
)

// The types of the events that a condition sees when a time triggers its rule.
const (
	typeSchedule = "schedule"
	typeDue      = "due"
)

// missedTimesTried is how many of a schedule's latest missed times its condition is tried on.
const missedTimesTried = 1000

// NextTime returns the first instant after a given one that triggers a rule, or the zero time if none will.
func (s Set) NextTime(state *board.State, after time.Time) time.Time {
	var next time.Time
	for _, r := range s.timed(state) {
		after := latest(after, r.since)
		if times, err := parseSchedule(r.GetSchedule()); err == nil {
			next = deadline.Earliest(next, times.next(after, state.Zone()))
		}
		for _, at := range r.dueTimes(state) {
			if at.After(after) {
				next = deadline.Earliest(next, at)
			}
		}
	}
	return next
}

// OnTime returns the runs for the instants from one time up to now, both included, oldest first. A schedule gives one
// run, however many of its times have passed: that of the latest one at which its condition holds.
func (s Set) OnTime(state *board.State, from, now time.Time) []Firing {
	var firings []Firing
	for _, r := range s.timed(state) {
		after := latest(from.Add(-time.Nanosecond), r.since)
		if firing, ok := s.onSchedule(r, state, after, now); ok {
			firings = append(firings, firing)
		}
		for card, at := range r.dueTimes(state) {
			if !at.After(after) || at.After(now) {
				continue
			}
			if firing, ok := s.onDue(r, state, card, now); ok {
				firings = append(firings, firing)
			}
		}
	}
	slices.SortStableFunc(firings, func(a, b Firing) int { return a.Cause.GetTime().AsTime().Compare(b.Cause.GetTime().AsTime()) })
	return firings
}

// Retime returns what an event means for the rules that times trigger. state is the board as it is now.
//
// The runs are for a due date that the event set, and whose time has already come. wake, unless it is zero, is an
// instant from which OnTime must be called.
func (s Set) Retime(state *board.State, event *boardlogv1.Event, now time.Time) (firings []Firing, wake time.Time) {
	happened := event.GetTime().AsTime()
	if slices.ContainsFunc(event.GetChanges(), changesAllTimes) && len(SetOf(s.boardID, state).timed(state)) > 0 {
		wake = happened // Finding the next time reads every card, so many such events share one search.
	}
	card := state.Get(api.CardKey(event.GetCard().GetId()))
	if !isOpen(card.GetCard()) || state.Get(api.ListKey(card.GetCard().GetListId())).GetList().GetArchived() {
		return nil, wake
	}
	index := slices.IndexFunc(event.GetChanges(), func(change *boardlogv1.Change) bool { return change.GetKey() == card.GetKey() })
	if index < 0 {
		return nil, wake
	}
	before, after := event.GetChanges()[index].GetBefore().GetCard(), event.GetChanges()[index].GetAfter().GetCard()
	if !proto.Equal(after.GetDue(), card.GetCard().GetDue()) {
		return nil, wake // A later event has changed the date again.
	}
	for _, r := range s.timed(state) {
		switch at := r.dueTime(card); {
		case at.IsZero():
		case at.After(now):
			wake = deadline.Earliest(wake, at)
		case at.After(happened) || !proto.Equal(before.GetDue(), after.GetDue()) && api.RecoveryOf(event.GetRequestId()) == "":
			if firing, ok := s.onDue(r, state, card, now); ok {
				firings = append(firings, firing)
			}
		}
	}
	return s.chained(firings, event), wake
}

// changesAllTimes reports whether a change can move the times of more than one card.
func changesAllTimes(change *boardlogv1.Change) bool {
	before, after := change.GetBefore(), change.GetAfter()
	return after.GetRule() != nil || after.GetBoard() != nil || before.GetList().GetArchived() && !after.GetList().GetArchived()
}

// timed returns the rules that times trigger. An archived board has none.
func (s Set) timed(state *board.State) []rule {
	var timed []rule
	for _, r := range s.rules {
		if (r.GetSchedule() != "" || r.DueOffsetSeconds != nil) && !state.Board().GetArchived() {
			timed = append(timed, r)
		}
	}
	return timed
}

func (s Set) onSchedule(r rule, state *board.State, after, now time.Time) (Firing, bool) {
	times, err := parseSchedule(r.GetSchedule())
	if err != nil {
		return Firing{}, false
	}
	var missed []time.Time
	for at := times.next(after, state.Zone()); !at.IsZero() && !at.After(now); at = times.next(at, state.Zone()) {
		missed = append(missed[max(len(missed)-missedTimesTried+1, 0):], at)
	}
	for _, at := range slices.Backward(missed) {
		if firing, ok := s.fire(r, timeEvent(typeSchedule, at, state), strconv.FormatInt(at.Unix(), 10)); ok {
			firing.Cause.Time = timestamppb.New(at)
			return firing, true
		}
	}
	return Firing{}, false
}

// onDue returns the run for a card's due date. Each rule has one run for each card and date.
func (s Set) onDue(r rule, state *board.State, card *boardlogv1.Record, now time.Time) (Firing, bool) {
	cardID, at := api.IDOf(card.GetKey()), r.dueTime(card)
	trigger := timeEvent(typeDue, at, state)
	trigger.Card, trigger.Changes = state.CardContext(cardID), []*boardlogv1.Change{{Key: card.GetKey(), Before: card, After: card}}
	firing, ok := s.fire(r, trigger, cardID+" "+card.GetCard().GetDue().AsTime().Format(time.RFC3339Nano))
	if !ok {
		return Firing{}, false
	}
	firing.Cause.Time = trigger.GetTime()
	// The new card triggers the rule in its turn. Skip the periods that have passed, so that a late run makes one card.
	if period := int64(r.GetDueInSeconds()) + int64(r.GetDueOffsetSeconds()); r.GetDueInSeconds() > 0 && period > 0 {
		passed := (now.Unix() - at.Unix()) / period * period
		firing.NewCardDue = time.Unix(firing.NewCardDue.Unix()+passed, int64(at.Nanosecond()))
	}
	return firing, true
}

func timeEvent(eventType string, at time.Time, state *board.State) *boardlogv1.Event {
	offset := offsetAt(at.In(state.Zone()))
	return &boardlogv1.Event{Type: eventType, Time: timestamppb.New(at), UtcOffsetSeconds: int32(offset.Seconds())}
}

// dueTimes yields each open card that has a due date, with the instant at which it triggers the rule.
func (r rule) dueTimes(state *board.State) iter.Seq2[*boardlogv1.Record, time.Time] {
	return func(yield func(*boardlogv1.Record, time.Time) bool) {
		for list := range state.Lists() {
			if r.DueOffsetSeconds == nil || list.GetList().GetArchived() {
				continue
			}
			for card := range state.Cards(api.IDOf(list.GetKey())) {
				if at := r.dueTime(card); !at.IsZero() && isOpen(card.GetCard()) && !yield(card, at) {
					return
				}
			}
		}
	}
}

// dueTime returns the instant at which a card triggers the rule, or the zero time if it doesn't.
func (r rule) dueTime(card *boardlogv1.Record) time.Time {
	due := card.GetCard().GetDue()
	if r.DueOffsetSeconds == nil || due == nil {
		return time.Time{}
	}
	at := due.AsTime().Add(time.Duration(r.GetDueOffsetSeconds()) * time.Second)
	if !timestamppb.New(at).IsValid() {
		return time.Time{}
	}
	return at
}

func isOpen(card *boardlogv1.Card) bool { return card != nil && !card.GetDone() && !card.GetArchived() }

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
