package server

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func TestOneOfFiftyWritersAtTheSameSeqWins(t *testing.T) {
	t.Parallel()
	for replicas, start := range map[int]func(testing.TB) string{
		1: func(t testing.TB) string { return testenv.StartNATS(t).URL() },
		3: testenv.StartCluster,
	} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			a := servertest.Start(t, servertest.WithNATS(start(t)),
				servertest.With(func(c *services.Config) { c.NATS.Replicas = replicas }))
			nodes := []*servertest.Client{a.Operator, a.Another(t).Operator}
			seq := lastSeq(a.Operator.NewBoard(t, "b"))
			for range 3 {
				var won, lost atomic.Int32
				var writers sync.WaitGroup
				for i := range 50 {
					writers.Go(func() {
						request := servertest.Request("b", addCard)
						request.IfSeq = new(seq)
						switch _, err := nodes[i%2].Board.Submit(t.Context(), request); {
						case err == nil:
							won.Add(1)
						case connect.CodeOf(err) == connect.CodeAborted:
							lost.Add(1)
						default:
							t.Error(err)
						}
					})
				}
				writers.Wait()
				seq++
				if won.Load() != 1 || lost.Load() != 49 || len(nodes[1].History(t, "b", "")) != int(seq) {
					t.Fatalf("%d won and %d lost", won.Load(), lost.Load())
				}
			}
		})
	}
}

func TestARequestIsAppliedOnceAcrossNodesAndRestarts(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	start := a.Operator.NewBoard(t, "b")
	request := servertest.Request("b", addCard+","+addCard)
	request.RequestId = "once"
	answers := make([]*boardlogv1.SubmitResponse, 20)
	var retries sync.WaitGroup
	for i := range answers {
		retries.Go(func() {
			answers[i] = servertest.Must([]*servertest.Server{a, b}[i%2].Operator.Board.Submit(t.Context(), request))
		})
	}
	retries.Wait()
	later := a.Operator.Do(t, "b", addCard)
	a.Stop()
	user := a.Another(t).Operator
	for _, answer := range append([]*boardlogv1.SubmitResponse{servertest.Must(user.Board.Submit(t.Context(), request))}, answers...) {
		if !proto.Equal(answer, answers[0]) {
			t.Fatalf("a retry got %v, and the first %v", answer, answers[0])
		}
	}
	sameEvents(t, user.History(t, "b", start.GetCursor()), append(answers[0].GetEvents(), later.GetEvents()...))

	request.Commands = request.GetCommands()[:1]
	_, err := user.Board.Submit(t.Context(), request)
	servertest.Refused(t, err, refusal.RequestIDReused)
	other := user.NewUser(t, "other", boardlogv1.ServerRole_SERVER_ROLE_OPERATOR)
	if answer := servertest.Must(other.Board.Submit(t.Context(), request)); len(answer.GetEvents()) != 1 {
		t.Fatalf("another user's request with the same id gave %v", answer)
	}
}

func TestARetriedCreateWithNoBoardIDMakesOneBoard(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	request := servertest.Request("", `{"createBoard":{"name":"New"}}`)
	request.RequestId = "r"
	first, second := servertest.Must(user.Board.Submit(t.Context(), request)), servertest.Must(user.Board.Submit(t.Context(), request))
	if first.GetBoardId() == "" || !proto.Equal(first, second) {
		t.Fatalf("%v, then %v", first, second)
	}
}

func TestAWriteThroughOneNodeIsNeverDeniedByAnother(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	a.Operator.NewBoard(t, "b")
	for i := range 30 {
		a.Operator.Do(t, "b", `{"createCard":{"cardId":"c%d","listId":"todo","title":"First"}}`, i)
		b.Operator.Do(t, "b", `{"updateCard":{"cardId":"c%d","title":"Second"}}`, i)
		back := a.Operator.Do(t, "b", `{"updateCard":{"cardId":"c%d","title":"First"}}`, i)
		if len(back.GetEvents()) != 1 {
			t.Fatal("a stale node found nothing to change")
		}
		sameEvents(t, b.Operator.History(t, "b", back.GetCursor()), nil)
	}
}

func TestTwoBusyNodesBothMakeProgress(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	start := a.Operator.NewBoard(t, "b")
	const perWriter = 40
	var writers sync.WaitGroup
	var busy atomic.Bool
	var written atomic.Int64
	busy.Store(true)
	write := func(user *servertest.Client) {
		if _, err := user.Try(t, "b", addCard); err != nil {
			t.Error(err)
		}
		written.Add(1)
	}
	for range 16 {
		writers.Go(func() {
			for busy.Load() {
				write(a.Operator)
			}
		})
	}
	for range perWriter {
		write(b.Operator)
	}
	busy.Store(false)
	writers.Wait()
	if events := len(a.Operator.History(t, "b", start.GetCursor())); events != int(written.Load()) {
		t.Fatalf("%d writes gave %d events", written.Load(), events)
	}
}

func TestAMoveBetweenBoardsIsAtomicAndCanBeUndone(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	user := a.Operator
	user.NewBoard(t, "here")
	user.NewBoard(t, "there")
	user.Do(t, "here", `{"createCard":{"cardId":"c","listId":"todo","title":"Card","description":"Text"}}, {"addComment":{"cardId":"c","text":"Hello"}}`)
	before, _ := user.Records(t, "here")
	empty, cursor := user.Records(t, "there")

	const move = `{"moveCardToBoard":{"cardId":"c","toBoardId":"there","listId":"done"}}`
	_, err := user.Try(t, "here", move+`, {"deleteCard":{"cardId":"none"}}`)
	servertest.Refused(t, err, refusal.NotFound)
	sameEvents(t, user.History(t, "there", cursor), nil)

	moved := user.Do(t, "here", move)
	card := servertest.Must(b.Operator.Query.GetCard(t.Context(), &boardlogv1.GetCardRequest{
		BoardId: "there", CardId: "c", MinPosition: moved.GetPosition(),
	})).GetCard()
	if card.GetListName() != "Done" || card.GetDescription() != "Text" || card.GetCommentCount() != 1 {
		t.Fatal(card)
	}
	_, err = b.Operator.Try(t, "here", `{"updateCard":{"cardId":"c","title":"Late"}}`)
	if detail := servertest.Refused(t, err, refusal.CardMoved); detail.GetMovedToBoardId() != "there" {
		t.Fatal(detail)
	}

	b.Operator.Do(t, "here", `{"undo":{"requestId":%q}}`, moved.GetRequestId())
	here, _ := user.Records(t, "here")
	there, _ := user.Records(t, "there")
	delete(there, "moved/c")
	here.MustEqual(t, before)
	there.MustEqual(t, empty)
}
