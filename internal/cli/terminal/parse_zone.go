package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// offsetsByAbbreviation holds the abbreviations that have one meaning in the time zone database today. CST, CDT,
// IST and PST each have several.
var offsetsByAbbreviation = map[string]string{
	"UTC": "+00", "GMT": "+00", "WET": "+00", "WEST": "+01", "BST": "+01", "CET": "+01", "CEST": "+02", "EET": "+02", "EEST": "+03",
	"MSK": "+03", "WAT": "+01", "CAT": "+02", "SAST": "+02", "EAT": "+03", "IDT": "+03", "PKT": "+05", "WIB": "+07", "WITA": "+08",
	"WIT": "+09", "HKT": "+08", "JST": "+09", "KST": "+09", "AWST": "+08", "ACST": "+0930", "ACDT": "+1030", "AEST": "+10",
	"AEDT": "+11", "CHST": "+10", "NZST": "+12", "NZDT": "+13", "SST": "-11", "HST": "-10", "HDT": "-09", "AKST": "-09",
	"AKDT": "-08", "PDT": "-07", "MST": "-07", "MDT": "-06", "EST": "-05", "EDT": "-04", "AST": "-04", "ADT": "-03",
	"NST": "-0330", "NDT": "-0230",
}

// inZone returns the span in which clocks show wall, in the zone that was typed after it, or else in the default one.
func inZone(wall time.Time, length time.Duration, typed string, byDefault *time.Location) (Span, error) {
	name := strings.ToUpper(strings.TrimSpace(typed))
	if at, ok := atOffset(wall, name); ok && !strings.HasPrefix(typed, " ") {
		return Span{at, at}, nil // This is the form of RFC 3339, which programs write for an instant.
	}
	at, err := instantOf(wall, name, byDefault)
	return Span{at, at.Add(length - 1)}, err
}

func instantOf(wall time.Time, zoneName string, byDefault *time.Location) (time.Time, error) {
	if zoneName == "" {
		return onTheClock(wall, byDefault)
	}
	// The default zone's own abbreviation comes first, so a time that a command printed always goes back in.
	for _, at := range readings(wall, byDefault) {
		if abbreviation, _ := at.Zone(); strings.EqualFold(abbreviation, zoneName) {
			return at, nil
		}
	}
	if at, ok := atOffset(wall, cmp.Or(offsetsByAbbreviation[zoneName], zoneName)); ok {
		return at, nil
	}
	if zone, err := Zone(zoneName); err == nil {
		return onTheClock(wall, zone)
	}
	return wall, fmt.Errorf("the zone %q %w or unknown: write a UTC offset such as -06:00, or a name such as America/Chicago",
		zoneName, ErrAmbiguousTime)
}

// atOffset returns the instant at which clocks at a UTC offset show wall.
func atOffset(wall time.Time, offset string) (time.Time, bool) {
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if parsed, err := time.Parse(layout, offset); err == nil {
			_, seconds := parsed.Zone()
			return wall.Add(-time.Duration(seconds) * time.Second), true
		}
	}
	return wall, false
}
