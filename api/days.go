package api

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// WithDue is a card or a checklist item.
type WithDue interface {
	GetDue() *timestamppb.Timestamp
	GetDueDay() string
	GetDueUtcOffsetSeconds() int32
}

// DueDay returns the day of an all-day due date, such as "2027-03-01", or "" if the date has a time or is absent.
// Use it in place of the record's own field, which an older server leaves behind when it changes the date.
func DueDay(record WithDue) string {
	return dayIfShown(record.GetDueDay(), "23:59:59", record.GetDue(), record.GetDueUtcOffsetSeconds())
}

// StartDay is DueDay for a card's start.
func StartDay(card *boardlogv1.Card) string {
	return dayIfShown(card.GetStartDay(), "00:00:00", card.GetStart(), card.GetStartUtcOffsetSeconds())
}

// dayIfShown returns day if a clock with the given offset shows that day and time at the instant.
func dayIfShown(day, clock string, at *timestamppb.Timestamp, offsetSeconds int32) string {
	if day == "" || at == nil || at.GetNanos() != 0 {
		return ""
	}
	if at.AsTime().Add(time.Duration(offsetSeconds)*time.Second).Format(time.DateTime) != day+" "+clock {
		return ""
	}
	return day
}
