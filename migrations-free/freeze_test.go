package migrationsfree

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// story is what happens to the board "main", with a request on each line.
const story = `
{"createBoard":{"name":"Plans – 计划 🚀","description":"Frozen","timeZone":"Asia/Kathmandu","visibility":"VISIBILITY_WORKSPACE"}}, {"transferBoard":{"workspaceId":"team"}}
{"updateBoard":{"name":"Plans"}}, {"updateBoard":{"archived":true}}, {"updateBoard":{"archived":false}}
{"setMember":{"userId":"SECOND","role":"ROLE_VIEWER"}}, {"removeMember":{"userId":"SECOND"}}, {"setMember":{"userId":"SECOND","role":"ROLE_COMMENTER"}}, {"setMember":{"userId":"SECOND","role":"ROLE_EDITOR"}}
{"createList":{"listId":"todo","name":"To do"}}, {"createList":{"listId":"done","name":"Done"}}, {"createList":{"listId":"x","name":"X"}}
{"renameList":{"listId":"x","name":"Y"}}, {"updateList":{"listId":"done","wipLimit":9}}, {"moveList":{"listId":"x","first":true}}
{"updateList":{"listId":"x","archived":true}}, {"updateList":{"listId":"x","archived":false}}, {"deleteList":{"listId":"x"}}
{"createLabel":{"labelId":"bug","name":"Bug","color":"red"}}, {"createLabel":{"labelId":"x","name":"X"}}, {"updateLabel":{"labelId":"x","color":"blue"}}
{"createField":{"fieldId":"size","name":"Size","type":"FIELD_TYPE_CHOICE","options":[{"id":"s","name":"Small","color":"green"}]}}, {"createField":{"fieldId":"note","name":"Note","type":"FIELD_TYPE_TEXT"}}, {"createField":{"fieldId":"cost","name":"Cost","type":"FIELD_TYPE_NUMBER"}}, {"createField":{"fieldId":"on","name":"On","type":"FIELD_TYPE_DATE"}}, {"createField":{"fieldId":"ok","name":"OK","type":"FIELD_TYPE_CHECKBOX"}}
{"createField":{"fieldId":"x","name":"X","type":"FIELD_TYPE_TEXT"}}, {"updateField":{"fieldId":"x","name":"Y"}}, {"moveField":{"fieldId":"x","first":true}}, {"deleteField":{"fieldId":"x"}}
{"createCard":{"cardId":"c","listId":"todo","title":"Plain"}}, {"updateCard":{"cardId":"c","title":"Renamed"}}, {"moveCard":{"cardId":"c","listId":"done"}}
{"updateCard":{"cardId":"c","done":true}}, {"updateCard":{"cardId":"c","done":false}}, {"updateCard":{"cardId":"c","archived":true}}, {"updateCard":{"cardId":"c","archived":false}}
{"addCardLabel":{"cardId":"c","labelId":"x"}}, {"removeCardLabel":{"cardId":"c","labelId":"x"}}, {"deleteLabel":{"labelId":"x"}}, {"addAssignee":{"cardId":"c","userId":"SECOND"}}, {"removeAssignee":{"cardId":"c","userId":"SECOND"}}
{"copyCard":{"cardId":"c","newCardId":"x"}}, {"deleteCard":{"cardId":"x"}}
{"moveCardToBoard":{"cardId":"c","toBoardId":"other","listId":"todo"}}
{"createCard":{"cardId":"full","listId":"todo","title":"Full","labelIds":["bug"],"assigneeIds":["SECOND"],"start":"2026-03-01T09:00:00Z","due":"2026-03-02T17:30:00Z"}}, {"editDescription":{"cardId":"full","text":"One\n\nTwo"}}
{"setFieldValue":{"cardId":"full","fieldId":"size","value":{"optionId":"s"}}}, {"setFieldValue":{"cardId":"full","fieldId":"note","value":{"text":"Note"}}}, {"setFieldValue":{"cardId":"full","fieldId":"cost","value":{"number":1.5}}}, {"setFieldValue":{"cardId":"full","fieldId":"on","value":{"date":"2026-03-03T00:00:00Z"}}}, {"setFieldValue":{"cardId":"full","fieldId":"ok","value":{"checked":true}}}
{"addComment":{"cardId":"full","commentId":"m","text":"First"}}, {"editComment":{"cardId":"full","commentId":"m","text":"Edited"}}, {"addComment":{"cardId":"full","commentId":"x","text":"Not for keeping"}}
{"redact":{"key":"cards/full/comments/x"}}, {"deleteComment":{"cardId":"full","commentId":"x"}}
{"addAttachment":{"cardId":"full","attachmentId":"a","url":"https://example.com/a"}}, {"updateAttachment":{"cardId":"full","attachmentId":"a","name":"A"}}, {"addAttachment":{"cardId":"full","attachmentId":"x","url":"https://example.com/x"}}, {"deleteAttachment":{"cardId":"full","attachmentId":"x"}}
{"addChecklist":{"cardId":"full","checklistId":"k","name":"K"}}, {"addChecklist":{"cardId":"full","checklistId":"x","name":"X"}}, {"renameChecklist":{"cardId":"full","checklistId":"x","name":"Y"}}, {"moveChecklist":{"cardId":"full","checklistId":"x","first":true}}, {"deleteChecklist":{"cardId":"full","checklistId":"x"}}
{"addItem":{"cardId":"full","checklistId":"k","itemId":"i","text":"I"}}, {"updateItem":{"cardId":"full","checklistId":"k","itemId":"i","assigneeId":"SECOND","due":"2026-03-02T12:00:00Z"}}, {"updateItem":{"cardId":"full","checklistId":"k","itemId":"i","done":true}}, {"updateItem":{"cardId":"full","checklistId":"k","itemId":"i","done":false}}
{"addItem":{"cardId":"full","checklistId":"k","itemId":"x","text":"X"}}, {"moveItem":{"cardId":"full","checklistId":"k","itemId":"x","first":true}}, {"deleteItem":{"cardId":"full","checklistId":"k","itemId":"x"}}
`

