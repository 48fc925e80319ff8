package board

import (
	"cmp"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // A machine without a zone database still knows every zone.
)

const defaultZone = "UTC"

var (
	// zoneName admits only the spelling of IANA names, not other paths to the same files.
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

// utcOffset treats a zone that only a newer build knows as UTC, so that its board stays writable.
func utcOffset(zoneName string, at time.Time) int32 {
	_, seconds := at.In(cmp.Or(zone(zoneName), time.UTC)).Zone()
	return int32(seconds) // An offset is less than a day.
}
