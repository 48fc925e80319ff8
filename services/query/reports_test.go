package query

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/reports"
	"github.com/boardlog/boardlog/projections/store"
)

func (r *rig) count(
	t *testing.T, service Service, user *boardlogv1.User, fields string, args ...any,
) (*boardlogv1.CountEventsResponse, error) {
	t.Helper()
	request := parse(t, new(boardlogv1.CountEventsRequest), "{"+fields+"}", args...)
	request.MinPosition = r.position
	return service.CountEvents(as(t, user), request)
}

// hourly returns a board with an event each hour of 2024, in UTC.
func hourly(t *testing.T, zone string) []*boardlogv1.Event {
	start, history := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC), board.NewHistory()
	history.Add(board.ImportedEvent{Type: api.EventBoardCreated, Time: start, Put: []*boardlogv1.Record{
		parse(t, new(boardlogv1.Record), `{"key":"board","board":{"name":"B","timeZone":%q}}`, zone),
	}})
	for at := start.Add(time.Hour); at.Year() == 2024; at = at.Add(time.Hour) {
		history.Add(board.ImportedEvent{Type: fmt.Sprint("at.", at.Hour()), Time: at})
	}
	return history.Events()
}

func TestDaysSplitAtTheBoardsMidnight(t *testing.T) {
	t.Parallel()
	r, into := newRig(t), mongoStore(t)
	r.create(t, "york", hourly(t, "America/New_York"))
	r.create(t, "nepal", hourly(t, "Asia/Kathmandu"))
	service, _ := r.projectOnly(t, into, 0, forReports...)
	r.stored(t, service, documents.Stats, 1)
	for boardID, unusual := range map[string]map[string]uint64{
		// The first day shows where midnight is: five hours after UTC's, and five and three quarters before.
		"york":  {"2023-12-31": 5, "2024-03-10": 23, "2024-11-03": 25, "2024-12-31": 19},
		"nepal": {"2024-01-01": 19, "2025-01-01": 5},
	} {
		answer, err := r.count(t, service, operator, `"boardId":%q,"period":"PERIOD_DAY"`, boardID)
		if err != nil || len(answer.GetBuckets()) != 367 || answer.GetTotal() != 366*24 {
			t.Fatalf("%s has %d events on %d days, %v", boardID, answer.GetTotal(), len(answer.GetBuckets()), err)
		}
		for _, day := range answer.GetBuckets() {
			if want, known := unusual[day.GetPeriod()]; known && day.GetCount() != want || !known && day.GetCount() != 24 {
				t.Errorf("%s has %v", boardID, day)
			}
		}
	}
	plan, err := service.Runner.Explain(t.Context(), documents.Stats,
		pagesQuery([]string{"york"}, reports.Needs{From: "2024-12-02"}))
	if err != nil || plan.SortedInMemory || plan.DocumentsExamined > 3 {
		t.Errorf("the last 30 days of 18 pages take %+v, %v", plan, err)
	}
}

