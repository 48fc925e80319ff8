package archive_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/ids"
)

var authors = []string{"usr_owner", "usr_second", "usr_third"}

// randomHistory returns a board's events as a reader gets them, after random requests that include
// undos, redactions and moves to another board.
func randomHistory(t testing.TB, seed uint64, fileIDs ...string) ([]*boardlogv1.Event, *board.State) {
	t.Helper()
	const requests = 200
	generator := boardtest.NewGenerator(seed)
	generator.Users, generator.Files = authors, fileIDs
	var events []*boardlogv1.Event
	state, made := board.Empty(), 0
	blanked := func(keep func(*boardlogv1.Event) bool) (kept []*boardlogv1.Event) {
		for _, event := range events {
			if keep(event) {
				kept = append(kept, state.Blank(event))
			}
		}
		return kept
	}
	for i := range requests {
		request := board.Request{
			ID: fmt.Sprint("r", i), Target: "garden", Other: generator.Other, Undone: map[int]board.Undone{}, Files: boardtest.Files(),
			Caller: board.Caller{ID: authors[i%len(authors)], Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR},
			Now:    time.Date(2026, 1, 1, i, 0, 0, i*1000, time.UTC),
			NewID:  func() string { made++; return ids.Derived(fmt.Sprint(made)) },
		}
		commands := boardtest.Parse(`{"createBoard":{"name":"Garden"}}`, `{"createList":{"name":"To do"}}`)
		if i > 0 {
			commands = generator.Commands(state)
		}
		for at, command := range commands {
			if seq := command.GetUndo().GetSeq(); seq > 0 {
				request.Undone[at] = board.Undone{Events: blanked(func(event *boardlogv1.Event) bool {
					return event.GetRequestId() == events[seq-1].GetRequestId()
				})}
			}
		}
		decision, err := board.Decide(state, request, commands)
		switch {
		case i == 0 && err != nil:
			t.Fatal(err)
		case i == 0:
			generator.Other = board.Other{ID: "other", State: decision.State}
		case err != nil:
			continue
		case len(decision.Other.Events) > 0:
			generator.Other.State = decision.Other.State
		}
		events, state = append(events, decision.Events...), decision.State
	}
	return blanked(func(*boardlogv1.Event) bool { return true }), state
}

func TestRandomHistoriesSurviveExportAndImport(t *testing.T) {
	types := map[string]bool{}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			events, state := randomHistory(t, seed)
			file, err := write(events, nil)
			if err != nil {
				t.Fatal(err)
			}
			kept := adopt(t, file, asOperator)
			for i, want := range events {
				if types[want.GetType()] = true; !proto.Equal(kept.Events[i], want) {
					t.Fatalf("got %v, want %v", kept.Events[i], want)
				}
			}
			for want := range state.WithPrefix("") {
				if got := kept.State.Get(want.GetKey()); want.GetKey() != api.BoardKey && !proto.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			}

			mapped := adopt(t, file, asUser)
			again, err := write(mapped.Events[:len(events)], nil)
			if err != nil {
				t.Fatal(err)
			}
			checkOnlyUsersDiffer(t, file, again)
		})
	}
	for _, rare := range []string{api.EventRecordRedacted, api.EventCardMovedOut, api.EventMemberAdded, api.EventCardAssigneeAdded} {
		if !types[rare] {
			t.Errorf("no history had a %s", rare)
		}
	}
}

// checkOnlyUsersDiffer compares text, so that it finds a user's id in any field.
func checkOnlyUsersDiffer(t *testing.T, original, mapped string) {
	t.Helper()
	var replacements []string
	for _, userID := range authors {
		name, _ := names([]string{userID})
		personal := `"workspaceId":"` + userID
		replacements = append(replacements, personal, personal, userID, target.StandIn(userID, name[userID]))
	}
	want, got := strings.Split(strings.NewReplacer(replacements...).Replace(original), "\n"), strings.Split(mapped, "\n")
	for i, line := range want[:len(want)-2] {
		if got[i] != line {
			t.Fatalf("got %s, want %s", got[i], line)
		}
	}
}
