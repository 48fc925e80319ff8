package schema

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// DateField is a date that can be all-day. A record holds it in three fields, such as due, due_day and
// due_utc_offset_seconds, which change together.
type DateField string

// The dates that can be all-day.
const (
	Start DateField = "start"
	Due   DateField = "due"
)

// Date is the value of a DateField. The zero Date means that there is none.
type Date struct {
	At *timestamppb.Timestamp
	// Day is set only for an all-day date. At is then the first second of that day for a start, and the last one
	// for a due date, on a clock that is OffsetSeconds ahead of UTC.
	Day           string
	OffsetSeconds int32
}

// Equal reports whether two dates are the same day, or else the same instant.
func (d Date) Equal(other Date) bool {
	return d.Day == other.Day && (d.Day != "" || proto.Equal(d.At, other.At))
}

// DateFieldOf returns the date that a field of a record, a command or a base is a part of, or "".
func DateFieldOf(field protoreflect.FieldDescriptor) DateField {
	switch field.Name() {
	case "start", "start_day", "start_utc_offset_seconds":
		return Start
	case "due", "due_day", "due_utc_offset_seconds":
		return Due
	}
	return ""
}

// Get returns the date in a card or a checklist item. It ignores a day that an older build has left behind.
func (f DateField) Get(record proto.Message) Date {
	var date Date
	if card, ok := record.(*boardlogv1.Card); ok && f == Start {
		date = Date{card.GetStart(), api.StartDay(card), card.GetStartUtcOffsetSeconds()}
	} else if withDue, ok := record.(api.WithDue); ok && f == Due {
		date = Date{withDue.GetDue(), api.DueDay(withDue), withDue.GetDueUtcOffsetSeconds()}
	}
	if date.Day == "" {
		date.OffsetSeconds = 0
	}
	return date
}

// Set stores the date in a card or a checklist item.
func (f DateField) Set(record proto.Message, date Date) {
	switch record := record.(type) {
	case *boardlogv1.ChecklistItem:
		record.Due, record.DueDay, record.DueUtcOffsetSeconds = date.At, date.Day, date.OffsetSeconds
	case *boardlogv1.Card:
		if f == Start {
			record.Start, record.StartDay, record.StartUtcOffsetSeconds = date.At, date.Day, date.OffsetSeconds
		} else {
			record.Due, record.DueDay, record.DueUtcOffsetSeconds = date.At, date.Day, date.OffsetSeconds
		}
	}
}

// OnDay returns the all-day date for a day such as "2027-03-01" in a time zone, or false if there is no such day.
func (f DateField) OnDay(day string, zone *time.Location) (Date, bool) {
	wall, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return Date{}, false
	}
	at := startOfDay(wall, zone)
	if f == Due {
		next := wall.AddDate(0, 0, 1)
		wall, at = next.Add(-time.Second), startOfDay(next, zone).Add(-time.Second)
	}
	date := Date{At: timestamppb.New(at), Day: day, OffsetSeconds: int32(wall.Sub(at).Seconds())}
	return date, date.At.IsValid()
}

// startOfDay returns the first instant of a day in a zone. midnight is the start of that day in UTC.
// A change of the clocks can skip or repeat midnight, so the offsets before and after it are both tried.
func startOfDay(midnight time.Time, zone *time.Location) time.Time {
	offsetAt := func(at time.Time) time.Duration {
		_, seconds := at.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(midnight.AddDate(0, 0, -1)), offsetAt(midnight.AddDate(0, 0, 1))
	if early := midnight.Add(-max(before, after)); offsetAt(early) == max(before, after) {
		return early
	}
	return midnight.Add(-min(before, after))
}
