package main

import (
	"testing"

	"github.com/boardlog/boardlog/projections/projectiontest"
)

func TestCommentsComeAndGo(t *testing.T) {
	bench := projectiontest.New(t, comments{})
	bench.Submit("b",
		`{"createBoard": {"name": "Plans"}}`,
		`{"createList": {"listId": "todo", "name": "To do"}}`,
		`{"createCard": {"cardId": "c", "listId": "todo", "title": "Ship"}}`,
		`{"addComment": {"cardId": "c", "commentId": "kept", "text": "Soon"}}`,
		`{"addComment": {"cardId": "c", "commentId": "gone", "text": "Never"}}`)
	bench.Submit("b", `{"deleteComment": {"cardId": "c", "commentId": "gone"}}`)

	documents := bench.Documents()
	if len(documents) != 1 || documents["b/cards/c/comments/kept"].Lookup("text").StringValue() != "Soon" {
		t.Errorf("got %v", documents)
	}
}
