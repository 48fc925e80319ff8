package query

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/reports"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/boards"
	"github.com/boardlog/boardlog/projections/stats"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/projections/workspaces"
)

// forReports is all that reports read.
var forReports = []projections.Projector{stats.Projector{}, boards.Projector{}, workspaces.Projector{}}

// team is two boards in its first member's workspace, and more than a year of their random history.
type team struct {
	users  []string
	states map[string]*board.State
	// events is all that happened, and lasting what was neither undone nor an undo.
	events, lasting map[string][]*boardlogv1.Event
	commits         []*eventlog.Commit
	marks           map[string]eventlog.Mark
	now             time.Time
}

func newTeam(t *testing.T, seed uint64) *team {
	random, generator := rand.New(rand.NewPCG(seed, 1)), boardtest.NewGenerator(seed)
	m := &team{
		users: []string{"usr_ann", "usr_bob", "usr_bo"}, states: map[string]*board.State{"a": board.Empty(), "b": board.Empty()},
		events: map[string][]*boardlogv1.Event{}, lasting: map[string][]*boardlogv1.Event{}, marks: map[string]eventlog.Mark{},
		now: time.Date(2023, 11, 1, 0, 0, 0, 0, time.UTC),
	}
	// With fewer kinds of command, cards move more. Days would overlap after a change of time zone.
	generator.Users, generator.Without = m.users, []string{
		"undo", "updateBoard", "addItem", "addChecklist", "addAttachment", "createField", "removeMember", "setMember",
	}
	for _, made := range [][2]string{{"a", "America/New_York"}, {"b", "Asia/Kathmandu"}} {
		m.decide(t, made[0], "usr_ann", board.Undone{}, boardtest.Parse(
			fmt.Sprintf(`{"createBoard":{"name":"B","timeZone":%q}}`, made[1]),
			`{"createList":{"listId":"l","name":"L"}}`, `{"createLabel":{"labelId":"x"}}`, `{"createLabel":{"labelId":"xy"}}`,
			`{"setMember":{"userId":"usr_bob","role":"ROLE_ADMIN"}}`, `{"setMember":{"userId":"usr_bo","role":"ROLE_ADMIN"}}`))
	}
	for len(m.events["a"]) < reports.PageEvents+100 {
		boardID, actor := []string{"a", "a", "b"}[random.IntN(3)], m.users[random.IntN(3)]
		if random.IntN(4) == 0 {
			m.now = m.now.Add(time.Duration(random.Int64N(int64(100 * time.Hour))))
		}
		generator.Other = board.Other{ID: otherOf(boardID), State: m.states[otherOf(boardID)]}
		done := m.decide(t, boardID, actor, board.Undone{}, generator.Commands(m.states[boardID]))
		if len(done.Events) == 0 || random.IntN(8) > 0 {
			continue
		}
		m.now = m.now.Add(20 * time.Hour)
		undo := m.decide(t, boardID, actor, done, boardtest.Parse(fmt.Sprintf(`{"undo":{"seq":%d}}`, done.Events[0].GetSeq())))
		if len(undo.Events) > 0 {
			for id, count := range map[string]int{
				boardID: len(done.Events) + len(undo.Events), otherOf(boardID): len(done.OtherEvents) + len(undo.OtherEvents),
			} {
				m.lasting[id] = m.lasting[id][:len(m.lasting[id])-count]
			}
		}
	}
	return m
}

func otherOf(boardID string) string { return map[string]string{"a": "b", "b": "a"}[boardID] }

