package importer_test

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func export(t *testing.T, user *servertest.Client, boardID string) []byte {
	t.Helper()
	events := func(yield func(*boardlogv1.Event, error) bool) {
		for _, event := range user.History(t, boardID, "") {
			if !yield(event, nil) {
				return
			}
		}
	}
	var file bytes.Buffer
	err := archive.WriteJSON(&file, boardID, events, func(userIDs []string) (map[string]string, error) {
		found, err := user.User.GetUserNames(t.Context(), &boardlogv1.GetUserNamesRequest{UserIds: userIDs})
		return found.GetNames(), err
	})
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func importBoard(t *testing.T, user *servertest.Client, file []byte) string {
	t.Helper()
	response, err := user.Import.ImportBoard(t.Context(), &boardlogv1.ImportBoardRequest{File: file})
	if err != nil {
		t.Fatal(err)
	}
	return response.GetBoardId()
}

// teamBoard makes the board "team", on which a colleague has commented on the card "c".
func teamBoard(t *testing.T, server *servertest.Server) (owner, colleague *servertest.Client) {
	owner, colleague = server.NewUser(t, "Owner"), server.NewUser(t, "Colleague")
	owner.NewBoard(t, "team")
	owner.Do(t, "team", `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}, {"createCard":{"cardId":"c","listId":"todo","title":"Card"}}`, colleague.UserID)
	colleague.Do(t, "team", `{"addComment":{"cardId":"c","commentId":"m","text":"Agreed"}}`)
	return owner, colleague
}

func TestOperatorMovesABoardToAnotherServerWithoutLoss(t *testing.T) {
	t.Parallel()
	source, destination := servertest.Start(t), servertest.Start(t)
	owner, colleague := teamBoard(t, source)
	owner.Do(t, "team", `{"createCard":{"cardId":"secret","listId":"todo","title":"hunter2"}}`)
	owner.Do(t, "team", `{"redact":{"key":"cards/secret"}}`)
	file := export(t, owner, "team")
	if bytes.Contains(file, []byte("hunter2")) {
		t.Error("the export holds redacted text")
	}

	boardID := importBoard(t, destination.Operator, file)
	original, imported := owner.History(t, "team", ""), destination.Operator.History(t, boardID, "")
	if len(imported) != len(original)+1 || imported[len(original)].GetType() != api.EventBoardImported {
		t.Fatalf("%d events became %v", len(original), imported)
	}
	for i, want := range original {
		want.Tag = imported[i].GetTag()
		if !proto.Equal(imported[i], want) {
			t.Errorf("got %v, want %v", imported[i], want)
		}
	}
	if name := nameOf(t, destination.Operator, colleague.UserID); name != "Colleague" {
		t.Errorf("the colleague is called %q", name)
	}
	if again := importBoard(t, destination.Operator, file); again != boardID {
		t.Errorf("the retry made the board %s", again)
	}
}

func TestUsersImportSpeaksForNobodyElseAndGivesNoAccess(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	owner, colleague := teamBoard(t, server)
	colleague.Do(t, "team", `{"putData":{"cardId":"c","namespace":"votes","key":%q,"value":1}},
		{"putData":{"namespace":"notes","key":%[1]q,"value":1}},
		{"putData":{"namespace":"crm","key":"usr_123","value":1}}`, colleague.UserID)
	owner.Do(t, "team", `{"redact":{"key":%q}}`, api.DataKey("", "notes", colleague.UserID))
	boardID := importBoard(t, owner, export(t, owner, "team"))

	if bytes.Contains(export(t, owner, boardID), []byte(colleague.UserID)) {
		t.Error("the imported history names the colleague's account")
	}
	records, _ := owner.Records(t, boardID)
	authorID := records["cards/c/comments/m"].GetComment().GetAuthorId()
	if nameOf(t, owner, authorID) != "Colleague" || records[api.MemberKey(authorID)] != nil ||
		records["cards/c"].GetCard().GetCreatorId() != owner.UserID {
		t.Errorf("got %v", records)
	}
	if records[api.DataKey("c", "votes", authorID)].GetData().GetAuthorId() != authorID || records["data/crm/usr_123"] == nil {
		t.Errorf("the vote and the application's own key became %v", records)
	}
	_, err := colleague.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: boardID})
	servertest.Refused(t, err, refusal.BoardNotFound)
}

func TestImportRenamesNobodyAndBringsBackNoErasedName(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	owner, colleague := teamBoard(t, server)
	file := bytes.ReplaceAll(export(t, owner, "team"), []byte(`"Owner"`), []byte(`"Renamed"`))
	servertest.Must(server.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: colleague.UserID}))

	for _, importer := range []*servertest.Client{owner, server.Operator} {
		records, _ := importer.Records(t, importBoard(t, importer, file))
		if name := nameOf(t, importer, records["cards/c/comments/m"].GetComment().GetAuthorId()); name != "" {
			t.Errorf("the erased author is called %q", name)
		}
	}
	if name := nameOf(t, owner, owner.UserID); name != "Owner" {
		t.Errorf("the owner is called %q", name)
	}
}

func TestUndoOnAnImportedBoardLeavesOtherBoardsAlone(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	owner, _ := teamBoard(t, server)
	owner.NewBoard(t, "other")
	moved := owner.Do(t, "team", `{"moveCardToBoard":{"cardId":"c","toBoardId":"other","listId":"todo"}}`)
	_, want := owner.Records(t, "other")

	boardID := importBoard(t, owner, export(t, owner, "team"))
	_, err := owner.Try(t, boardID, `{"undo":{"seq":%d}}`, moved.GetEvents()[0].GetSeq())
	servertest.Refused(t, err, refusal.NotUndoable)
	if _, cursor := owner.Records(t, "other"); cursor != want {
		t.Errorf("the undo took the other board from %s to %s", want, cursor)
	}
}
