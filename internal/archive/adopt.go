package archive

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/importfile"
)

const (
	noteStandIns = "Other people became imported users, who have no access. Only an operator's import keeps user ids."
	noteMembers  = "Members were removed. Add them again to give them access."
	notePrivate  = "The board was visible to another workspace, and is now private."
	noteFuture   = "Events dated in the future got the time of the import."
)

// Adoption is how an export becomes a board of this server.
type Adoption struct {
	importfile.Target
	// KeepUsers keeps user ids and members. Only an operator may vouch for them.
	KeepUsers bool
}

// Adopt returns the export's history, and after it a board.imported that puts the board in the
// target's workspace with the caller as an admin. It uses up the export.
//
// Links between the halves of a move stay: the other half doesn't link back to this board, so the
// rules refuse to undo it.
func (e *Export) Adopt(adoption Adoption) (*importfile.Result, error) {
	var notes importfile.Notes
	people := e.adoptPeople(adoption, &notes)
	for _, event := range e.Events {
		// Time never goes backward, so one such event would date everything that follows the import.
		if event.GetTime().AsTime().After(adoption.Now) {
			notes.Add(noteFuture, 1, event.GetTime().AsTime().Format(time.RFC3339))
			event.Time = timestamppb.New(adoption.Now)
		}
	}
	last, err := e.importedEvent(adoption, &notes)
	if err != nil {
		return nil, err
	}
	e.Events[len(e.Events)-1].RequestContinues = false
	return importfile.Finish(append(e.Events, last), people, notes)
}

// adoptPeople returns the names of everyone but the caller, by the id that the events now have.
func (e *Export) adoptPeople(adoption Adoption, notes *importfile.Notes) map[string]string {
	people, replacements := map[string]string{}, map[string]string{}
	for _, userID := range e.UserIDs {
		if userID == adoption.CallerID {
			continue
		}
		name := importfile.PersonName(e.People[userID])
		if !adoption.KeepUsers {
			notes.Add(noteStandIns, 1, name)
			replacements[userID] = adoption.StandIn(userID, name)
		}
		people[cmp.Or(replacements[userID], userID)] = name
	}
	for _, event := range e.Events {
		replaceUsers(event, func(userID string) string { return cmp.Or(replacements[userID], userID) })
	}
	return people
}

func (e *Export) importedEvent(adoption Adoption, notes *importfile.Notes) (*boardlogv1.Event, error) {
	current := e.settingsAndMembers()
	settings := proto.CloneOf(current[api.BoardKey].GetBoard())
	if settings == nil {
		return nil, damaged("its events make no board")
	}
	if settings.GetWorkspaceId() != adoption.WorkspaceID && settings.GetVisibility() == boardlogv1.Visibility_VISIBILITY_WORKSPACE {
		notes.Add(notePrivate, 1, "")
		settings.Visibility = boardlogv1.Visibility_VISIBILITY_PRIVATE
	}
	settings.WorkspaceId, settings.TimeZone = adoption.WorkspaceID, cmp.Or(adoption.TimeZone, settings.GetTimeZone())
	zone, err := time.LoadLocation(settings.GetTimeZone())
	if err != nil {
		return nil, damaged("its time zone, %q, is unknown", importfile.Cut(settings.GetTimeZone(), 100))
	}
	_, offset := adoption.Now.In(zone).Zone()
	event := &boardlogv1.Event{
		Seq: uint64(len(e.Events)) + 1, Type: api.EventBoardImported, Time: timestamppb.New(adoption.Now),
		ActorId: adoption.CallerID, RequestId: adoption.RequestID, UtcOffsetSeconds: int32(offset),
	}
	change := func(key string, after *boardlogv1.Record) {
		if !proto.Equal(current[key], after) {
			event.Changes = append(event.Changes, &boardlogv1.Change{Key: key, Before: current[key], After: after})
		}
	}
	admin := adoption.Admin()
	change(api.BoardKey, &boardlogv1.Record{Key: api.BoardKey, Value: &boardlogv1.Record_Board{Board: settings}})
	change(admin.GetKey(), admin)
	for _, key := range slices.Sorted(maps.Keys(current)) {
		if !adoption.KeepUsers && key != api.BoardKey && key != admin.GetKey() {
			notes.Add(noteMembers, 1, "")
			change(key, nil)
		}
	}
	return event, nil
}

// settingsAndMembers returns the records that decide access, as the events leave them.
func (e *Export) settingsAndMembers() map[string]*boardlogv1.Record {
	records := map[string]*boardlogv1.Record{}
	for _, event := range e.Events {
		for _, change := range event.GetChanges() {
			switch key := change.GetKey(); {
			case change.GetAfter() == nil:
				delete(records, key)
			case key == api.BoardKey || strings.HasPrefix(key, api.MemberKey("")):
				records[key] = change.GetAfter()
			}
		}
	}
	return records
}
