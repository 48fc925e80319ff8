package terminal

import (
	"fmt"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	// nameWidth is the most that a chart shows of a name.
	nameWidth = 40
	// A bar takes the room that its table leaves, within these bounds.
	shortestBar, longestBar = 10, 60
)

// shades tell the parts of a stacked bar apart without colour. They repeat after the last.
var shades = []rune("█░▓▒#=+o*x")

func shade(index int) string { return string(shades[index%len(shades)]) }

// chart returns a table with a bar after each row, made of that row's parts. The largest fills
// what is left of width.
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

// bar rounds where each part ends, so that the errors don't add up. It is empty only for nothing.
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

// under returns a number aligned to the right of a column's title.
func under[N uint32 | uint64](title string, number N) string {
	return fmt.Sprintf("%*d", len(title), number)
}

// length returns a duration in its two largest units, such as "3d 4h", or "-" for none.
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

// periodAfter returns the day, month or year that follows another, or "" if that is none.
func periodAfter(period string) string {
	for _, form := range periodForms {
		if start, err := time.Parse(form.layout, period); err == nil {
			return start.AddDate(form.years, form.months, form.days).Format(form.layout)
		}
	}
	return ""
}

// ParseDates reads a year, a month or a time, and returns the first and the last date of it.
// "" gives "".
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
	span, err := ParseTime(text, now)
	if err != nil {
		return "", "", fmt.Errorf(
			"%q is not a date: write 2026-03-01, 2026-03, 2026, today, yesterday, or how long ago, such as 30d or 4w",
			text,
		)
	}
	date := span.First.In(now.Location()).Format(time.DateOnly)
	return date, date, nil
}
