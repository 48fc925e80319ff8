package board

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

func (tx *transaction) redact(command *boardlogv1.Redact) error {
	key := command.GetKey()
	if !isRedactable(key) {
		return invalid("%.80q is not the key of a record that holds text, such as cards/c1/comments/m1", key)
	}
	past := tx.request.Past.with(tx.events)
	if past.unseen[key] && tx.state.Get(key) == nil {
		return refusal.New(refusal.NotFound, "this board has never had a record at %q, so nothing was erased; check the key", key)
	}
	changes := tx.state.putting(tx.redactionOf(key))
	for _, other := range past.otherKeys(key) {
		// A record that exists at the old key now is visible and was not named by the command, so it is kept.
		if tx.state.Get(other) == nil {
			changes = append(changes, tx.state.putting(tx.redactionOf(other))...)
		}
	}
	for _, record := range tx.state.tree(key) {
		// Before is blanked too, so that the redaction event does not store another copy of the text.
		if blanked := blank(record); blanked != record {
			changes = append(changes, &boardlogv1.Change{Key: record.GetKey(), Before: blanked, After: unlessVoid(blanked)})
		}
	}
	return tx.emit(api.EventRecordRedacted, api.CardIDOf(key), changes)
}

func isRedactable(key string) bool {
	return isKey(key) && schema.KindAt(key).HasText() && schema.KindAt(key) != kindWorkspace
}

// redactionOf returns the redaction record for key, with the sequence number of the next event.
func (tx *transaction) redactionOf(key string) *boardlogv1.Record {
	note := &boardlogv1.Record{Key: api.RedactionKey(key), Value: &boardlogv1.Record_Redaction{Redaction: new(boardlogv1.Redaction)}}
	note = proto.CloneOf(cmp.Or(tx.state.Get(note.GetKey()), note))
	note.GetRedaction().Seq = tx.state.seq + 1
	return note
}

// Blank returns an event of this board without the text that was redacted later. It never modifies
// event. If there is nothing to blank, it returns event itself.
func (s *State) Blank(event *boardlogv1.Event) *boardlogv1.Event {
	seq := event.GetSeq()
	if seq > s.totals.lastRedaction || !s.touchesRedacted(event) {
		return event
	}
	event = proto.CloneOf(event)
	for _, change := range event.GetChanges() {
		if s.redacts(change.GetKey(), seq) {
			change.Before, change.After = blank(change.GetBefore()), blank(change.GetAfter())
		}
	}
	for key, text := range contextTexts(event.GetCard()) {
		if s.redacts(key, seq) {
			*text = ""
		}
	}
	return event
}

func (s *State) touchesRedacted(event *boardlogv1.Event) bool {
	for key := range contextTexts(event.GetCard()) {
		if s.redacts(key, event.GetSeq()) {
			return true
		}
	}
	return slices.ContainsFunc(
		event.GetChanges(),
		func(change *boardlogv1.Change) bool { return s.redacts(change.GetKey(), event.GetSeq()) },
	)
}

// contextTexts yields each text that a card context repeats, with the key of the record it is from.
func contextTexts(card *boardlogv1.CardContext) iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		if card != nil && yield(api.CardKey(card.GetId()), &card.Title) && yield(api.ListKey(card.GetListId()), &card.ListName) {
			yield(api.ListKey(card.GetFromListId()), &card.FromListName)
		}
	}
}

// redacts reports whether the text that key held at event seq has been redacted.
func (s *State) redacts(key string, seq uint64) bool {
	for note := api.RedactionKey(key); strings.Contains(note, "/"); note = note[:strings.LastIndexByte(note, '/')] {
		if redaction := s.Get(note).GetRedaction(); redaction != nil && redaction.GetSeq() >= seq {
			return true
		}
	}
	return false
}

// BlankPast returns an earlier state of this board without the text that has been redacted since.
func (s *State) BlankPast(past *State) *State {
	if past.seq >= s.totals.lastRedaction {
		return past
	}
	blanked := past.fork()
	for note := range s.WithPrefix(api.RedactionKey("")) {
		if note.GetRedaction().GetSeq() <= past.seq {
			continue
		}
		for _, record := range blanked.tree(strings.TrimPrefix(note.GetKey(), api.RedactionKey(""))) {
			entry := blanked.Entry(record.GetKey())
			entry.Record = blank(record)
			blanked.put(record.GetKey(), entry)
		}
	}
	return blanked
}

// HoldsRedacted reports whether an entry of a stored state has text that has been redacted.
func (s *State) HoldsRedacted(entry Entry) bool {
	return s.redacts(entry.Record.GetKey(), entry.Seq) && blank(entry.Record) != entry.Record
}

// MayHoldRedacted reports whether a state that was saved at event seq could contain redacted text.
// If not, HoldsRedacted is false for all of that state's entries.
func (s *State) MayHoldRedacted(seq uint64) bool {
	for note := range s.WithPrefix(api.RedactionKey("")) {
		if _, colored := coloredKey(note.GetKey()); colored || seq < note.GetRedaction().GetSeq() {
			return true
		}
	}
	return false
}

// blank returns a record without its text, or the same record if it has none.
func blank(record *boardlogv1.Record) *boardlogv1.Record {
	blanked := proto.CloneOf(record)
	for value := range schema.Values(blanked) {
		if schema.IsErasable(value.Content) && !isPlainColor(value) {
			value.Clear()
		}
	}
	return choose(proto.Equal(blanked, record), record, blanked)
}

// unlessVoid returns record, or nil if record is a description, a field value or data that blanking has left empty.
func unlessVoid(record *boardlogv1.Record) *boardlogv1.Record {
	if record.GetDescription() != nil && proto.Size(record.GetDescription()) == 0 ||
		record.GetFieldValue() != nil && proto.Size(record.GetFieldValue()) == 0 ||
		record.GetData() != nil && record.GetData().GetValue() == nil {
		return nil
	}
	return record
}

// Redacts reports whether any of events is a redaction. If so, older copies of the board still hold the erased text.
func Redacts(events []*boardlogv1.Event) bool {
	return slices.ContainsFunc(events, func(event *boardlogv1.Event) bool {
		return event.GetType() == api.EventRecordRedacted
	})
}

// BlankAll returns events without the text that the board has redacted.
func (s *State) BlankAll(events []*boardlogv1.Event) []*boardlogv1.Event {
	blanked := make([]*boardlogv1.Event, len(events))
	for i, event := range events {
		blanked[i] = s.Blank(event)
	}
	return blanked
}

// RedactedAfter reports whether the board has a redaction that came after event seq.
func (s *State) RedactedAfter(seq uint64) bool {
	for record := range s.WithPrefix(api.RedactionKey("")) {
		if s.Entry(record.GetKey()).Seq > seq {
			return true
		}
	}
	return false
}