const trelloExport = `{"id":"65e10000aaaaaaaaaaaaaaaa","name":"Imported","lists":[{"id":"l","name":"L","pos":1}],
	"cards":[{"id":"65e10001aaaaaaaaaaaaaaaa","name":"Old","idList":"l","pos":1,"shortLink":"AbCd1234"}],"actions":[]}`

// freeze writes a set, with this build.
func freeze(t *testing.T, dir string) {
	s := newSite(t, nil)
	expected := append(s.tellStory(t), s.tellTenantsStory(t)...)
	expected = append(expected, s.tellPeopleStory(t)...)
	s.runRules(t)
	s.recoverBoard(t)
	expected = append(expected, s.fillInbox(t))
	if *transcript != "" {
		s.playTranscript(t, *transcript)
	}
	histories := s.histories(t)
	for _, key := range slices.Sorted(maps.Keys(histories)) {
		for _, event := range histories[key] {
			expected = append(expected, expectation{Of: key, Event: asJSON(event)})
		}
		records := s.records(t, eventlog.Key(key))
		for _, at := range slices.Sorted(maps.Keys(records)) {
			expected = append(expected, expectation{Of: key, Record: asJSON(records[at])})
		}
	}
	audit := s.auditLog(t)
	for _, seq := range slices.Sorted(maps.Keys(audit)) {
		expected = append(expected, expectation{Audit: asJSON(audit[seq])})
	}
	s.Stop()
	must(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	must(t, os.Mkdir(dir, 0o755))
	writeLines(t, filepath.Join(dir, "messages.jsonl"), dump(t, s.Conn.JetStream))
	writeLines(t, filepath.Join(dir, "expected.jsonl"), expected)
}

func asJSON(message proto.Message) json.RawMessage {
	return servertest.Must(protojson.Marshal(message))
}

// tellStory fills the log, and returns what is expected of its users.
func (s site) tellStory(t *testing.T) []expectation {
	ctx := t.Context()
	first := servertest.Must(s.Operator.User.CreateUser(ctx, &boardlogv1.CreateUserRequest{Name: "first", Email: "first@example.com"}))
	owner, second := servertest.Dial(t, s.URL, first.GetToken()), s.NewUser(t, "second")
	servertest.Must(owner.Workspace.SubmitWorkspace(ctx, servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"team","commands":[{"createWorkspace":{"name":"Us"}}, {"renameWorkspace":{"name":"Team"}}]}`)))
	owner.NewBoard(t, "other")
	servertest.Must(owner.Board.CopyBoard(ctx, &boardlogv1.CopyBoardRequest{BoardId: "other", NewBoardId: "copy"}))
	owner.NewBoard(t, "purged")
	servertest.Must(owner.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "purged"}))
	servertest.Must(owner.Import.ImportTrello(ctx, &boardlogv1.ImportTrelloRequest{BoardId: "imported", File: []byte(trelloExport)}))
	s.crowd(t, owner, "copy")
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(story, "SECOND", second.UserID))) {
		owner.Do(t, "main", "%s", line)
	}
	request := servertest.Request("main", `{"updateCard":{"cardId":"full","title":"Undone","base":{"title":"Full"}}}`)
	request.RequestId = "once"
	answer := servertest.Must(second.Board.Submit(ctx, request))
	s.snapshot(t, "main")
	second.Do(t, "main", `{"undo":{"requestId":"once"}}`)

	limited := servertest.Must(owner.User.CreateToken(ctx, servertest.Parse[boardlogv1.CreateTokenRequest](`{"scope":{"boardIds":["other"]}}`)))
	revoked := servertest.Must(owner.User.CreateToken(ctx, &boardlogv1.CreateTokenRequest{}))
	servertest.Must(owner.User.RevokeToken(ctx, &boardlogv1.RevokeTokenRequest{TokenId: revoked.GetInfo().GetId()}))
	erased := s.NewUser(t, "erased")
	servertest.Must(s.Operator.User.EraseUser(ctx, &boardlogv1.EraseUserRequest{UserId: erased.UserID}))
	expected := []expectation{
		{Token: second.Token, Request: asJSON(request), Cursor: answer.GetCursor()},
		{Token: limited.GetToken(), Request: asJSON(servertest.Request("main", `{"createList":{"name":"Refused"}}`))},
		{Token: revoked.GetToken()},
		{Token: erased.Token},
	}
	for _, token := range []string{s.Operator.Token, owner.Token, second.Token, limited.GetToken()} {
		caller := servertest.Must(servertest.Dial(t, s.URL, token).User.GetCaller(ctx, &boardlogv1.GetCallerRequest{}))
		expected = append(expected, expectation{Token: token, User: asJSON(caller.GetUser())})
	}
	return expected
}

// crowd has ranks respread. The hundreds of moves that lead up to that go into the log as one event.
func (s site) crowd(t *testing.T, owner *servertest.Client, boardID string) {
	owner.Do(t, boardID, `{"createList":{"listId":"a","name":"A","afterListId":"todo"}}`)
	lists := []string{"todo", "a", "done"}
	start := servertest.Must(s.Boards.Current(t.Context(), eventlog.Board(boardID))).State
	request := board.Request{Target: boardID, Caller: board.Caller{ID: owner.UserID}, Now: time.Now()}
	for i, state := 0, start; i < 10_000; i++ {
		// Each list in turn goes between the other two, which halves the room.
		after := slices.MinFunc([]string{lists[(i+1)%3], lists[(i+2)%3]}, func(a, b string) int {
			return strings.Compare(state.Get(api.ListKey(a)).GetList().GetRank(), state.Get(api.ListKey(b)).GetList().GetRank())
		})
		move := fmt.Sprintf(`{"moveList":{"listId":%q,"afterListId":%q}}`, lists[i%3], after)
		decision := servertest.Must(board.Decide(state, request, boardtest.Parse(move)))
		if len(decision.Events) > 1 {
			s.append(t, boardID, &boardlogv1.Event{Type: api.EventListMoved, Changes: slices.Collect(board.Diff(start, state, ""))})
			owner.Do(t, boardID, "%s", move)
			return
		}
		state = decision.State
	}
	t.Fatal("no move respread the ranks")
}
