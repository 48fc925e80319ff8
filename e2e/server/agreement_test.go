package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect/v2"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestReplayBoardsAndDocumentsAgreeAfterRandomConcurrentEdits(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t, servertest.WithMongo())
	boards := []string{"left", "right"}
	var users []*servertest.Client
	var userIDs []string
	for i := range 6 {
		user := []*servertest.Server{a, b}[i%2].Operator.NewUser(t, "editor", boardlogv1.ServerRole_SERVER_ROLE_OPERATOR)
		users, userIDs = append(users, user), append(userIDs, user.UserID)
	}
	for _, id := range boards {
		a.Operator.NewBoard(t, id)
	}
	var editors sync.WaitGroup
	for seed, user := range users {
		editors.Go(func() { editAtRandom(t, user, uint64(seed), userIDs, boards[seed%3%2], boards[1-seed%3%2]) })
	}
	editors.Wait()

	servertest.Must(a.Operator.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"team","commands":[{"createWorkspace":{"name":"Team"}}]}`)))
	reader, position := b.Operator, a.Operator.NewBoard(t, "last").GetPosition()
	for _, id := range boards {
		events := reader.History(t, id, "")
		if len(events) < 50 {
			t.Fatalf("only %d events were accepted", len(events))
		}
		records, after := servertest.Records{}, ""
		for seq, event := range events {
			page := servertest.Must(reader.Replay.Replay(t.Context(), &boardlogv1.ReplayRequest{BoardId: id, After: after, Limit: 8}))
			sameEvents(t, page.GetEvents(), events[seq:min(seq+8, len(events))])
			past, cursor := reader.RecordsAt(t, atSeq(id, seq+1))
			past.MustEqual(t, records.Apply(event))
			after = api.CursorAfter(event).String()
			if cursor != after {
				t.Fatalf("the board at %s has the cursor %s", after, cursor)
			}
		}
		present, _ := reader.Records(t, id)
		present.MustEqual(t, records)
		documentsMatch(t, reader, id, position, present)
	}

	servertest.Must(reader.Query.ListBoards(t.Context(), &boardlogv1.ListBoardsRequest{MinPosition: position}))
	servertest.Must(reader.Query.ListActivity(t.Context(), &boardlogv1.ListActivityRequest{BoardId: "last", MinPosition: position}))
	db := database(t, a)
	live := documents(t, db)
	rebuild(t, reader)
	if rebuilt := documents(t, db); !maps.Equal(live, rebuilt) {
		for id := range maps.Keys(live) {
			if live[id] != rebuilt[id] {
				t.Fatalf("%s was\n%s\nand is rebuilt as\n%s", id, live[id], rebuilt[id])
			}
		}
		t.Fatalf("%d documents were rebuilt as %d", len(live), len(rebuilt))
	}
}

// editAtRandom decides from a copy that is often stale, as a real client does.
func editAtRandom(t *testing.T, user *servertest.Client, seed uint64, userIDs []string, boardID, otherID string) {
	random := boardtest.NewGenerator(seed)
	random.Users = userIDs
	states := map[string]*board.State{boardID: board.Empty(), otherID: board.Empty()}
	for i := range 40 {
		if i%3 == 0 {
			for id, state := range states {
				states[id] = state.Apply(user.History(t, id, fmt.Sprint(state.Seq()))...)
			}
		}
		random.Other = board.Other{ID: otherID, State: states[otherID]}
		_, err := user.Board.Submit(t.Context(), &boardlogv1.SubmitRequest{BoardId: boardID, Commands: random.Commands(states[boardID])})
		if code := connect.CodeOf(err); err != nil &&
			(api.RefusalOf(err) == nil || code == connect.CodeInternal || code == connect.CodeUnavailable) {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func documentsMatch(t *testing.T, reader *servertest.Client, boardID, position string, records servertest.Records) {
	want := 0
	for key, record := range records {
		card := record.GetCard()
		if card == nil {
			continue
		}
		want++
		comments, items := 0, 0
		for under, child := range records {
			if strings.HasPrefix(under, key+"/") && child.GetComment() != nil {
				comments++
			} else if strings.HasPrefix(under, key+"/") && child.GetItem() != nil {
				items++
			}
		}
		labels := slices.DeleteFunc(slices.Clone(card.GetLabelIds()), func(id string) bool { return records[api.LabelKey(id)] == nil })
		got := servertest.Must(reader.Query.GetCard(t.Context(), &boardlogv1.GetCardRequest{
			BoardId: boardID, CardId: api.IDOf(key), MinPosition: position,
		})).GetCard()
		if got.GetTitle() != card.GetTitle() || got.GetRank() != card.GetRank() || got.GetArchived() != card.GetArchived() ||
			got.GetListName() != records[api.ListKey(card.GetListId())].GetList().GetName() ||
			got.GetBoardName() != records[api.BoardKey].GetBoard().GetName() ||
			got.GetDescription() != records[key+"/description"].GetDescription().GetText() ||
			!proto.Equal(got.GetDue(), card.GetDue()) || !slices.Equal(got.GetAssigneeIds(), card.GetAssigneeIds()) ||
			len(got.GetLabels()) != len(labels) || int(got.GetCommentCount()) != comments || int(got.GetProgress().GetTotal()) != items {
			t.Fatalf("the document is %v, and the record %v", got, card)
		}
	}
	found := servertest.Must(reader.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{
		BoardId: boardID, MinPosition: position, Archived: boardlogv1.ArchivedFilter_ARCHIVED_FILTER_INCLUDE, PageSize: 200,
	}))
	if len(found.GetCards()) != want {
		t.Fatalf("search finds %d cards of %d", len(found.GetCards()), want)
	}
}

// documents returns what outside readers see in MongoDB.
func documents(t *testing.T, db *mongo.Database) map[string]string {
	all := map[string]string{}
	for _, view := range []string{"cards", "boards", "activity"} {
		var found []bson.Raw
		if err := servertest.Must(db.Collection(view).Find(t.Context(), bson.D{})).All(t.Context(), &found); err != nil || len(found) == 0 {
			t.Fatalf("%s has %d documents: %v", view, len(found), err)
		}
		for _, document := range found {
			if boardID, ok := document.Lookup("boardId").StringValueOK(); ok && boardID == "" {
				t.Errorf("%s shows a workspace's event: %s", view, document)
			}
			all[view+"/"+document.Lookup("_id").String()] = document.String()
		}
	}
	return all
}
