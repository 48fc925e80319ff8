package reports

import (
	"fmt"
	"math"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const secondsPerDay = 24 * 60 * 60

// day is a date, as the number of days since 1970-01-01.
type day int32

// The years 1 to 9999, in which dates sort as text.
const (
	firstDay day = -719162
	lastDay  day = 2932896
)

// dayOf returns the local date at a time, given the offset from UTC.
func dayOf(unixSeconds int64, offsetSeconds int) day {
	days := math.Floor(float64(unixSeconds+int64(offsetSeconds)) / secondsPerDay)
	return day(min(max(days, float64(firstDay)), float64(lastDay)))
}

func dayOfEvent(event *boardlogv1.Event) day {
	return dayOf(event.GetTime().GetSeconds(), int(event.GetUtcOffsetSeconds()))
}

func (d day) time() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (d day) String() string { return d.time().Format(time.DateOnly) }

// days is a range that includes both of its ends.
type days struct{ from, to day }

func (r days) hold(d day) bool { return r.from <= d && d <= r.to }

// parseDays reads a request's dates. One that is empty leaves that end open.
func parseDays(fromDate, toDate string) (days, error) {
	from, err := parseDay("fromDate", fromDate, firstDay)
	if err != nil {
		return days{}, err
	}
	to, err := parseDay("toDate", toDate, lastDay)
	if err == nil && to < from {
		err = refusal.New(refusal.Invalid, "the range ends on %s, before it starts on %s", to, from)
	}
	return days{from, to}, err
}

func parseDay(field, date string, ifEmpty day) (day, error) {
	if date == "" {
		return ifEmpty, nil
	}
	midnight, err := time.Parse(time.DateOnly, date)
	if err != nil {
		return 0, refusal.New(refusal.Invalid, "%s is %q, and must be a date such as 2026-03-08", field, date)
	}
	return dayOf(midnight.Unix(), 0), nil
}

// calendar numbers the periods of one length consecutively.
type calendar boardlogv1.Period

func (c calendar) number(d day) int {
	switch boardlogv1.Period(c) {
	case boardlogv1.Period_PERIOD_DAY:
		return int(d)
	case boardlogv1.Period_PERIOD_MONTH:
		year, month, _ := d.time().Date()
		return 12*year + int(month) - 1
	case boardlogv1.Period_PERIOD_YEAR:
		return d.time().Year()
	default:
		return 0
	}
}

func (c calendar) name(number int) string {
	switch boardlogv1.Period(c) {
	case boardlogv1.Period_PERIOD_DAY:
		return day(number).String()
	case boardlogv1.Period_PERIOD_MONTH:
		return fmt.Sprintf("%04d-%02d", number/12, number%12+1)
	case boardlogv1.Period_PERIOD_YEAR:
		return fmt.Sprintf("%04d", number)
	default:
		return ""
	}
}
