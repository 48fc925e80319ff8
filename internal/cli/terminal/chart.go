package terminal

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	// nameWidth is the maximum width of a name in a chart.
	nameWidth = 40
	// A bar uses the width that is left beside its table, within these limits.
	shortestBar, longestBar = 10, 60
)

// shades are the characters that distinguish the parts of a stacked bar without colour. They are reused if a
// bar has more parts.
var shades = []rune("█░▓▒#=+o*x")

func shade(index int) string { return string(shades[index%len(shades)]) }

// chart returns a table with a stacked bar after each row. parts[i] holds the values for the bar of row i. The
// longest bar fills the width that the table leaves free.
func chart(header []string, rows [][]string, parts [][]uint64, width int) string {
	lines := strings.Split(strings.TrimSuffix(Table(header, rows), "\n"), "\n")
	taken, largest := 0, uint64(1)
	for _, line := range lines {
		taken = max(taken, uniseg.StringWidth(line)+2)
	}
	for _, row := range parts {
		largest = max(largest, sumOf(row))
	}
	cells := uint64(min(max(width-taken, shortestBar), longestBar))
	for i, row := range parts {
		lines[i+1] = strings.TrimRight(pad(lines[i+1], taken)+bar(row, largest, cells), " ")
	}
	return strings.Join(lines, "\n") + "\n"
}

// bar draws one stacked bar. It rounds the end position of each part, not its length, so that rounding errors
// don't add up. The bar is empty only if all parts are zero.
func bar(parts []uint64, largest, cells uint64) string {
	var drawn strings.Builder
	var sum, used uint64
	for i, part := range parts {
		sum += part
		end := max((sum*cells+largest/2)/largest, min(sum, 1))
		drawn.WriteString(strings.Repeat(shade(i), int(end-used)))
		used = end
	}
	return drawn.String()
}

func sumOf[N uint32 | uint64](numbers []N) (sum uint64) {
	for _, number := range numbers {
		sum += uint64(number)
	}
	return sum
}

// under formats a number right-aligned, to the width of its column's title.
func under[N uint32 | uint64](title string, number N) string {
	return fmt.Sprintf("%*d", len(title), number)
}

// length formats a duration in its two largest units, such as "3d 4h". It returns "-" for nil.
func length(duration *durationpb.Duration) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch seconds := duration.GetSeconds(); {
	case duration == nil:
		return "-"
	case seconds >= day:
		return fmt.Sprintf("%dd %dh", seconds/day, seconds%day/hour)
	case seconds >= hour:
		return fmt.Sprintf("%dh %dm", seconds/hour, seconds%hour/minute)
	case seconds >= minute:
		return fmt.Sprintf("%dm %ds", seconds/minute, seconds%minute)
	default:
		return fmt.Sprintf("%ds", seconds)
	}
}

// periodForms are the layouts of a day, a month and a year, with the step from each to the next.
var periodForms = []struct {
	layout              string
	years, months, days int
}{{time.DateOnly, 0, 0, 1}, {"2006-01", 0, 1, 0}, {"2006", 1, 0, 0}}

// periodAfter returns the day, month or year that follows period, or "" if period cannot be parsed.
func periodAfter(period string) string {
	for _, form := range periodForms {
		if start, err := time.Parse(form.layout, period); err == nil {
			return start.AddDate(form.years, form.months, form.days).Format(form.layout)
		}
	}
	return ""
}

// ParseDates parses a year, a month or a time, and returns the first and the last date that it covers. For
// empty text, both dates are empty.
func ParseDates(text string, now time.Time) (first, last string, err error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", "", nil
	}
	for _, form := range periodForms {
		if start, err := time.Parse(form.layout, text); err == nil {
			return start.Format(time.DateOnly), start.AddDate(form.years, form.months, form.days-1).Format(time.DateOnly), nil
		}
	}
	if month, err := time.Parse("2006-1", text); err == nil {
		return ParseDates(month.Format("2006-01"), now)
	}
	span, err := ParseTime(text, now)
	if errors.Is(err, ErrAmbiguousTime) {
		return "", "", err
	}
	if err != nil {
		return "", "", fmt.Errorf(
			"%q is not a date: write 2026-03-01, 2026-03, 2026, today, yesterday, or how long ago, such as 30d or 4w",
			text,
		)
	}
	date := span.First.In(now.Location()).Format(time.DateOnly)
	return date, date, nil
}
