package board

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// date is a date in a command or a base: an instant, a day, explicitly "no date" (none), or not given at all.
type date struct {
	at   *timestamppb.Timestamp
	day  string
	none bool
}

func (d date) given() bool { return d != date{} }

// matches reports whether a record's date is the one that d names. A client that knows no all-day dates names one by
// its instant.
func (d date) matches(current schema.Date) bool {
	if d.at == nil && d.day != "" {
		return d.day == current.Day
	}
	return proto.Equal(d.at, current.At)
}

func (d date) String() string { return cmp.Or(formatDate(d.at), d.day) }

func formatStoredDate(stored schema.Date) string { return cmp.Or(stored.Day, formatDate(stored.At)) }

// setDate stores proposed in a card or an item, unless it is not given. It records a conflict as set does.
func (u *update) setDate(record proto.Message, field schema.DateField, zone *time.Location, proposed, base date) error {
	for _, d := range []date{proposed, base} {
		if d.none && (d.at != nil || d.day != "") {
			return invalid("%s is given both as a date and as none", field)
		}
		if err := checkDay(d.day); err != nil {
			return err
		}
	}
	if proposed.at != nil && proposed.day != "" {
		return invalid("%s is given both as a time and as a day; keep one of them", field)
	}
	current := field.Get(record)
	// An older client that sends a date back unchanged sends only its instant. The date then stays all-day.
	if !proposed.given() || proposed.matches(current) {
		return nil
	}
	if base.given() && !base.matches(current) {
		u.clash(string(field), base.String(), formatStoredDate(current), proposed.String())
	}
	next, ok := schema.Date{At: proposed.at}, true
	if proposed.day != "" {
		next, ok = field.OnDay(proposed.day, zone)
	}
	if !ok {
		return errTimeOutOfRange()
	}
	field.Set(record, next)
	return nil
}

// initDate gives a new card or item a date.
func (tx *transaction) initDate(record proto.Message, field schema.DateField, proposed date) error {
	return new(update).setDate(record, field, tx.state.Zone(), proposed, date{})
}

// applyRuleDue gives a new card the due date that its rule asks for, if there is one. A copy of an all-day card stays
// all-day if the new date is a whole number of days from the original's.
func (tx *transaction) applyRuleDue(card *boardlogv1.Card) {
	if tx.newCardDue == nil {
		return
	}
	const daySeconds = 24 * 60 * 60
	original, next := schema.Due.Get(card), schema.Date{At: tx.newCardDue}
	if original.Day != "" && (next.At.GetSeconds()-original.At.GetSeconds())%daySeconds == 0 {
		day := next.At.AsTime().Add(time.Duration(original.OffsetSeconds) * time.Second).Format(time.DateOnly)
		if allDay, ok := schema.Due.OnDay(day, tx.state.Zone()); ok {
			next = allDay
		}
	}
	schema.Due.Set(card, next)
}

// revertDates undoes a change to the dates of a card or an item. The fields of one date count as one value.
func (u *update) revertDates(current, before, after proto.Message) {
	for _, field := range []schema.DateField{schema.Start, schema.Due} {
		switch is, was, became := field.Get(current), field.Get(before), field.Get(after); {
		case was.Equal(became) || is.Equal(was):
		case is.Equal(became):
			field.Set(current, was)
		default:
			u.clash(string(field), formatStoredDate(became), formatStoredDate(is), formatStoredDate(was))
		}
	}
}

func checkDay(day string) error {
	if day == "" {
		return nil
	}
	if _, err := time.Parse(time.DateOnly, day); err != nil {
		return invalid("%.40q is not a day of the calendar; write year, month and day, such as 2027-03-01", day)
	}
	return nil
}

func errTimeOutOfRange() error { return invalid("a time must lie between the years 1 and 9999") }