// decide returns the events of a request, and none if it is refused.
func (m *team) decide(t *testing.T, boardID, actor string, undone board.Undone, commands []*boardlogv1.Command) board.Undone {
	requestID, otherID, made := fmt.Sprint("r", len(m.commits)), otherOf(boardID), 0
	decision, err := board.Decide(m.states[boardID], board.Request{
		ID: requestID, Target: boardID, Caller: board.Caller{ID: actor}, Now: m.now,
		NewID: func() string { made++; return fmt.Sprint(requestID, "-", made) },
		Other: board.Other{ID: otherID, State: m.states[otherID]}, Undone: map[int]board.Undone{0: undone},
	}, commands)
	if err != nil {
		return board.Undone{}
	}
	for i, outcome := range []board.Outcome{decision.Outcome, decision.Other} {
		if id := []string{boardID, otherID}[i]; len(outcome.Events) > 0 {
			commit, err := eventlog.NewCommit(eventlog.Board(id), m.marks[id], outcome.Events, nil)
			if err != nil {
				t.Fatal(err)
			}
			m.states[id], m.marks[id], m.commits = outcome.State, commit.Mark, append(m.commits, commit)
			m.events[id], m.lasting[id] = append(m.events[id], outcome.Events...), append(m.lasting[id], outcome.Events...)
		}
	}
	return board.Undone{Events: decision.Events, OtherEvents: decision.Other.Events}
}

// crashing is a store whose runner dies at a write of counters, with only some of them stored.
type crashing struct {
	store.Store
	random *rand.Rand
	// writesLeft counts down to the crash, which closes crashed.
	writesLeft atomic.Int32
	crashed    chan struct{}
}

type crashingCollection struct {
	store.Collection
	of *crashing
}

func (c *crashing) Collection(name string) store.Collection {
	return crashingCollection{c.Store.Collection(name), c}
}

func (c crashingCollection) Fill(ctx context.Context, term int64, rows []store.Row) ([]store.Rejection, error) {
	return c.Apply(ctx, term, rows)
}

func (c crashingCollection) Apply(ctx context.Context, term int64, rows []store.Row) ([]store.Rejection, error) {
	if c.of.writesLeft.Add(-1) != 0 {
		return c.Collection.Apply(ctx, term, rows)
	}
	some := slices.DeleteFunc(slices.Clone(rows), func(store.Row) bool { return c.of.random.IntN(4) == 0 })
	_, err := c.Collection.Apply(ctx, term, some)
	close(c.of.crashed)
	<-ctx.Done()
	if err == nil {
		err = ctx.Err()
	}
	return nil, err
}

func TestEveryReportEqualsAPlainCount(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, m, random, into := newRig(t), newTeam(t, seed), rand.New(rand.NewPCG(seed, 2)), mongoStore(t)
			if err := r.Log.Append(t.Context(), m.commits...); err != nil {
				t.Fatal(err)
			}
			r.position = m.commits[len(m.commits)-1].Position().String()

			// Each runner gets a batch or two further, and repeats the last one's, cut differently.
			for left := len(m.commits); ; {
				dying := &crashing{Store: into, random: random, crashed: make(chan struct{})}
				batches, size := random.IntN(3), 1+random.IntN(120)
				if left <= batches*size {
					break
				}
				dying.writesLeft.Store(int32(batches + 1))
				_, stop := r.startRunner(t, dying, size, stats.Projector{})
				select {
				case <-dying.crashed:
				case <-time.After(2 * time.Minute):
					t.Fatal("the runner has stopped writing counters")
				}
				stop()
				left -= batches * size
			}
			service, _ := r.projectOnly(t, into, 50, forReports...)
			pages := r.stored(t, service, documents.Stats, 0)
			r.stored(t, service, documents.Boards, 1)
			r.stored(t, service, documents.Workspaces, 1)
			m.checkCounts(t, service, random)
			m.checkFlow(t, service, random)

			for _, size := range []int{3, 41, 0} {
				rebuilt, stop := r.projectOnly(t, store.NewMemory(), size, stats.Projector{})
				mustMatch(t, pages, r.stored(t, rebuilt, documents.Stats, 0))
				stop()
			}
		})
	}
}

func pick[T any](random *rand.Rand, among []T) T { return among[random.IntN(len(among))] }

// someDates returns two dates of the history, in order.
func (m *team) someDates(random *rand.Rand) (from, to string) {
	from, to = dateOf(pick(random, m.events["a"])), dateOf(pick(random, m.events["a"]))
	return min(from, to), max(from, to)
}

