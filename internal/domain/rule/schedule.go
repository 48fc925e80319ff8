package rule

import (
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/boardlog/boardlog/internal/domain/limits"
)

// schedule is a parsed cron expression. The library only ever sees wall-clock times, written as UTC, because in a
// real time zone it skips a time that the clocks jump over and repeats one that they show twice.
type schedule struct{ spec *cron.SpecSchedule }

var (
	scheduleFields = []string{"minute", "hour", "day of month", "month", "day of week"}
	scheduleNames  = []string{"@hourly", "@daily", "@weekly", "@monthly", "@yearly"}
)

func parseSchedule(text string) (schedule, error) {
	if err := limits.ScheduleBytes.Check(len(text)); err != nil {
		return schedule{}, err
	}
	fields := strings.Fields(text)
	text = strings.Join(fields, " ")
	switch {
	case strings.Contains(text, "="):
		return schedule{}, invalid("schedule: leave the time zone out, since a schedule uses that of its board")
	case slices.Contains(scheduleNames, text):
	case len(fields) != len(scheduleFields):
		return schedule{}, invalid(`schedule: %.80q is not five fields (%s) such as "0 9 * * mon", or one of %s`,
			text, strings.Join(scheduleFields, ", "), strings.Join(scheduleNames, ", "))
	default:
		if err := checkScheduleFields(fields); err != nil {
			return schedule{}, err
		}
	}
	parsed, err := cron.ParseStandard(text)
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return schedule{}, invalid("schedule: %v", err)
	}
	spec.Location = time.UTC
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return schedule{}, invalid("schedule: %q names a day that never comes", text)
	}
	return schedule{spec}, nil
}

// checkScheduleFields parses each field by itself, because the library's errors don't say which field is wrong.
func checkScheduleFields(fields []string) error {
	for i, field := range fields {
		alone := slices.Repeat([]string{"*"}, len(fields))
		alone[i] = field
		if slices.Contains(strings.Split(field, ","), "") {
			return invalid("schedule: field %d (%s): %q has an empty value", i+1, scheduleFields[i], field)
		}
		if _, err := cron.ParseStandard(strings.Join(alone, " ")); err != nil {
			return invalid("schedule: field %d (%s): %v", i+1, scheduleFields[i], err)
		}
	}
	return nil
}

// next returns the first scheduled instant after a given one, or the zero time if there is none for years.
//
// A time that the clocks jump over comes at the jump, and a time that they show twice comes only the first time.
// A schedule for every hour of the day ignores clock changes, and so keeps its pace.
func (s schedule) next(after time.Time, zone *time.Location) time.Time {
	const allHours = 1<<24 - 1
	hourly := s.spec.Hour&allHours == allHours
	// Each turn searches one period in which the zone's offset stays the same.
	for within := after.In(zone); ; {
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) {
			end = within.Add(24 * time.Hour) // ZoneBounds ends the last period of a leap year a day early.
		}
		offset, from := offsetAt(within), after
		if !start.IsZero() {
			first := start
			if !hourly {
				// The wall clock goes on from where the last period left it.
				first = start.Add(offsetAt(start.Add(-time.Second)) - offset)
			}
			if start.After(after) || first.After(after) {
				from = first.Add(-time.Second)
			}
		}
		wall := s.spec.Next(from.UTC().Add(offset))
		switch at := wall.Add(-offset); {
		case wall.IsZero():
			return time.Time{}
		case at.Before(start):
			return start.UTC()
		case end.IsZero() || at.Before(end):
			return at
		}
		within = end
	}
}

func offsetAt(local time.Time) time.Duration {
	_, seconds := local.Zone()
	return time.Duration(seconds) * time.Second
}
