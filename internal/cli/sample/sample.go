// Package sample creates a small board for trying boardlog out. It uses the public API like any other client.
// It sends a single request, so the board is created completely or not at all.
package sample

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// BoardID is the sample board's id.
const BoardID = "sample"

// MoveCommand is a command for a newcomer to try on the board.
const MoveCommand = `{"moveCard":{"cardId":"move-me","listId":"done"}}`

// request is a format string. Its arguments are the caller's id and a due date.
const request = `{"commands": [
	{"createBoard": {"name": "Sample board", "description": "A board to try boardlog on."}},
	{"createList": {"listId": "todo", "name": "To do"}},
	{"createList": {"listId": "doing", "name": "Doing", "wipLimit": 3}},
	{"createList": {"listId": "done", "name": "Done"}},
	{"createLabel": {"labelId": "api", "name": "API", "color": "blue"}},
	{"createLabel": {"labelId": "history", "name": "History", "color": "green"}},
	{"createField": {"fieldId": "minutes", "name": "Minutes", "type": "FIELD_TYPE_NUMBER"}},

	{"createCard": {"cardId": "start", "listId": "todo", "title": "Start the server"}},
	{"createCard": {"cardId": "move-me", "listId": "todo", "title": "Move this card with curl", "labelIds": ["api"],
		"description": "Every call is a POST of JSON. The answer comes once the change is on disk."}},
	{"createCard": {"cardId": "past", "listId": "todo", "title": "Look at the board as it was", "labelIds": ["history"],
		"description": "Run: boardlog show sample --at 9"}},
	{"createCard": {"cardId": "undo", "listId": "todo", "title": "Undo a change", "labelIds": ["history"],
		"description": "Move a card, find the number of that move with boardlog replay sample, then run: boardlog undo sample NUMBER"}},
	{"createCard": {"cardId": "import", "listId": "todo", "title": "Import a Trello board", "due": %[2]q}},
	{"addChecklist": {"cardId": "import", "checklistId": "steps", "name": "Steps"}},
	{"addItem": {"cardId": "import", "checklistId": "steps", "text": "Export the board from Trello as JSON"}},
	{"addItem": {"cardId": "import", "checklistId": "steps", "text": "Run: boardlog import trello FILE"}},
	{"setFieldValue": {"cardId": "import", "fieldId": "minutes", "value": {"number": 5}}},

	{"moveCard": {"cardId": "start", "listId": "doing"}},
	{"moveCard": {"cardId": "start", "listId": "done"}},
	{"updateCard": {"cardId": "start", "done": true}},
	{"moveCard": {"cardId": "move-me", "listId": "doing"}},
	{"addAssignee": {"cardId": "move-me", "userId": %[1]q}},
	{"addComment": {"cardId": "move-me", "text": "Keep boardlog replay sample --follow running to see it move."}}
]}`

// Seed creates the sample board, unless a board with the same id exists or has existed.
func Seed(ctx context.Context, client *remote.Client, now time.Time) error {
	caller, err := client.FindUser(ctx, remote.Me)
	if err != nil {
		return err
	}
	due := now.UTC().Truncate(time.Hour).AddDate(0, 0, 7).Format(time.RFC3339)
	submit := new(boardlogv1.SubmitRequest)
	if err := protojson.Unmarshal(fmt.Appendf(nil, request, caller, due), submit); err != nil {
		return err
	}
	submit.BoardId = BoardID
	answer, err := client.Board.Submit(ctx, submit)
	switch api.RefusalOf(err).GetReason() {
	case refusal.IDTaken, refusal.BoardNotFound: // The board already exists, or was purged.
		return nil
	}
	if err == nil {
		client.Settle(ctx, BoardID, answer.GetPosition())
	}
	return err
}
