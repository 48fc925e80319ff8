package query

import (
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/store"
)

// drop takes a commit out of the log, as damage does.
func (r *rig) drop(t *testing.T, streamSeq uint64) {
	t.Helper()
	stream, err := r.Conn.JetStream.Stream(t.Context(), "BOARDLOG")
	if err == nil {
		err = stream.DeleteMsg(t.Context(), streamSeq)
	}
	if err != nil {
		t.Fatal(err)
	}
}

const boardWithCard = `{"createBoard":{"name":%[1]q}}, {"createList":{"listId":"l","name":"L"}},
	{"createCard":{"cardId":"c","listId":"l","title":%[1]q}}`

// The board stays in memory, so its state doesn't show the break.
func TestQueriesAcrossBoardsLeaveOutDocumentsThatStoppedAtABreak(t *testing.T) {
	t.Parallel()
	r, into := newRig(t), store.NewMemory()
	r.do(t, "broken", boardWithCard, "Stale")
	r.do(t, "healthy", boardWithCard, "Sound")
	service, stop := r.project(t, into, 0)
	r.catchUp(t, service)
	stop()
	r.do(t, "broken", `{"updateCard":{"cardId":"c","title":"Lost"}}`)
	r.do(t, "broken", `{"renameList":{"listId":"l","name":"After the break"}}`)
	r.drop(t, 3)

	service, _ = r.project(t, into, 0)
	ctx := as(t, r.admin)
	testenv.Eventually(t, "the broken board is left out", func() bool {
		answers, err := across(ctx, func() *call { return service.newCall(ctx, r.position) }, r.admin.GetId())
		if err != nil || !strings.Contains(answers, "Sound") {
			t.Fatalf("got %s, %v", answers, err)
		}
		return !strings.Contains(answers, "broken")
	})
}

func TestABrokenWorkspaceDoesNotSeemEmpty(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx := as(t, r.admin)
	for _, command := range []string{`{"createWorkspace":{"name":"One"}}`, `{"renameWorkspace":{"name":"Two"}}`} {
		request := parse(t, new(boardlogv1.SubmitWorkspaceRequest), `{"workspaceId":"w","commands":[%s]}`, command)
		if _, err := r.commands.SubmitWorkspace(ctx, request); err != nil {
			t.Fatal(err)
		}
	}
	r.do(t, "b", `{"createBoard":{"name":"B","workspaceId":"w","visibility":"VISIBILITY_WORKSPACE"}}`)
	service, _ := r.project(t, store.NewMemory(), 0)
	r.catchUp(t, service)
	r.drop(t, 1)
	r.Boards.Reset()
	found, err := service.ListBoards(ctx, &boardlogv1.ListBoardsRequest{WorkspaceId: "w"})
	if refusal.ReasonOf(err) != refusal.Quarantined {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestACardWithoutItsDocumentIsNotSaidToBeGone(t *testing.T) {
	t.Parallel()
	r, into := newRig(t), store.NewMemory()
	r.do(t, "b", boardWithCard, "Title")
	service, _ := r.project(t, into, 0)
	r.catchUp(t, service)
	collection, err := into.Published(t.Context(), documents.Cards)
	if err == nil {
		err = into.Collection(collection).Purge(t.Context(), "board.b")
	}
	if err != nil {
		t.Fatal(err)
	}
	_, err = service.GetCard(as(t, r.admin), &boardlogv1.GetCardRequest{BoardId: "b", CardId: "c"})
	if refusal.ReasonOf(err) != refusal.Unavailable {
		t.Errorf("got %v", err)
	}
}
