package board_test

import (
	"testing"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func TestAVoteFollowsAMergedUserAndStillMoves(t *testing.T) {
	w := started(t)
	const declare = `{"setNamespace": {"namespace": "votes", "authorOnly": true, "onePerUser": true}}`
	w.must(t, ann, "other", declare)
	w.must(t, ann, "main", declare, createAfter("c1", ""))
	vote := func(key, value string) string {
		return `{"putData": {"cardId": "c1", "namespace": "votes", "key": "` + key + `", "value": ` + value + `}}`
	}
	merged := ann
	merged.Aliases = []string{"usr_old"}
	w.must(t, merged, "main", vote("usr_old", "1"), vote("usr_old", "-1"))
	_, err := w.submit(merged, "main", "", boardtest.Parse(vote(ann.ID, "1"))...)
	requireRefusal(t, err, refusal.IDTaken)

	w.must(t, ann, "main", `{"moveCardToBoard": {"cardId": "c1", "toBoardId": "other", "listId": "todo"}}`)
	moved := w.state("other").Get(api.DataKey("c1", "votes", "usr_old")).GetData()
	if moved.GetAuthorId() != "usr_old" || moved.GetValue().GetNumberValue() != -1 {
		t.Errorf("got %v", moved)
	}
}
