package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/board"
)

const minuteLayout = "2006-01-02 15:04"

// Zone returns the IANA time zone for the first name that is not empty, or UTC if all are empty. The name
// "local" means this machine's time zone.
func Zone(names ...string) (*time.Location, error) {
	name := cmp.Or(names...)
	if strings.EqualFold(name, "local") {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(board.ZoneName(name))
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone: give one such as Europe/Berlin, UTC or local", name)
	}
	return zone, nil
}

// Time formats a timestamp to the second, with its zone. It returns "" for nil.
func Time(at *timestamppb.Timestamp, zone *time.Location) string {
	if at == nil {
		return ""
	}
	return at.AsTime().In(zone).Format(time.DateTime + " MST")
}

// Span is the range of time that the user's input covers, including both ends. A date covers a whole day, and
// 14:30 a whole minute. A time with a UTC offset, or a time relative to now, is a single instant.
type Span struct{ First, Last time.Time }

func day(year int, month time.Month, date int, zone *time.Location) Span {
	start := func(date int) time.Time {
		at := time.Date(year, month, date, 0, 0, 0, 0, zone)
		// A clock change skipped this midnight, so time.Date returned a time on the previous evening.
		if at.Hour() > 12 {
			_, at = at.ZoneBounds()
		}
		return at
	}
	return Span{start(date), start(date + 1).Add(-1)}
}

// readings returns the instants at which clocks in zone show the date and time in wall, which is given as UTC.
// It may return the same instant twice.
func readings(wall time.Time, zone *time.Location) []time.Time {
	var found []time.Time
	for _, nearby := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(nearby).In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := at.Zone(); actual == offset {
			found = append(found, at)
		}
	}
	return found
}

// onTheClock returns the one reading of wall in zone. It fails if a clock change skipped or repeated that time.
func onTheClock(wall time.Time, zone *time.Location) (time.Time, error) {
	found := readings(wall, zone)
	switch {
	case len(found) == 0:
		return wall, fmt.Errorf("the clocks in %s skipped %s: give a time before or after that", zone, wall.Format(minuteLayout))
	case !found[0].Equal(found[len(found)-1]):
		return wall, fmt.Errorf("the clocks in %s showed %s twice: write %s or %s",
			zone, wall.Format(minuteLayout), found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
	}
	return found[0], nil
}

// Point is a place in a board's history: just after event Seq, or after the last event at or before
// Time. With neither, it is the present.
type Point struct {
	Seq  *uint64
	Time *timestamppb.Timestamp
}

// ParsePoint parses an event's number, a cursor or a time. Empty text means the present.
func ParsePoint(text string, now time.Time) (Point, error) {
	if text == "" || strings.EqualFold(text, "now") {
		return Point{}, nil
	}
	if cursor, err := api.ParseCursor(text); err == nil {
		return Point{Seq: &cursor.Seq}, nil
	}
	span, err := ParseTime(text, now)
	if err != nil {
		return Point{}, fmt.Errorf("%w; an event's number will do too", err)
	}
	return Point{Time: timestamppb.New(span.Last)}, nil
}
