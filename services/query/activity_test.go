package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestActivityIsTheLogNewestFirstWithoutHousekeeping(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		bob := w.NewUser(t, "bob")
		w.newBoard(t, "b")
		w.do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}},
			{"createCard":{"cardId":"c","listId":"todo","title":"C"}},
			{"createCard":{"cardId":"d","listId":"todo","title":"D"}}`, bob.UserID)
		// Squeezing cards into one gap makes their ranks grow until they are respread.
		squeeze := []string{`{"createCard":{"cardId":"s0","listId":"todo","title":"Between","afterCardId":"c"}}`}
		for i := range 450 {
			side := []string{"afterCardId", "beforeCardId"}[i%2]
			squeeze = append(squeeze,
				fmt.Sprintf(`{"createCard":{"cardId":"s%d","listId":"todo","title":"Between",%q:"s%d"}}`, i+1, side, i))
		}
		w.do(t, "b", "%s", strings.Join(squeeze, ","))
		bob.Do(t, "b", `{"addComment":{"cardId":"c","text":"Hello"}}, {"moveCard":{"cardId":"d","listId":"done"}}`)
		w.do(t, "b", `{"deleteCard":{"cardId":"c"}}`)

		history := w.ann.History(t, "b", "")
		slices.Reverse(history)
		if !slices.ContainsFunc(history, (*boardlogv1.Event).GetHousekeeping) {
			t.Fatal("the board has no housekeeping to leave out")
		}
		for _, request := range []*boardlogv1.ListActivityRequest{
			{BoardId: "b", PageSize: 200},
			{BoardId: "b", CardId: "c", PageSize: 1},
			{BoardId: "b", ActorId: bob.UserID, PageSize: 1},
			{BoardId: "b", CardId: "c", ActorId: bob.UserID},
			{ActorId: w.ann.UserID, PageSize: 200},
		} {
			want := new(boardlogv1.ListActivityResponse)
			for _, event := range history {
				if !event.GetHousekeeping() && slices.Contains([]string{"", event.GetCard().GetId()}, request.GetCardId()) &&
					slices.Contains([]string{"", event.GetActorId()}, request.GetActorId()) {
					want.Activities = append(want.Activities, &boardlogv1.Activity{BoardId: "b", Event: event})
				}
			}
			mustEqual(t, &boardlogv1.ListActivityResponse{Activities: w.activity(t, w.ann, request)}, want)
		}
	})
}

func (w *world) versions(t *testing.T, boardID, cardID string) (texts []string) {
	t.Helper()
	request := &boardlogv1.ListDescriptionVersionsRequest{BoardId: boardID, CardId: cardID, MinPosition: w.position, PageSize: 2}
	for {
		page := servertest.Must(w.ann.Query.ListDescriptionVersions(t.Context(), request))
		for _, version := range page.GetVersions() {
			if version.GetActorId() != w.ann.UserID || version.GetSeq() == 0 || version.GetTime() == nil {
				t.Errorf("a version doesn't say who wrote it and when: %v", version)
			}
			texts = append(texts, "<"+version.GetText()+">")
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return texts
		}
	}
}

func TestEveryVersionOfADescription(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		w.newBoard(t, "b")
		w.do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"C","description":"one"}},
			{"editDescription":{"cardId":"c","text":"two"}}, {"updateCard":{"cardId":"c","title":"Other"}},
			{"editDescription":{"cardId":"c","text":""}}, {"editDescription":{"cardId":"c","text":"three"}},
			{"copyCard":{"cardId":"c","newCardId":"copy","listId":"todo"}}, {"deleteCard":{"cardId":"c"}}`)
		mustList(t, w.versions(t, "b", "c"), "<three> <> <two> <one>")
		mustList(t, w.versions(t, "b", "copy"), "<three>")

		w.position = servertest.Must(w.ann.Board.CopyBoard(t.Context(),
			&boardlogv1.CopyBoardRequest{BoardId: "b", NewBoardId: "twin"})).GetPosition()
		mustList(t, w.versions(t, "twin", "copy"), "<three>")
	})
}

func TestLargeEventsComeInPagesThatClientsCanRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.newBoard(t, "b")
	w.do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"C"}}`)
	for i := range 10 {
		w.do(t, "b", `{"editDescription":{"cardId":"c","text":"%d %s"}}`, i, strings.Repeat("𠀀", 60_000))
	}
	all := w.activity(t, w.ann, &boardlogv1.ListActivityRequest{BoardId: "b", CardId: "c"})
	if size := proto.Size(&boardlogv1.ListActivityResponse{Activities: all}); len(all) != 11 || size < 4<<20 {
		t.Fatalf("got %d events of %d bytes", len(all), size)
	}
}
