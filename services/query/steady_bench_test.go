package query_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var (
	steadyWrites = flag.Int("steady-writes", 3000, "writes a second that BenchmarkSteadyLoad offers")
	steadyReads  = flag.Int("steady-reads", 800, "dashboard reads a second that it offers")
	steadyBoards = flag.Int("steady-boards", 1000, "boards that they are spread over")
	steadyFor    = flag.Duration("steady-for", 30*time.Second, "how long it runs")
)

// offered is what came of some calls.
type offered struct {
	mu     sync.Mutex
	times  []time.Duration
	failed int
	err    error
}

// offer makes calls on a schedule until end, and times each from when it was due. Each worker has
// one under way at a time, so a server that falls behind shows as a lower rate and longer times.
func offer(perSecond, workers int, end time.Time, call func(number int) error) *offered {
	start, result := time.Now(), new(offered)
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for number := worker; perSecond > 0; number += workers {
				due := start.Add(time.Duration(number) * time.Second / time.Duration(perSecond))
				if due.After(end) || time.Now().After(end) {
					return
				}
				time.Sleep(time.Until(due))
				err := call(number)
				result.mu.Lock()
				if err == nil {
					result.times = append(result.times, time.Since(due))
				} else {
					result.failed, result.err = result.failed+1, err
				}
				result.mu.Unlock()
			}
		})
	}
	running.Wait()
	return result
}

func (o *offered) report(b *testing.B, name string, percents ...int) {
	if len(o.times) == 0 {
		return
	}
	slices.Sort(o.times)
	for _, percent := range percents {
		b.ReportMetric(o.times[(percent*len(o.times)+99)/100-1].Seconds()*1000, fmt.Sprintf("%s-p%d-ms", name, percent))
	}
}

// steadyCommand returns a board's nth command: a card is made, renamed, moved and commented on.
func steadyCommand(n int) *boardlogv1.Command {
	cardID, title := fmt.Sprint("card", n/4), fmt.Sprint("Send the invoice for order ", n)
	return []*boardlogv1.Command{
		{Kind: &boardlogv1.Command_CreateCard{CreateCard: &boardlogv1.CreateCard{CardId: cardID, ListId: "todo", Title: title}}},
		{Kind: &boardlogv1.Command_UpdateCard{UpdateCard: &boardlogv1.UpdateCard{CardId: cardID, Title: &title}}},
		{Kind: &boardlogv1.Command_MoveCard{MoveCard: &boardlogv1.MoveCard{CardId: cardID, ListId: "done"}}},
		{
			Kind: &boardlogv1.Command_AddComment{
				AddComment: &boardlogv1.AddComment{CardId: cardID, Text: "Sent, and paid at once."},
			},
		},
	}[n%4]
}

// awaitProjections returns once every projection has a position.
func awaitProjections(b *testing.B, user *servertest.Client, position string) error {
	var failed [4]error
	var waiting sync.WaitGroup
	waiting.Go(func() {
		_, failed[0] = user.Query.SearchCards(b.Context(), &boardlogv1.SearchCardsRequest{
			BoardId: "b0", PageSize: 1, MinPosition: position,
		})
	})
	waiting.Go(func() { // This reads both workspaces and boards.
		_, failed[1] = user.Query.ListBoards(b.Context(), &boardlogv1.ListBoardsRequest{PageSize: 1, MinPosition: position})
	})
	waiting.Go(func() {
		_, failed[2] = user.Query.ListActivity(b.Context(), &boardlogv1.ListActivityRequest{
			BoardId: "b0", PageSize: 1, MinPosition: position,
		})
	})
	_, failed[3] = user.Query.CountEvents(b.Context(), &boardlogv1.CountEventsRequest{BoardId: "b0", MinPosition: position})
	waiting.Wait()
	return errors.Join(failed[:]...)
}

// BenchmarkSteadyLoad offers a whole server single-command writes and dashboard reads over HTTP. Its
// clients run in the same process. Lag runs from a write's answer until every projection has it.
func BenchmarkSteadyLoad(b *testing.B) {
	server, boards := servertest.Start(b, servertest.WithMongo()), *steadyBoards
	users := make([]*servertest.Client, min(20, boards))
	for i := range users {
		users[i] = server.NewUser(b, fmt.Sprint("user", i))
	}
	on := func(number int) (*servertest.Client, string) {
		return users[number%boards%len(users)], fmt.Sprint("b", number%boards)
	}
	for number := range boards {
		user, boardID := on(number)
		user.NewBoard(b, boardID)
	}
	if err := awaitProjections(b, users[0], users[0].NewBoard(b, "probe").GetPosition()); err != nil {
		b.Fatal(err)
	}

	written := make([]int, boards)
	for b.Loop() {
		var writes, reads *offered
		var lags offered
		var running sync.WaitGroup
		start := time.Now()
		end, monthAgo := start.Add(*steadyFor), start.UTC().AddDate(0, 0, -29).Format(time.DateOnly)
		running.Go(func() { // A worker for each board keeps its commands in order.
			writes = offer(*steadyWrites, boards, end, func(number int) error {
				user, boardID := on(number)
				request := &boardlogv1.SubmitRequest{
					BoardId: boardID, Commands: []*boardlogv1.Command{steadyCommand(written[number%boards])},
				}
				_, err := user.Board.Submit(b.Context(), request)
				if err == nil {
					written[number%boards]++
				}
				return err
			})
		})
		running.Go(func() {
			reads = offer(*steadyReads, 200, end, func(number int) error {
				user, boardID := on(number * 7)
				_, err := user.Query.CountEvents(b.Context(), &boardlogv1.CountEventsRequest{
					BoardId: boardID, FromDate: monthAgo, Period: boardlogv1.Period_PERIOD_DAY,
				})
				return err
			})
		})
		probes := offer(4, 8, end, func(int) error {
			answer, err := users[0].Try(b, "probe", `{"createCard":{"listId":"todo","title":"Probe"}}`)
			if err != nil {
				return err
			}
			// One that gives up after its ten seconds counts both as that long and as failed.
			answered := time.Now()
			err = awaitProjections(b, users[0], answer.GetPosition())
			lags.mu.Lock()
			defer lags.mu.Unlock()
			lags.times = append(lags.times, time.Since(answered))
			return err
		})
		running.Wait()

		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(len(writes.times))/steadyFor.Seconds(), "writes/s")
		b.ReportMetric(float64(len(reads.times))/steadyFor.Seconds(), "reads/s")
		b.ReportMetric(float64(writes.failed+reads.failed+probes.failed), "failed")
		writes.report(b, "write", 99)
		reads.report(b, "read", 50, 99)
		lags.report(b, "lag", 50, 99)
		if err := errors.Join(writes.err, reads.err, probes.err); err != nil {
			b.Log(err)
		}
	}
}
