package command

import (
	"fmt"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services/auth"
)

func TestAnUndoThatWaitsSeesADeletionMadeMeanwhile(t *testing.T) {
	s := node(t, testenv.Log(t))
	plan := func(user *boardlogv1.User, commands ...string) *pendingWrite {
		ctx := auth.WithUser(t.Context(), user)
		next, err := newWrite(ctx, "", new(boardlogv1.SubmitRequest))
		if err != nil {
			t.Fatal(err)
		}
		next.key = eventlog.Board("b")
		if err := s.plan(ctx, next, boardtest.Parse(commands...)); err != nil {
			t.Fatal(err)
		}
		return next
	}
	author := &boardlogv1.User{Id: "usr_a"}
	admin := &boardlogv1.User{Id: "usr_admin"}
	const deleteComment = `{"deleteComment":{"cardId":"c","commentId":"m"}}`
	s.newBoard(t)
	s.do(t, `{"createCard":{"cardId":"c","listId":"l","title":"Card"}}`, `{"addComment":{"cardId":"c","commentId":"m","text":"Rude"}}`)
	undo := fmt.Sprintf(`{"undo":{"requestId":%q}}`, s.do(t, deleteComment).GetRequestId())
	s.do(t, undo)
	handOver := plan(author)
	handOver.confirm = nil // These users have no accounts.
	handOver.decide = func(state *board.State, request board.Request) (board.Decision, error) {
		return board.Decide(state, request, boardtest.Parse(
			`{"setMember":{"userId":"usr_admin","role":"ROLE_ADMIN"}}`, `{"setMember":{"userId":"usr_a","role":"ROLE_COMMENTER"}}`))
	}
	if _, err := s.Writer.submit(t.Context(), handOver); err != nil {
		t.Fatal(err)
	}

	inSameCommit, inLaterCommit, deletion := plan(author, undo), plan(author, undo), plan(admin, deleteComment)
	for _, group := range [][]*pendingWrite{{deletion, inSameCommit}, {inLaterCommit}} {
		answers, err := s.Writer.decideAndAppend(t.Context(), group)
		if err != nil {
			t.Fatal(err)
		}
		if last := answers[len(answers)-1]; refusal.ReasonOf(last.err) != refusal.Forbidden {
			t.Errorf("the undo gave %v, %v", last.events, last.err)
		}
	}
}
