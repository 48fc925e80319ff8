// Package trello turns the JSON export of a Trello board into a history of events. It does no I/O
// and has no clock: the same file and target give the same events.
//
// The board's final state matches the export. Earlier events have their original authors and
// times, as far as the file's actions and ids show them. Anything that is left out is reported in
// an import note. People's names are not stored in the events.
package trello

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

const untitled = "Untitled"

// dateLayouts are the date formats of Trello, and of scripts that rewrite an export. Each includes a time zone.
var dateLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700"}

var idPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// conversion holds the state for converting one export to a history. Most of its maps are keyed by Trello id.
type conversion struct {
	file   *export
	target importfile.Target
	zone   *time.Location
	notes  importfile.Notes
	plan   timeline

	actions actionIndex
	// names holds the name of everyone in the file. userIDs holds the boardlog id of each person that events mention.
	names, userIDs map[string]string
	// taken holds the record keys that are already in use.
	taken map[string]bool
	// claimed counts the keys from claim. Unlike the number of votes, it does not depend on the target.
	claimed int

	lists, labels map[string]*shared
	labelsByLook  map[label]*shared
	recovered     *shared
	fields        map[string]*field
	uploads       []Upload
}

// Convert returns the history of a Trello board. text must come from importfile.Trello.Open.
func Convert(text []byte, target importfile.Target) (*importfile.Result, error) {
	c, err := planned(text, target)
	if err != nil {
		return nil, err
	}
	events, err := c.plan.play(target.Now, board.ImportedEvent{
		Type: api.EventBoardImported, Time: target.Now, ActorID: target.CallerID, RequestID: target.RequestID,
		Put: c.members(),
	})
	if err != nil {
		return nil, err
	}
	people := c.standIns()
	return importfile.Finish(events, people, c.notes)
}

// planned reads an export, and plans all its events.
func planned(text []byte, target importfile.Target) (*conversion, error) {
	file, err := parse(text)
	if err != nil {
		return nil, err
	}
	zone, err := time.LoadLocation(target.TimeZone)
	if err != nil {
		return nil, err
	}
	c := &conversion{
		file: file, target: target, zone: zone,
		names: map[string]string{}, userIDs: map[string]string{}, taken: map[string]bool{},
		lists: map[string]*shared{}, labels: map[string]*shared{}, labelsByLook: map[label]*shared{},
		fields: map[string]*field{},
	}
	for trelloID, person := range file.people() {
		c.names[trelloID] = person.Name
	}
	c.indexActions()
	c.planBoard()
	c.planLists()
	c.planLabels()
	c.planFields()
	c.planCards()
	c.noteUnusedActions()
	return c, nil
}

// user returns the id of the user that represents a Trello member, or "" if trelloID is empty.
func (c *conversion) user(trelloID string) string {
	if trelloID != "" && c.userIDs[trelloID] == "" {
		c.names[trelloID] = cmp.Or(c.names[trelloID], "Unknown Trello user")
		c.userIDs[trelloID] = c.target.Mapped(trelloID)
		if c.userIDs[trelloID] == "" {
			c.userIDs[trelloID] = c.target.StandIn(trelloID, c.names[trelloID])
		}
	}
	return c.userIDs[trelloID]
}

// claim reserves and returns the record key for an entry of the file. It returns false if an earlier entry has
// that key.
func (c *conversion) claim(prefix, trelloID, name string) (key string, ok bool) {
	key = prefix + c.idFor(trelloID)
	if c.taken[key] {
		c.notes.Add(noteDuplicate, 1, name)
		return "", false
	}
	c.taken[key] = true
	c.claimed++
	return key, true
}

// idFor returns Trello's id, or a derived id if Trello's is missing or is not a valid boardlog id.
func (c *conversion) idFor(trelloID string) string {
	switch {
	case trelloID == "":
		return ids.Derived("entry", strconv.Itoa(c.claimed))
	case idPattern.MatchString(trelloID):
		return trelloID
	}
	return ids.Derived("id", trelloID)
}

// name makes a required name valid: it truncates a long name, and replaces a blank name with "Untitled".
func (c *conversion) name(name string) string {
	name = c.fit(name, limits.NameCharacters)
	if strings.TrimSpace(name) == "" {
		c.notes.Add(noteUnnamed, 1, "")
		return untitled
	}
	return name
}

func (c *conversion) fit(text string, limit limits.Limit) string {
	fitted := importfile.Cut(text, limit.Max)
	if len(fitted) < len(text) {
		c.notes.Add(noteCut, 1, text)
	}
	return fitted
}

// date returns nil for a date that is absent or cannot be read.
func (c *conversion) date(text string) *timestamppb.Timestamp {
	if text == "" {
		return nil
	}
	for _, layout := range dateLayouts {
		parsed, err := time.Parse(layout, text)
		if at := timestamppb.New(parsed); err == nil && at.IsValid() {
			return at
		}
	}
	c.notes.Add(noteBadDate, 1, text)
	return nil
}

// dayOrTime reads a start or a due date. Trello writes times, but other tools that write its format also write days.
func (c *conversion) dayOrTime(field schema.DateField, text string) schema.Date {
	if allDay, ok := field.OnDay(text, c.zone); ok {
		return allDay
	}
	return schema.Date{At: c.date(text)}
}

// when returns the time of a past action: date, or else the time encoded in trelloID, or else the
// zero time. A date in the future becomes the time of the import.
func (c *conversion) when(date, trelloID string) time.Time {
	at := c.date(date)
	switch {
	case at == nil:
		return c.timeInID(trelloID)
	case at.AsTime().After(c.target.Now):
		c.notes.Add(noteFuture, 1, date)
		return c.target.Now
	}
	return at.AsTime()
}

// timeInID returns the creation time that is encoded in a Trello id, or zero if the id holds no plausible time.
func (c *conversion) timeInID(trelloID string) time.Time {
	const idLength, timeDigits, firstYear = 24, 8, 2010
	if len(trelloID) != idLength {
		return time.Time{}
	}
	seconds, err := strconv.ParseInt(trelloID[:timeDigits], 16, 64)
	at := time.Unix(seconds, 0).UTC()
	if err != nil || at.Year() < firstYear || at.After(c.target.Now) {
		return time.Time{}
	}
	return at
}

// ranked returns a rank for each entry. Entries are ordered by position, and ties keep their order in the file.
func ranked[T any](entries []T, position func(*T) number) []string {
	order := make([]int, len(entries))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(position(&entries[a]), position(&entries[b])), a-b)
	})
	ranks := make([]string, len(entries))
	for i, rank := range board.Ranks(len(entries)) {
		ranks[order[i]] = rank
	}
	return ranks
}
