package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Narrator formats a board's events, in order, as lines of text. It remembers names from earlier events, so a
// label is shown with the name that it had at the time, even if it has been deleted since.
type Narrator struct {
	names Names
	seen  map[string]*boardlogv1.Record
}

// NewNarrator returns a Narrator. It uses names to look up any name that it has not seen in an event.
func NewNarrator(names Names) *Narrator {
	return &Narrator{names: names, seen: map[string]*boardlogv1.Record{}}
}

// Skip remembers the names in an event, without formatting the event. Call it for events that are not printed.
func (n *Narrator) Skip(event *boardlogv1.Event) {
	for _, change := range event.GetChanges() {
		record := recordOf(change)
		if record.GetList() != nil || record.GetLabel() != nil || record.GetField() != nil || record.GetRule() != nil {
			n.seen[change.GetKey()] = record
		}
	}
}

// Line formats an event as one line: its number, time, actor, and what happened.
func (n *Narrator) Line(event *boardlogv1.Event) string {
	return fmt.Sprintf("%4d  %s  %s", event.GetSeq(), Time(event.GetTime(), n.names.Zone), n.Sentence(event))
}

// Sentence says who did what in an event.
func (n *Narrator) Sentence(event *boardlogv1.Event) string {
	return n.knowing(event).doer(event) + " " + n.Effect(event)
}

// knowing returns the names as they are just after an event.
func (n *Narrator) knowing(event *boardlogv1.Event) Names {
	n.Skip(event)
	names := n.names
	names.Record = func(key string) *boardlogv1.Record {
		if record, ok := n.seen[key]; ok {
			return record
		}
		return n.names.Record(key)
	}
	return names
}

// Effect is Sentence without who did it.
func (n *Narrator) Effect(event *boardlogv1.Event) string {
	telling := n.knowing(event).telling(event)
	line := telling.sentence()
	if event.GetType() == api.EventRecordRewound && telling.change.GetBefore() == nil {
		line += " (brought back)"
	} else if event.GetType() == api.EventRecordRewound && telling.change.GetAfter() == nil {
		line += " (removed)"
	}
	if event.GetUndoesSeq() != 0 {
		line += fmt.Sprintf(" (undoes %d)", event.GetUndoesSeq())
	}
	if cause := event.GetCause(); cause.GetSeq() != 0 && cause.GetBoardId() == "" {
		line += fmt.Sprintf(" (after %d)", cause.GetSeq())
	}
	return line
}

// telling prepares to describe an event, in which its card has the title that it had then.
func (n Names) telling(event *boardlogv1.Event) telling {
	names := n
	names.Record = func(key string) *boardlogv1.Record {
		if card := event.GetCard(); card != nil && key == api.CardKey(card.GetId()) {
			return &boardlogv1.Record{Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{Title: card.GetTitle()}}}
		}
		return n.Record(key)
	}
	return telling{names, event, mainChange(event)}
}

// mainChange returns the change that an event is mainly about: the first change to the kind of record named in
// the event's type. For example, for a deleted checklist it returns the change to the checklist, not to its
// items.
func mainChange(event *boardlogv1.Event) *boardlogv1.Change {
	kind, _, _ := strings.Cut(event.GetType(), ".")
	kind = cmp.Or(map[string]string{api.EventCardFieldSet: "fieldvalue", api.EventRecordRedacted: "redaction"}[event.GetType()], kind)
	changes := event.GetChanges()
	at := slices.IndexFunc(changes, func(change *boardlogv1.Change) bool {
		message := content(recordOf(change))
		return message != nil && strings.EqualFold(string(message.Descriptor().Name()), kind)
	})
	if len(changes) == 0 {
		return nil
	}
	return changes[max(at, 0)]
}

// Filter selects events. An event must match every field that is set.
type Filter struct {
	CardID    string
	RequestID string
	// Actor reports whether the events of a user should be selected.
	Actor func(userID string) bool
	// Types holds full event types, such as "card.moved", or prefixes before the dot, such as "comment".
	Types []string
	// Since and Until are both included.
	Since, Until time.Time
}

// Match reports whether event is selected.
func (f Filter) Match(event *boardlogv1.Event) bool {
	return (f.CardID == "" || isAbout(event, f.CardID)) &&
		(f.RequestID == "" || f.RequestID == event.GetRequestId() || f.RequestID == api.RecoveryOf(event.GetRequestId())) &&
		schema.AnyTypeMatches(f.Types, event.GetType()) &&
		!event.GetTime().AsTime().Before(f.Since) && !f.Passed(event) &&
		(f.Actor == nil || f.Actor(event.GetActorId()))
}

// Passed reports whether event, and so every later one, comes after Until.
func (f Filter) Passed(event *boardlogv1.Event) bool {
	return !f.Until.IsZero() && event.GetTime().AsTime().After(f.Until)
}

func isAbout(event *boardlogv1.Event, cardID string) bool {
	if event.GetCard() != nil {
		return event.GetCard().GetId() == cardID
	}
	return !event.GetHousekeeping() && slices.ContainsFunc(event.GetChanges(), func(change *boardlogv1.Change) bool {
		return api.CardIDOf(strings.TrimPrefix(change.GetKey(), api.RedactionKey(""))) == cardID
	})
}
