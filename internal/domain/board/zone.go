package board

import (
	"cmp"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // Embed the time zone database, for machines that have none.
)

const defaultZone = "UTC"

var (
	// zoneName matches only names in IANA form. It rejects other file paths that time.LoadLocation would accept.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,31}(/[A-Z][\w+-]{0,31}){0,2}$`)
	// zones holds the locations loaded so far, by name: a few hundred at most.
	zones sync.Map
)

// zone returns the location with an IANA name, or nil if there is none.
func zone(name string) *time.Location {
	if name == "" || name == defaultZone {
		return time.UTC
	}
	if known, ok := zones.Load(name); ok {
		location, _ := known.(*time.Location)
		return location
	}
	if name == "Local" || !zoneName.MatchString(name) {
		return nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	zones.Store(name, location)
	return location
}

// utcOffset returns a time zone's offset in seconds at a given time. An unknown zone counts as
// UTC, so a board stays writable if a newer build gave it a zone that this build doesn't know.
func utcOffset(zoneName string, at time.Time) int32 {
	_, seconds := at.In(cmp.Or(zone(zoneName), time.UTC)).Zone()
	return int32(seconds) // An offset is less than a day.
}
