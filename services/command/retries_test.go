package command

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// forgetfulNode remembers only two requests of a board. It has no board index, so it reads all history from NATS.
func forgetfulNode(t *testing.T, conn *natsconn.Conn) Service {
	log := must(eventlog.Open(t.Context(), conn, testenv.Logger(t)))
	boards := boardcache.New(log, boardcache.Config{RememberedRequests: 2, Logger: testenv.Logger(t)})
	return node(t, &testenv.LogEnv{Log: log, Boards: boards})
}

func sinceTheStart(requestID, command string) *boardlogv1.SubmitRequest {
	return &boardlogv1.SubmitRequest{BoardId: "b", RequestId: requestID, Since: "0", Commands: boardtest.Parse(command)}
}

func (s Service) renameFiveTimes(t *testing.T) (first *boardlogv1.SubmitResponse) {
	first = s.do(t, rename(100))
	for i := range 4 {
		s.do(t, rename(101+i))
	}
	return first
}

// submitAround submits a request, and calls meanwhile once the request is waiting in the board's write queue.
func (s Service) submitAround(
	t *testing.T, request *boardlogv1.SubmitRequest, meanwhile func(),
) (answer *boardlogv1.SubmitResponse) {
	release, answered := holdLane(t, s.Writer), make(chan error)
	go func() {
		var err error
		answer, err = s.Submit(asUser(t), request)
		answered <- err
	}()
	testenv.Eventually(t, "the request is waiting", func() bool {
		s.Writer.mu.Lock()
		defer s.Writer.mu.Unlock()
		return len(s.Writer.queues[eventlog.Board("b")].waiting) == 1
	})
	meanwhile()
	release()
	if err := <-answered; err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestOldHistoryIsNotReadInTheWriteQueue(t *testing.T) {
	const createCard = `{"createCard":{"listId":"l","title":"Card"}}`
	for name, c := range map[string]struct {
		request *boardlogv1.SubmitRequest
		wantSeq uint64
	}{
		"a new request": {sinceTheStart("new", createCard), 14},
		"a retry":       {sinceTheStart("old", createCard), 8},
		"an undo":       {sinceTheStart("new", `{"undo":{"requestId":"old"}}`), 14},
	} {
		t.Run(name, func(t *testing.T) {
			conn := testenv.Connect(t, natsconn.Config{Dir: t.TempDir()})
			service := forgetfulNode(t, conn)
			created := service.do(t, `{"createBoard":{"name":"b"}}`, `{"createList":{"listId":"l","name":"List"}}`)
			early := must(api.ParseCursor(service.renameFiveTimes(t).GetPosition()))
			must(service.Submit(asUser(t), sinceTheStart("old", createCard)))
			service.renameFiveTimes(t)

			// From now on, any search from the start of the history fails.
			answer := service.submitAround(t, c.request, func() {
				stream := must(conn.JetStream.Stream(t.Context(), "BOARDLOG"))
				if err := stream.DeleteMsg(t.Context(), early.Seq); err != nil {
					t.Error(err)
				}
			})
			want := c.wantSeq + uint64(len(created.GetEvents())) - 2
			if events := answer.GetEvents(); len(events) != 1 || events[0].GetSeq() != want {
				t.Errorf("got %v, want event %d", events, want)
			}
		})
	}
}

func TestARequestThatIsStoredAndForgottenAfterTheSearchIsAppliedOnce(t *testing.T) {
	conn := testenv.Connect(t, natsconn.Config{Dir: t.TempDir()})
	slow, other := forgetfulNode(t, conn), forgetfulNode(t, conn)
	slow.newBoard(t)
	slow.renameFiveTimes(t)

	var first *boardlogv1.SubmitResponse
	retry := slow.submitAround(t, sinceTheStart("r", rename(1)), func() {
		first = must(other.Submit(asUser(t), sinceTheStart("r", rename(1))))
		other.renameFiveTimes(t)
	})
	if len(first.GetEvents()) != 1 || !proto.Equal(retry, first) {
		t.Errorf("the retry got %v, and the first attempt %v", retry, first)
	}
}
