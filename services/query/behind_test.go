package query

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

// across makes each call that covers several boards, and returns what they all answer.
func across(ctx context.Context, c func() *call, actorID string) (answers string, err error) {
	cards, cardsErr := c().searchCards(ctx, &boardlogv1.SearchCardsRequest{})
	boards, boardsErr := c().listBoards(ctx, &boardlogv1.ListBoardsRequest{})
	events, eventsErr := c().listActivity(ctx, &boardlogv1.ListActivityRequest{ActorId: actorID})
	return cards.String() + boards.String() + events.String(), errors.Join(cardsErr, boardsErr, eventsErr)
}

func TestARemovedMemberGetsNothingFromDocumentsThatAreBehind(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	bob := r.newUser(t, "bob")
	service, stop := r.project(t, store.NewMemory(), 0)
	r.do(t, "b", `{"createBoard":{"name":"Secret"}}, {"createList":{"listId":"l","name":"L"}},
		{"createCard":{"cardId":"c","listId":"l","title":"Secret"}},
		{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bob.GetId())
	r.catchUp(t, service)
	stop()
	ctx := as(t, bob)
	newCall := func() *call { return service.newCall(ctx, "") }
	if answers, err := across(ctx, newCall, r.admin.GetId()); err != nil || !strings.Contains(answers, "Secret") {
		t.Fatalf("a member gets %s, %v", answers, err)
	}
	r.do(t, "b", `{"removeMember":{"userId":%q}}`, bob.GetId())
	if answers, err := across(ctx, newCall, r.admin.GetId()); err != nil || answers != "" {
		t.Fatalf("a former member gets %s, %v", answers, err)
	}
	_, err := service.GetCard(ctx, &boardlogv1.GetCardRequest{BoardId: "b", CardId: "c"})
	if refusal.ReasonOf(err) != refusal.BoardNotFound {
		t.Fatal(err)
	}
}

func TestRedactedTextIsInNoDocumentAndNoAnswer(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) store.Store{
		"memory": func(testing.TB) store.Store { return store.NewMemory() },
		"mongo":  mongoStore,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, into := newRig(t), open(t)
			service, stop := r.project(t, into, 0)
			r.do(t, "source", `{"createBoard":{"name":"Source"}}, {"createList":{"listId":"l","name":"L"}},
				{"createCard":{"cardId":"copied","listId":"l","title":"C","description":"hunter2"}}`)
			ctx := as(t, r.admin)
			if _, err := r.commands.CopyBoard(ctx, &boardlogv1.CopyBoardRequest{
				BoardId: "source", NewBoardId: "b", Name: "hunter2",
			}); err != nil {
				t.Fatal(err)
			}
			r.do(t, "source", `{"redact":{"key":"cards/copied"}}`)
			r.do(t, "b", `{"createList":{"listId":"named","name":"hunter2"}}, {"createLabel":{"labelId":"x","name":"hunter2"}},
				{"createCard":{"cardId":"c","listId":"named","title":"hunter2","labelIds":["x"]}},
				{"createCard":{"cardId":"d","listId":"l","title":"Kept"}},
				{"addComment":{"cardId":"d","commentId":"m","text":"hunter2"}},
				{"editComment":{"cardId":"d","commentId":"m","text":"Oops"}}`)
			r.catchUp(t, service)
			r.do(t, "b", `{"redact":{"key":"cards/copied/description"}}`)
			r.catchUp(t, service)
			versions, err := service.ListDescriptionVersions(ctx,
				&boardlogv1.ListDescriptionVersionsRequest{BoardId: "b", CardId: "copied"})
			if err != nil || len(versions.GetVersions()) == 0 || strings.Contains(versions.String(), "hunter2") {
				t.Fatalf("versions after a redaction: %v, %v", versions, err)
			}

			stop()
			r.do(t, "b", `{"redact":{"key":"board"}}, {"redact":{"key":"lists/named"}}, {"redact":{"key":"labels/x"}},
				{"redact":{"key":"cards/c"}}, {"redact":{"key":"cards/d/comments/m"}}`)
			// The documents still hold the text. Each call reads them, and must then ask for later ones.
			errWaits := errors.New("the call waits for the redaction")
			answers, err := across(ctx, func() *call {
				c := service.newCall(ctx, "")
				c.find = func(ctx context.Context, projection string, read runner.Read,
					query store.Query,
				) ([]store.Document, error) {
					if read.MinPosition == r.position {
						return nil, errWaits
					}
					return service.Runner.Find(ctx, projection, read, query)
				}
				return c
			}, r.admin.GetId())
			if strings.Contains(answers, "hunter2") || !errors.Is(err, errWaits) {
				t.Fatalf("while the documents are behind: %s, %v", answers, err)
			}

			service, _ = r.project(t, into, 0)
			answers, err = across(ctx, func() *call { return service.newCall(ctx, "") }, r.admin.GetId())
			if err != nil || strings.Contains(answers, "hunter2") || !strings.Contains(answers, "Kept") {
				t.Fatalf("afterwards: %s, %v", answers, err)
			}
			for _, projection := range allProjections {
				for _, document := range r.stored(t, service, projection, 0) {
					if bytes.Contains(document, []byte("hunter2")) {
						t.Errorf("%s holds %s", projection, document)
					}
				}
			}
		})
	}
}