func TestReportsCoverOnlyWhatTheCallerMaySeeNow(t *testing.T) {
	t.Parallel()
	r, into := newRig(t), store.NewMemory()
	bob, mine := r.newUser(t, "bob"), fmt.Sprintf(`"workspaceId":%q,"groupBy":"GROUP_BY_BOARD"`, r.admin.GetId())
	service, stop := r.projectOnly(t, into, 0, forReports...)
	for _, boardID := range []string{"one", "two", "private"} {
		r.do(t, boardID, `{"createBoard":{"name":%q}}`, strings.ToUpper(boardID))
		if boardID != "private" {
			r.do(t, boardID, `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bob.GetId())
		}
	}
	sees := func(user *boardlogv1.User, want string) {
		t.Helper()
		answer, err := r.count(t, service, user, "%s", mine)
		got := ""
		for _, bucket := range answer.GetBuckets() {
			got += fmt.Sprintf("%s:%d ", bucket.GetName(), bucket.GetCount())
		}
		if got != want || err != nil && (want != "" || refusal.ReasonOf(err) != refusal.NotFound) || err == nil && want == "" {
			t.Fatalf("the workspace has %q, %v; want %q", got, err, want)
		}
	}
	sees(r.admin, "ONE:2 PRIVATE:1 TWO:2 ")
	sees(bob, "ONE:2 TWO:2 ")
	sees(&boardlogv1.User{Id: r.admin.GetId(), TokenScope: &boardlogv1.TokenScope{BoardIds: []string{"two"}}}, "TWO:2 ")

	purged, err := r.commands.PurgeBoard(as(t, r.admin), &boardlogv1.PurgeBoardRequest{BoardId: "private"})
	r.position = purged.GetPosition()
	if err != nil {
		t.Fatal(err)
	}
	sees(r.admin, "ONE:2 TWO:2 ")
	if pages := r.stored(t, service, documents.Stats, 0); len(pages) != 2 {
		t.Fatalf("after a purge, the counters are %v", pages)
	}

	// From here on the documents stand still, with bob in them.
	stop()
	for _, step := range [][2]string{{"one", "TWO:2 "}, {"two", ""}} {
		r.do(t, step[0], `{"removeMember":{"userId":%q}}`, bob.GetId())
		r.position = ""
		sees(bob, step[1])
		_, countErr := r.count(t, service, bob, `"boardId":%q`, step[0])
		_, flowErr := service.GetFlow(as(t, bob), &boardlogv1.GetFlowRequest{BoardId: step[0]})
		if refusal.ReasonOf(countErr) != refusal.BoardNotFound || refusal.ReasonOf(flowErr) != refusal.BoardNotFound {
			t.Fatalf("a former member gets %v and %v", countErr, flowErr)
		}
	}
	for _, fields := range []string{
		``, `"boardId":"one",` + mine, `"cardId":"c",` + mine, `"boardId":"one","fromDate":"2026-02-30"`,
		`"boardId":"one","fromDate":"2026-02-02","toDate":"2026-02-01"`,
	} {
		if _, err := r.count(t, service, r.admin, "%s", fields); refusal.ReasonOf(err) != refusal.Invalid {
			t.Errorf("{%s} gives %v", fields, err)
		}
	}
}

func TestFlowFollowsACardThroughAllThatCanHappenToIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	service, _ := r.projectOnly(t, store.NewMemory(), 0, forReports...)
	const (
		move             = `{"moveCard":{"cardId":"c","listId":"end"}}`
		finish, reopen   = `{"updateCard":{"cardId":"c","done":true}}`, `{"updateCard":{"cardId":"c","done":false}}`
		archive, restore = `{"updateCard":{"cardId":"c","archived":true}}`, `{"updateCard":{"cardId":"c","archived":false}}`
		remove, away     = `{"deleteCard":{"cardId":"c"}}`, `{"moveCardToBoard":{"cardId":"c","toBoardId":"OTHER","listId":"end"}}`
		// The card is made by event 4, so the first step is event 5.
		undoFirst, undoSecond = `{"undo":{"seq":5}}`, `{"undo":{"seq":6}}`
		untouched             = "new 0/0 end 0/0 finished 0"
	)
	for i, story := range []struct {
		steps []string
		// Each list has its cards now, and the stays that ended there.
		here, there string
	}{
		{[]string{move, finish, archive}, "new 0/1 end 0/1 finished 1", untouched},
		{[]string{archive, restore}, "new 1/1 end 0/0 finished 0", untouched},
		{[]string{finish, reopen}, "new 1/0 end 0/0 finished 0", untouched},
		{[]string{finish, reopen, finish, remove}, "new 0/1 end 0/0 finished 1", untouched},
		{[]string{finish, remove, undoSecond}, "new 1/0 end 0/0 finished 1", untouched},
		{[]string{move, finish, undoFirst}, "new 1/0 end 0/0 finished 1", untouched},
		{[]string{finish, move, undoFirst}, "new 0/1 end 1/0 finished 0", untouched},
		{[]string{move, undoFirst, undoSecond}, "new 0/1 end 1/0 finished 0", untouched},
		{[]string{finish, away}, "new 0/1 end 0/0 finished 1", "new 0/0 end 1/0 finished 0"},
		{[]string{away, undoFirst}, "new 1/0 end 0/0 finished 0", untouched},
		{[]string{`{"updateList":{"listId":"new","archived":true}}`}, "end 0/0 finished 0", untouched},
	} {
		here, there := fmt.Sprint("here", i), fmt.Sprint("there", i)
		const setup = `{"createBoard":{"name":"B"}}, {"createList":{"listId":"new","name":"new"}},
			{"createList":{"listId":"end","name":"end"}}`
		r.do(t, there, setup)
		r.do(t, here, setup+`, {"createCard":{"cardId":"c","listId":"new","title":"C"}}`)
		for _, step := range story.steps {
			r.do(t, here, "%s", strings.ReplaceAll(step, "OTHER", there))
		}
		for boardID, want := range map[string]string{here: story.here, there: story.there} {
			flow, err := service.GetFlow(as(t, r.admin), &boardlogv1.GetFlowRequest{
				BoardId: boardID, Period: boardlogv1.Period_PERIOD_YEAR, MinPosition: r.position,
			})
			got := ""
			for _, list := range flow.GetLists() {
				got += fmt.Sprintf("%s %d/%d ", list.GetName(), list.GetCards()[len(flow.GetPeriods())-1],
					list.GetTimeInList().GetCount())
			}
			got += fmt.Sprint("finished ", flow.GetCycleTime().GetCount())
			if err != nil || got != want {
				t.Errorf("after %v, %s has %s, %v; want %s", story.steps, boardID, got, err, want)
			}
		}
	}
}
