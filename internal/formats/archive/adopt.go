package archive

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

const (
	noteStandIns = "Other people became imported users, who have no access. Only an operator's import keeps user ids."
	noteMembers  = "Members were removed. Add them again to give them access."
	notePrivate  = "The board was visible to another workspace, and is now private."
	noteRules    = "Rules were paused. Read each one, and resume it to have it act as you."
	noteFuture   = "Events dated in the future got the time of the import."
)

// Adoption holds the options for importing an export as a board of this server.
type Adoption struct {
	importfile.Target
	// KeepUsers keeps user ids and members. Only an operator may ask for that.
	KeepUsers bool
}

// Adopt checks the export's history and adds a final board.imported event. That event puts the
// board in the target's workspace and makes the caller an admin.
//
// The events of a move between boards keep their link to the other board. That board's event does
// not link back to the new board, so the domain model refuses to undo the move.
func (e *Export) Adopt(ctx context.Context, adoption Adoption) (*importfile.Checked, error) {
	var notes importfile.Notes
	people, standIns := e.adoptPeople(adoption, &notes)
	checker, access := importfile.NewChecker(), accessRecords{}
	for event, err := range e.adopted(adoption, standIns, &notes) {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		if err := checker.Add(event); err != nil {
			return nil, err
		}
		access.apply(event)
	}
	last, err := e.importedEvent(access, adoption, &notes)
	if err != nil {
		return nil, err
	}
	if err := checker.Add(last); err != nil {
		return nil, err
	}
	history := func(yield func(*boardlogv1.Event, error) bool) {
		for event, err := range e.adopted(adoption, standIns, new(importfile.Notes)) {
			if !yield(event, err) || err != nil {
				return
			}
		}
		yield(last, nil)
	}
	return checker.Finish(history, people, notes)
}

// adopted returns the export's events as this server will store them.
func (e *Export) adopted(adoption Adoption, standIns map[string]string, notes *importfile.Notes) importfile.History {
	return func(yield func(*boardlogv1.Event, error) bool) {
		for event, err := range e.events {
			if err != nil {
				yield(nil, err)
				return
			}
			replaceUsers(event, func(userID string) string { return cmp.Or(standIns[userID], userID) })
			replaceUsersInDataKeys(event, standIns)
			e.replaceFiles(event, notes)
			// Event times never go backward, so one event in the future would give its time to all later events.
			if event.GetTime().AsTime().After(adoption.Now) {
				notes.Add(noteFuture, 1, event.GetTime().AsTime().Format(time.RFC3339))
				event.Time = timestamppb.New(adoption.Now)
			}
			if event.GetSeq() == e.count {
				event.RequestContinues = false
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

// adoptPeople returns two maps that cover everyone except the caller. people maps each user's id after the
// import to their name. standIns maps each replaced id to the id of the imported user who replaces it.
func (e *Export) adoptPeople(adoption Adoption, notes *importfile.Notes) (people, standIns map[string]string) {
	people, standIns = map[string]string{}, map[string]string{}
	for _, userID := range e.UserIDs {
		if userID == adoption.CallerID {
			continue
		}
		name := importfile.PersonName(e.People[userID])
		if !adoption.KeepUsers {
			notes.Add(noteStandIns, 1, name)
			standIns[userID] = adoption.StandIn(userID, name)
		}
		people[cmp.Or(standIns[userID], userID)] = name
	}
	return people, standIns
}

func (e *Export) importedEvent(current accessRecords, adoption Adoption, notes *importfile.Notes) (*boardlogv1.Event, error) {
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
		Seq: e.count + 1, Type: api.EventBoardImported, Time: timestamppb.New(adoption.Now),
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
		switch rule := current[key].GetRule(); {
		case rule != nil && !rule.GetPaused():
			// Anyone can write a file, so it does not prove that the rule's author wrote the rule.
			notes.Add(noteRules, 1, rule.GetName())
			change(key, board.PausedIfRule(current[key]))
		case !adoption.KeepUsers && current[key].GetMember() != nil && key != admin.GetKey():
			notes.Add(noteMembers, 1, "")
			change(key, nil)
		}
	}
	return event, nil
}

// accessRecords holds the records that decide access, by key: the board's settings, its members and its rules.
type accessRecords map[string]*boardlogv1.Record

func (a accessRecords) apply(event *boardlogv1.Event) {
	for _, change := range event.GetChanges() {
		switch key := change.GetKey(); {
		case change.GetAfter() == nil:
			delete(a, key)
		case key == api.BoardKey || strings.HasPrefix(key, api.MemberKey("")) || change.GetAfter().GetRule() != nil:
			a[key] = change.GetAfter()
		}
	}
}
