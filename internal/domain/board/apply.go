package board

import (
	"iter"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Apply returns the state after events. It only stores and removes records, so it also works for
// event types and record kinds that this build doesn't know.
func (s *State) Apply(events ...*boardlogv1.Event) *State {
	next := s.fork()
	for _, event := range events {
		next.apply(event)
	}
	return next
}

// Restore builds a state from its saved entries. seq and at are the number and time of the last event applied.
func Restore(entries iter.Seq[Entry], seq uint64, at time.Time) *State {
	state := Empty()
	state.seq, state.time = seq, at
	for entry := range entries {
		state.put(entry.Record.GetKey(), entry)
	}
	for _, note := range slices.Collect(state.WithPrefix(api.RedactionKey(""))) {
		state.blankRedactedColors(note.GetKey())
	}
	return state
}

// fork returns a copy of the state in constant time. The caller may modify the copy until it shares it.
func (s *State) fork() *State {
	s.copying.Lock()
	defer s.copying.Unlock()
	return &State{
		entries: s.entries.Copy(), order: s.order.Copy(), tallies: s.tallies.Copy(),
		totals: s.totals, settings: s.settings, seq: s.seq, time: s.time,
	}
}

func (s *State) apply(event *boardlogv1.Event) {
	s.seq, s.time = event.GetSeq(), event.GetTime().AsTime()
	stamp := func(entry Entry) Entry {
		entry.Seq = s.seq
		if !event.GetHousekeeping() {
			entry.UnixMicro = s.time.UnixMicro()
		}
		return entry
	}
	for _, change := range event.GetChanges() {
		key := change.GetKey()
		entry := stamp(s.Entry(key))
		entry.Record = change.GetAfter()
		s.put(key, entry)
		if cardID := api.CardIDOf(key); cardID != "" {
			if card := s.Entry(api.CardKey(cardID)); card.Record != nil && card.Seq != s.seq {
				s.entries.Set(api.CardKey(cardID), stamp(card))
			}
		}
	}
	if s.totals.lastRedaction == s.seq {
		for _, change := range event.GetChanges() {
			s.blankRedactedColors(change.GetKey())
		}
	}
}

// put stores entry at key, or removes the key if entry has no record. It also updates the indexes and totals.
func (s *State) put(key string, entry Entry) {
	var old Entry
	if entry.Record == nil {
		old, _ = s.entries.Delete(key)
	} else {
		old, _ = s.entries.Set(key, entry)
	}
	if key == api.BoardKey {
		s.settings = entry.Record.GetBoard()
	}
	s.reorder(key, old.Record, entry.Record)
	s.retally(key, old.Record, entry.Record)
}
