package command

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services/auth"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func node(t *testing.T, env *testenv.LogEnv) Service {
	writer := NewWriter(env.Log, env.Boards, testenv.Logger(t))
	t.Cleanup(writer.Close)
	return Service{Writer: writer}
}

func asUser(t *testing.T) context.Context {
	return auth.WithUser(t.Context(), &boardlogv1.User{Id: "usr_a"})
}

func (s Service) do(t *testing.T, commands ...string) *boardlogv1.SubmitResponse {
	answer, err := s.Submit(asUser(t), &boardlogv1.SubmitRequest{BoardId: "b", Commands: boardtest.Parse(commands...)})
	if err != nil {
		t.Error(err)
	}
	return answer
}

func (s Service) newBoard(t *testing.T) {
	s.do(t, `{"createBoard":{"name":"b"}}`, `{"createList":{"listId":"l","name":"List"}}`)
}

func rename(i int) string { return fmt.Sprintf(`{"renameList":{"listId":"l","name":"%d"}}`, i) }

func TestHistoryFollowsSeqWhenTheNodesClocksDiffer(t *testing.T) {
	env := testenv.Log(t)
	nodes := []Service{node(t, env), node(t, testenv.Join(t, env.Conn, boardcache.Config{}))}
	nodes[1].Writer.now = func() time.Time { return time.Now().Add(-time.Hour) }
	nodes[0].newBoard(t)
	var writers sync.WaitGroup
	for writer := range 20 {
		writers.Go(func() {
			for i := range 50 {
				nodes[i%2].do(t, rename(writer*50+i))
			}
		})
	}
	writers.Wait()

	head, err := env.Log.Head(t.Context(), eventlog.Board("b"))
	if err != nil {
		t.Fatal(err)
	}
	var events []*boardlogv1.Event
	for commit, err := range env.Log.Read(t.Context(), head.Key, eventlog.Mark{}, head.Mark) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, commit.Events...)
	}
	names := map[string]bool{}
	for _, event := range events[len(events)-1000:] {
		names[event.GetChanges()[0].GetAfter().GetList().GetName()] = true
	}
	// CheckHistory holds that seq has no hole, that time never goes back, and that each before matches.
	if _, err := board.CheckHistory(events); err != nil || len(names) != 1000 {
		t.Fatalf("%d renames: %v", len(names), err)
	}
}

// holdLane keeps the board's writes waiting until the function that it returns is called.
func holdLane(t *testing.T, writer *Writer) (release func()) {
	held, released, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		ended <- writer.exclusively(t.Context(), 0, func() { close(held); <-released }, eventlog.Board("b"))
	}()
	<-held
	return func() {
		close(released)
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestWaitingRequestsShareOneCommitButNotTheirFate(t *testing.T) {
	service := node(t, testenv.Log(t))
	service.newBoard(t)
	release := holdLane(t, service.Writer)
	answers := make([]*boardlogv1.SubmitResponse, 20)
	var writers sync.WaitGroup
	for i := range answers {
		writers.Go(func() { answers[i] = service.do(t, rename(i)) })
	}
	writers.Go(func() {
		refused := boardtest.Parse(rename(99), `{"deleteCard":{"cardId":"none"}}`)
		if _, err := service.Submit(asUser(t), &boardlogv1.SubmitRequest{BoardId: "b", Commands: refused}); err == nil {
			t.Error("a request with a bad command was accepted")
		}
	})
	testenv.Eventually(t, "all are waiting", func() bool {
		service.Writer.mu.Lock()
		defer service.Writer.mu.Unlock()
		return len(service.Writer.queues[eventlog.Board("b")].waiting) == len(answers)+1
	})
	release()
	writers.Wait()
	cursors := map[string]bool{}
	for _, answer := range answers {
		if cursors[answer.GetCursor()] = true; answer.GetPosition() != answers[0].GetPosition() {
			t.Fatalf("the positions are %s and %s", answer.GetPosition(), answers[0].GetPosition())
		}
	}
	if next := service.do(t, rename(100)).GetEvents()[0]; len(cursors) != len(answers) || next.GetChanges()[0].GetBefore().GetList().GetName() == "99" {
		t.Fatalf("%d cursors, and then %v", len(cursors), next)
	}
}

func TestAPanicInTheRulesFailsOnlyItsOwnRequest(t *testing.T) {
	service := node(t, testenv.Log(t))
	service.newBoard(t)
	faulty, err := newWrite(asUser(t), "", &boardlogv1.SubmitRequest{})
	if err != nil {
		t.Fatal(err)
	}
	faulty.key = eventlog.Board("b")
	faulty.decide = func(*board.State, board.Request) (board.Decision, error) { panic("a fault") }
	release := holdLane(t, service.Writer)
	var writers sync.WaitGroup
	writers.Go(func() { service.do(t, rename(1)) })
	writers.Go(func() {
		if _, err := service.Writer.submit(asUser(t), faulty); err == nil {
			t.Error("the faulty request was accepted")
		}
	})
	testenv.Eventually(t, "both are waiting", func() bool {
		service.Writer.mu.Lock()
		defer service.Writer.mu.Unlock()
		return len(service.Writer.queues[faulty.key].waiting) == 2
	})
	release()
	writers.Wait()
}
