package query

import (
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/projections/store"
)

func TestQueriesAcrossBoardsLoadNoBoardAgainAndSeeARemovalAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	bob := r.newUser(t, "bob")
	for _, boardID := range []string{"a", "b", "c"} {
		r.do(t, boardID, `{"createBoard":{"name":"Name"}}, {"createList":{"listId":"l","name":"L"}},
			{"createCard":{"listId":"l","title":"C"}}, {"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bob.GetId())
	}
	service, stop := r.project(t, store.NewMemory(), 0)
	r.catchUp(t, service)
	stop()
	bobSees := func(boards int) {
		t.Helper()
		counted, err := service.CountEvents(as(t, bob), &boardlogv1.CountEventsRequest{
			WorkspaceId: r.admin.GetId(), GroupBy: boardlogv1.GroupBy_GROUP_BY_BOARD,
		})
		if len(counted.GetBuckets()) != boards || counted.GetBuckets()[0].GetName() != "Name" {
			t.Fatalf("the report is %v, %v", counted, err)
		}
		found, err := service.SearchCards(as(t, bob), &boardlogv1.SearchCardsRequest{})
		if len(found.GetCards()) != boards {
			t.Fatalf("the search finds %v, %v", found, err)
		}
	}
	bobSees(3)
	r.Boards.Reset()
	bobSees(3)
	if bytes := r.Boards.Bytes(); bytes > 0 {
		t.Errorf("the queries loaded %d bytes of boards", bytes)
	}
	r.do(t, "b", `{"removeMember":{"userId":%q}}`, bob.GetId())
	bobSees(2)
}
