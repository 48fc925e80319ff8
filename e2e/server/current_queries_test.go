package server

import (
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestAQueryAtNowIncludesEveryEarlierWrite(t *testing.T) {
	t.Parallel()
	const now = "now"
	user := servertest.Start(t).NewUser(t, "user")
	user.NewBoard(t, "b")
	for range 10 {
		added := user.Do(t, "b", addCard).GetEvents()[0]
		activity := servertest.Must(user.Query.ListActivity(t.Context(), &boardlogv1.ListActivityRequest{BoardId: "b", MinPosition: now}))
		if seq := activity.GetActivities()[0].GetEvent().GetSeq(); seq != added.GetSeq() {
			t.Fatalf("the board's activity ends at %d, and not at %d", seq, added.GetSeq())
		}

		added = user.Do(t, "b", addCard).GetEvents()[0]
		boards := servertest.Must(user.Query.ListBoards(t.Context(), &boardlogv1.ListBoardsRequest{MinPosition: now}))
		if seq := boards.GetBoards()[0].GetSeq(); seq != added.GetSeq() {
			t.Fatalf("the list has the board at %d, and not at %d", seq, added.GetSeq())
		}
		comments := &boardlogv1.ListCommentsRequest{BoardId: "b", CardId: added.GetCard().GetId(), MinPosition: now}
		servertest.Must(user.Query.ListComments(t.Context(), comments))
	}
}
