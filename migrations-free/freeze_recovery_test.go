package migrationsfree

import (
	"errors"
	"io"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// recoverBoard restores a card on the board "recovered", and then rewinds the board.
func (s site) recoverBoard(t *testing.T) {
	s.Operator.NewBoard(t, "recovered")
	s.Operator.Do(t, "recovered", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}},
		{"deleteCard":{"cardId":"c"}}, {"deleteList":{"listId":"todo"}}, {"restoreCard":{"cardId":"c"}},
		{"updateCard":{"cardId":"c","title":"Wrong"}}, {"deleteList":{"listId":"done"}}`)
	stream := servertest.Must(s.Operator.Recovery.RewindBoard(t.Context(),
		servertest.Parse[boardlogv1.RewindBoardRequest](`{"boardId":"recovered","toSeq":4}`)))
	defer stream.Close()
	var err error
	for err == nil {
		_, err = stream.Receive()
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}