func (m *team) checkCounts(t *testing.T, service Service, random *rand.Rand) {
	ctx, found := as(t, &boardlogv1.User{Id: "usr_ann"}), 0
	const reportCount = 32 * 7
	for i := range reportCount {
		// Filters come from one event, so that they match something together.
		event := pick(random, m.events["a"])
		for i%32 >= 8 && (len(event.GetCard().GetLabelIds()) == 0 || len(event.GetCard().GetAssigneeIds()) == 0) {
			event = pick(random, m.events["a"])
		}
		card := event.GetCard()
		filter := func(bit int, values ...string) string {
			if i&bit == 0 {
				return ""
			}
			return pick(random, values)
		}
		request := &boardlogv1.CountEventsRequest{
			Type: filter(1, event.GetType()), ActorId: filter(2, event.GetActorId()), ListId: filter(4, card.GetListId()),
			LabelId: filter(8, card.GetLabelIds()...), AssigneeId: filter(16, card.GetAssigneeIds()...),
			GroupBy: boardlogv1.GroupBy(i / 32), Period: boardlogv1.Period(random.IntN(4)), BoardId: "a",
		}
		switch random.IntN(3) {
		case 0:
			request.BoardId, request.WorkspaceId = "", "usr_ann"
		case 1:
			request.CardId = card.GetId()
		}
		from, to := m.someDates(random)
		request.FromDate, request.ToDate = pick(random, []string{"", from}), pick(random, []string{"", to})
		got, err := service.CountEvents(ctx, request)
		for _, bucket := range got.GetBuckets() {
			bucket.Name = ""
		}
		if want := plainCount(m.events, request); err != nil || !proto.Equal(got, want) {
			t.Fatalf("%v gives %v, %v; want %v", request, got, err, want)
		}
		found += int(min(got.GetTotal(), 1))
	}
	if found < reportCount/2 {
		t.Fatalf("only %d of %d reports count anything", found, reportCount)
	}
}

func (m *team) checkFlow(t *testing.T, service Service, random *rand.Rand) {
	ctx, cycles := as(t, &boardlogv1.User{Id: "usr_ann"}), 0
	for i := range 18 {
		request := &boardlogv1.GetFlowRequest{BoardId: []string{"a", "b"}[i%2], Period: boardlogv1.Period(1 + i%3)}
		request.FromDate, request.ToDate = m.someDates(random)
		for list := range m.states[request.GetBoardId()].Lists() {
			if choice := random.IntN(3); choice == 0 && i >= 6 {
				request.StartListIds = append(request.StartListIds, api.IDOf(list.GetKey()))
			} else if choice == 1 && i >= 9 {
				request.DoneListIds = append(request.DoneListIds, api.IDOf(list.GetKey()))
			}
		}
		got, err := service.GetFlow(ctx, request)
		if err != nil {
			t.Fatal(err)
		}
		want := timesOf(m.lasting[request.GetBoardId()], request)
		same := func(what string, got, want any) {
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%v: %s is %v, want %v", request, what, got, want)
			}
		}
		same("the cycle time", got.GetCycleTime(), plainDurations(want.cycles))
		cycles += len(want.cycles)
		for _, list := range got.GetLists() {
			same("the time in "+list.GetListId(), list.GetTimeInList(), plainDurations(want.stays[list.GetListId()]))
			delete(want.stays, list.GetListId())
		}
		same("the number of lists left out", len(want.stays), 0)
		for at, period := range got.GetPeriods() {
			same("the throughput of "+period, got.GetThroughput()[at], want.finished[period])
			delete(want.finished, period)
			if random.IntN(len(got.GetPeriods())) >= 8 {
				continue
			}
			shown := map[string]uint32{}
			for _, list := range got.GetLists() {
				if cards := list.GetCards()[at]; cards > 0 {
					shown[list.GetListId()] = cards
				}
			}
			same("the flow of "+period, shown, plainCards(m.events[request.GetBoardId()], min(period+"~", request.GetToDate())))
		}
		same("the number of periods left out", len(want.finished), 0)
	}
	if cycles < 10 {
		t.Fatalf("only %d cards were finished", cycles)
	}
}
