package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// submit sends a request until the server accepts or refuses it, and says if that took retries.
func submit(t *testing.T, user *servertest.Client, request *boardlogv1.SubmitRequest) (answer *boardlogv1.SubmitResponse, retried bool, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Patience)
	defer cancel()
	pace := time.NewTicker(20 * time.Millisecond)
	defer pace.Stop()
	for ; ; retried = true {
		answer, err = user.Board.Submit(ctx, request)
		if err == nil || ctx.Err() != nil || api.RefusalOf(err) != nil && connect.CodeOf(err) != connect.CodeUnavailable {
			return answer, retried, err
		}
		<-pace.C
	}
}

// underKills runs work in a loop on several goroutines, and kills and restarts a server each time
// that they have got some of it done.
func underKills(t *testing.T, workers int, victims []*process, work func(worker, round int)) {
	var done atomic.Int64
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	for worker := range workers {
		running.Go(func() {
			for round := 0; !stop.Load(); round++ {
				work(worker, round)
				done.Add(1)
			}
		})
	}
	for _, victim := range victims {
		target := done.Load() + 60
		testenv.Eventually(t, "the load is running", func() bool { return done.Load() >= target })
		victim.kill()
		victim.start()
	}
}

func TestSIGKILLLosesNoAcknowledgedWriteAndRepeatsNone(t *testing.T) {
	t.Parallel()
	uri, database := testenv.Mongo(t)
	server := serve(t, "--mongo", uri, "--mongo-database", database)
	user, boards := server.operator, []string{"a", "b", "c"}
	for _, id := range boards {
		user.NewBoard(t, id)
	}
	var acknowledged sync.Map
	var retries atomic.Int64
	underKills(t, 16, []*process{server, server, server, server}, func(worker, round int) {
		// The server picks the cards' ids, so a request that was applied twice would show.
		request := servertest.Request(boards[worker%3], `{"createCard":{"listId":"todo","title":"One"}}, {"createCard":{"listId":"done","title":"Two"}}`)
		request.RequestId = fmt.Sprint("w", worker, "-", round)
		answer, retried, err := submit(t, user, request)
		if err != nil {
			t.Error(err)
		} else if acknowledged.Store(request.GetRequestId(), answer); retried {
			retries.Add(1)
		}
	})
	if retries.Load() == 0 {
		t.Fatal("no request was cut off")
	}

	position := user.NewBoard(t, "last").GetPosition()
	logs, cards, requests := map[string][]*boardlogv1.Event{}, 0, 0
	for _, id := range boards {
		logs[id] = user.History(t, id, "")
	}
	for _, value := range acknowledged.Range {
		answer := value.(*boardlogv1.SubmitResponse)
		requests++
		for _, event := range answer.GetEvents() {
			if log := logs[answer.GetBoardId()]; int(event.GetSeq()) > len(log) || !proto.Equal(log[event.GetSeq()-1], event) {
				t.Fatalf("the log has lost %v", event)
			}
		}
	}
	for _, id := range boards {
		for _, event := range logs[id] {
			if event.GetType() == api.EventCardCreated {
				cards++
			}
		}
	}
	if cards != 2*requests {
		t.Fatalf("%d requests made %d cards", requests, cards)
	}
	testenv.Eventually(t, "each card has its document", func() bool {
		request, found := &boardlogv1.SearchCardsRequest{MinPosition: position, PageSize: 200}, 0
		for more := true; more; more = request.GetPageToken() != "" {
			page, _ := user.Query.SearchCards(t.Context(), request)
			found, request.PageToken = found+len(page.GetCards()), page.GetNextPageToken()
		}
		return found == cards
	})
}

func TestOppositeMovesWithKillsLeaveEachCardOnOneBoard(t *testing.T) {
	t.Parallel()
	outside := testenv.StartNATS(t).URL()
	for name, start := range map[string]func(*testing.T) []*process{
		"two nodes": func(t *testing.T) []*process {
			return []*process{serve(t, "--mongo", "memory", "--nats", outside), serve(t, "--mongo", "memory", "--nats", outside)}
		},
		"the log killed too": func(t *testing.T) []*process {
			only := serve(t, "--mongo", "memory")
			return []*process{only, only}
		},
	} {
		t.Run(name, func(t *testing.T) { moveBothWays(t, start(t)) })
	}
}

func moveBothWays(t *testing.T, nodes []*process) {
	const cards = 6
	user, boards := nodes[0].operator, []string{"left", "right"}
	for _, id := range boards {
		user.NewBoard(t, id)
	}
	for i := range cards {
		user.Do(t, boards[i%2], `{"createCard":{"cardId":"c%[1]d","listId":"todo","title":"Card"}}, {"addComment":{"cardId":"c%[1]d","commentId":"m","text":"Hello"}}`, i)
	}
	var moves atomic.Int64
	underKills(t, 8, append(nodes, nodes[0]), func(worker, round int) {
		from, to := boards[worker%2], boards[1-worker%2]
		request := servertest.Request(from, `{"moveCardToBoard":{"cardId":"c%d","toBoardId":%q,"listId":"todo"}}`, (worker/2+round)%cards, to)
		request.RequestId = fmt.Sprint("w", worker, "-", round)
		_, _, err := submit(t, nodes[worker/2%2].operator, request)
		if reason := api.RefusalOf(err).GetReason(); err == nil {
			moves.Add(1)
		} else if reason != refusal.CardMoved && reason != refusal.NotFound {
			t.Error(err)
		}
	})

	places, halves := map[string]int{}, map[string]int64{}
	for _, id := range boards {
		records, _ := user.Records(t, id)
		for key := range records {
			places[key]++
		}
		for _, event := range user.History(t, id, "") {
			halves[event.GetType()]++
		}
	}
	for i := range cards {
		if card := fmt.Sprint("c", i); places[api.CardKey(card)] != 1 || places[api.CommentKey(card, "m")] != 1 {
			t.Errorf("%s is on %d boards, and its comment on %d", card, places[api.CardKey(card)], places[api.CommentKey(card, "m")])
		}
	}
	if out, in := halves[api.EventCardMovedOut], halves[api.EventCardMovedIn]; out != moves.Load() || in != out || out == 0 {
		t.Errorf("%d moves were acknowledged; %d went out and %d came in", moves.Load(), out, in)
	}
}
