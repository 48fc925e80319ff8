package board

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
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

// zoneWords holds the words of IANA names that are not spelled with just their first letter in capitals.
var zoneWords = strings.Fields(`ACT CDT CET CHAT CST EDT EET EST GB GMT HST IN LHI MDT MET MST NSW NZ PDT PRC PST ROC ROK SU UCT US
	UTC WET au es of BajaNorte BajaSur ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo`)

var zoneWord = regexp.MustCompile(`[a-z]+`)

// ZoneName returns the IANA spelling of a time zone that was typed in any letter case, or with spaces for
// underscores. It returns any other text as it is.
func ZoneName(typed string) string {
	const longest = 100
	if len(typed) > longest || zone(typed) != nil {
		return typed
	}
	name := zoneWord.ReplaceAllStringFunc(strings.Join(strings.Fields(strings.ToLower(typed)), "_"), func(word string) string {
		if i := slices.IndexFunc(zoneWords, func(spelled string) bool { return strings.EqualFold(spelled, word) }); i >= 0 {
			return zoneWords[i]
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
	if name == "" || zone(name) == nil {
		return typed
	}
	return name
}

// utcOffset returns a time zone's offset in seconds at a given time. An unknown zone counts as
// UTC, so a board stays writable if a newer build gave it a zone that this build doesn't know.
func utcOffset(zoneName string, at time.Time) int32 {
	_, seconds := at.In(cmp.Or(zone(zoneName), time.UTC)).Zone()
	return int32(seconds) // An offset is less than a day.
}
