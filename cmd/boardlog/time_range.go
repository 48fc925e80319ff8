package main

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// timeFlag is the name of a flag that takes a time, and what was typed for it.
type timeFlag struct{ name, text string }

// timeRange is the time from the start of one flag's value to the end of another's. An end that is not given is zero.
type timeRange struct {
	from, until terminal.Span
	zone        *time.Location
}

// parseRange refuses a range that ends before it starts.
func parseRange(from, until timeFlag, now time.Time) (timeRange, error) {
	first, fromErr := span(from.name, from.text, now)
	last, untilErr := span(until.name, until.text, now)
	parsed := timeRange{from: first, until: last, zone: now.Location()}
	if err := errors.Join(fromErr, untilErr); err != nil || until.text == "" || !last.Last.Before(first.First) {
		return parsed, err
	}
	advice := "swap them"
	if ahead, err := terminal.ParseTime("+"+until.text, now); err == nil && !ahead.Last.Before(first.First) {
		advice = fmt.Sprintf("%q means that long ago, so write %q for a time ahead", until.text, "+"+until.text)
	}
	return parsed, usagef("%s comes before %s: the range would run %s; %s", until.name, from.name, parsed, advice)
}

func (r timeRange) String() string {
	from, until := terminal.Time(timestamppb.New(r.from.First), r.zone), terminal.Time(timestamppb.New(r.until.Last), r.zone)
	switch {
	case r.until.Last.IsZero():
		return "from " + from
	case r.from.First.IsZero():
		return "until " + until
	}
	return "from " + from + " until " + until
}

// dependsOnZone reports whether an end is a day or a time on the clock, and not an instant.
func (r timeRange) dependsOnZone() bool {
	return !r.from.First.Equal(r.from.Last) || !r.until.First.Equal(r.until.Last)
}

// noteRange says which times a command has used, and in which zone it read them.
func (a *app) noteRange(what string, r timeRange) {
	a.note("%s %s. Times are in %s%s.", what, r, r.zone, wordIf(a.zoneName == "", "; --tz local uses this machine's zone"))
}
