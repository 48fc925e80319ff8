package server

import (
	"testing"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestAnAuthorCannotBringBackACommentThatAnAdminDeleted(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	admin, author := a.Operator, b.NewUser(t, "Author")
	for _, id := range []string{"b", "other"} {
		admin.NewBoard(t, id)
		admin.Do(t, id, `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, author.UserID)
	}
	const deleteComment, undo = `{"deleteComment":{"cardId":"c","commentId":"m"}}`, `{"undo":{"seq":%d}}`
	author.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}},
		{"createCard":{"cardId":"d","listId":"todo","title":"Card"}}, {"addComment":{"cardId":"c","commentId":"m","text":"Rude"}}`)
	own := author.Do(t, "b", deleteComment).GetEvents()[0]
	author.Do(t, "b", undo, own.GetSeq())
	moderated := admin.Do(t, "b", deleteComment+`, {"moveCardToBoard":{"cardId":"d","toBoardId":"other","listId":"todo"}}`).GetEvents()

	for _, way := range []struct {
		boardID string
		seq     uint64
	}{{"b", moderated[0].GetSeq()}, {"b", own.GetSeq()}, {"other", moderated[1].GetOtherHalf().GetSeq()}} {
		_, err := author.Try(t, way.boardID, undo, way.seq)
		servertest.Refused(t, err, refusal.Forbidden)
	}
	if restored := admin.Do(t, "b", undo, own.GetSeq()); len(restored.GetEvents()) != 1 {
		t.Errorf("the admin's undo gave %v", restored)
	}
}
