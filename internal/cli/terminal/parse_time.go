package terminal

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ErrAmbiguousTime is in the error for a text that people read in more than one way.
var ErrAmbiguousTime = errors.New("is ambiguous")

var (
	relativeForm = regexp.MustCompile(`^(in |[+-])?([0-9]{1,5}|an? )\s*([a-z]+)( ago| from now)?$`)
	// clockForm splits a text into a day, a time of day, am or pm, and a zone.
	clockForm = regexp.MustCompile(`^(.*?)(?:,? (?:at )?|t)([0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?)(?: ?([ap]m)\b)?(.*)$`)
	// yearLastForm matches dates such as 3/1/2026, which is in March for some people and in January for others.
	yearLastForm = regexp.MustCompile(`^[0-9]{1,2}[/.-][0-9]{1,2}([/.-]([0-9]{2}|[0-9]{4}))?\.?($|[ ,t])`)

	dayWords    = map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
	}
)

// unit is a length of time. Days and months follow the calendar, so a day is not always 24 hours.
type unit struct {
	length       time.Duration
	days, months int
}

var units = map[string]unit{
	"s": {length: time.Second}, "sec": {length: time.Second}, "second": {length: time.Second},
	"m": {length: time.Minute}, "min": {length: time.Minute}, "minute": {length: time.Minute},
	"h": {length: time.Hour}, "hr": {length: time.Hour}, "hour": {length: time.Hour},
	"d": {days: 1}, "day": {days: 1}, "w": {days: 7}, "week": {days: 7},
	"mo": {months: 1}, "month": {months: 1}, "y": {months: 12}, "year": {months: 12},
}

// ParseTime parses a time that a user typed. A time without a zone is read in the time zone of now. It never
// guesses: a text with two meanings is refused.
func ParseTime(typed string, now time.Time) (Span, error) {
	typed = strings.Join(strings.Fields(typed), " ")
	text := strings.ToLower(typed)
	// 3M is months in some programs, and minutes in others.
	if at, ok := relative(text, now); ok && !strings.HasSuffix(strings.TrimRight(typed, "ago "), "M") {
		return Span{at, at}, nil
	}
	if date, ok := parseDate(text, now); ok {
		return day(date.Year(), date.Month(), date.Day(), now.Location()), nil
	}
	if wall, length, zone, ok := parseClock(text, now); ok {
		return inZone(wall, length, zone, now.Location())
	}
	if yearLastForm.MatchString(text) {
		return Span{}, fmt.Errorf("%q %w, because some people write the day first and others the month: "+
			"write the year, the month and the day, as in 2026-03-01", typed, ErrAmbiguousTime)
	}
	return Span{}, fmt.Errorf("%q is not a time: write 2026-03-01, \"2026-03-01 14:30\", 2026-03-01T14:30:00+01:00, "+
		"today, yesterday, how long ago, such as 90m, 2h or 3d, or how far ahead, such as +3d", typed)
}

// relative parses "now", and a distance from now such as "3d", "3 days ago", "+3d" or "in 3 days".
func relative(text string, now time.Time) (time.Time, bool) {
	parts := relativeForm.FindStringSubmatch(text)
	if parts == nil {
		return now, text == "now"
	}
	before, amount, name, after := parts[1], parts[2], parts[3], parts[4]
	if name != "ms" && name != "s" {
		name = strings.TrimSuffix(name, "s")
	}
	step, known := units[name]
	if !known || before != "" && after != "" {
		return now, false
	}
	n, err := strconv.Atoi(amount)
	if err != nil { // The amount is "a" or "an".
		n = 1
	}
	if before != "+" && before != "in " && after != " from now" {
		n = -n
	}
	at := now.AddDate(0, n*step.months, n*step.days)
	if step.months != 0 && at.Day() != now.Day() { // The month is too short for today's date, so take its last day.
		at = at.AddDate(0, 0, -at.Day())
	}
	if step.length != 0 {
		at = now.Add(time.Duration(n) * step.length)
	}
	return at, true
}

// parseDate returns the midnight of a date, as UTC.
func parseDate(text string, now time.Time) (time.Time, bool) {
	if days, ok := dayWords[text]; ok {
		return time.Date(now.Year(), now.Month(), now.Day()+days, 0, 0, 0, 0, time.UTC), true
	}
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, strings.Replace(text, ", ", " ", 1)); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

// parseClock parses a date with a time of day. It returns what the clock shows, as UTC, how long it shows that,
// and the rest of the text.
func parseClock(text string, now time.Time) (wall time.Time, length time.Duration, rest string, ok bool) {
	parts := clockForm.FindStringSubmatch(text)
	if parts == nil {
		return wall, 0, "", false
	}
	layout, length := "15:04", time.Minute
	if strings.Count(parts[2], ":") == 2 {
		layout, length = time.TimeOnly, time.Second
	}
	if parts[3] != "" {
		layout = strings.Replace(layout, "15", "3", 1) + "pm"
	}
	date, ok := parseDate(parts[1], now)
	clock, err := time.Parse(layout, parts[2]+parts[3])
	wall = time.Date(date.Year(), date.Month(), date.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), time.UTC)
	return wall, length - time.Duration(clock.Nanosecond()), parts[4], ok && err == nil
}
