package server

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

const putOnC = `{"putData":{"cardId":"c","namespace":%q,"key":%q,"value":%s}}`

func TestApplicationData(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	for name, test := range map[string]func(t *testing.T, server *servertest.Server, owner *servertest.Client, boardID string){
		"limits": dataIsKeptExactlyUpToItsLimits, "votes": aMergedUserKeepsTheirOneVote, "history": redactedDataLeavesHistory,
	} {
		t.Run(name, func(t *testing.T) {
			owner := server.NewUser(t, name)
			owner.NewBoard(t, name)
			owner.Do(t, name, cardC)
			test(t, server, owner, name)
		})
	}
}

func dataIsKeptExactlyUpToItsLimits(t *testing.T, _ *servertest.Server, owner *servertest.Client, boardID string) {
	nested := func(levels int) string { return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels) }
	for value, want := range map[string]string{
		nested(32): "data.", nested(33): limits.DataDepth.Name, nested(2_000): limits.RequestDepth.Name,
		`{"id":9007199254740993}`: "would become 9007199254740992", `{"a":1,"a":2}`: "duplicate",
	} {
		body := fmt.Sprintf(`{"boardId":%q,"commands":[`+putOnC+`]}`, boardID, "n", "json", value)
		_, answer := send(t, owner, http.MethodPost, submitPath, strings.NewReader(body), "Content-Type", "application/json")
		if !strings.Contains(answer, want) {
			t.Errorf("%.50s gives %.300s, want %s", value, answer, want)
		}
	}
	owner.Do(t, boardID, putOnC, "n", "binary", nested(32))

	var err error
	for i := 0; err == nil && i < 40; i++ {
		_, err = owner.Try(t, boardID, putOnC, "n", fmt.Sprint(i), `"`+strings.Repeat("x", limits.DataBytes.Max-2)+`"`)
	}
	if limit := servertest.Refused(t, err, refusal.Full).GetLimit(); limit.GetName() != limits.CardBytes.Name {
		t.Errorf("the card is stopped by %v", limit)
	}
	owner.Do(t, boardID, `{"deleteCard":{"cardId":"c"}}`)
}

func aMergedUserKeepsTheirOneVote(t *testing.T, server *servertest.Server, owner *servertest.Client, boardID string) {
	old, kept := server.NewUser(t, "Old"), server.NewUser(t, "Kept")
	owner.Do(t, boardID, `{"setMember":{"userId":%q,"role":"ROLE_COMMENTER"}},
		{"setNamespace":{"namespace":"votes","role":"ROLE_COMMENTER","authorOnly":true,"onePerUser":true}}`, old.UserID)
	old.Do(t, boardID, putOnC, "votes", old.UserID, "1")
	servertest.Must(server.Operator.User.MergeUsers(t.Context(), &boardlogv1.MergeUsersRequest{FromUserId: old.UserID, IntoUserId: kept.UserID}))
	_, err := kept.Try(t, boardID, putOnC, "votes", kept.UserID, "1")
	servertest.Refused(t, err, refusal.IDTaken)
	kept.Do(t, boardID, putOnC, "votes", old.UserID, "-1")
}

func redactedDataLeavesHistory(t *testing.T, _ *servertest.Server, owner *servertest.Client, boardID string) {
	written := owner.Do(t, boardID, putOnC+","+putOnC, "n", "$a.b", `{"SECRET":"SECRET"}`, "n", "kept", `{"$a.b":[null]}`)
	owner.Do(t, boardID, `{"redact":{"key":"cards/c/data/n/$a.b"}}`)
	past, _ := owner.RecordsAt(t, &boardlogv1.GetBoardRequest{BoardId: boardID, At: &boardlogv1.GetBoardRequest_AtSeq{AtSeq: lastSeq(written)}})
	var export bytes.Buffer
	noNames := func([]string) (map[string]string, error) { return nil, nil }
	servertest.Must(0, archive.WriteJSON(&export, boardID, importfile.HistoryOf(owner.History(t, boardID, "")), noNames))
	if strings.Contains(fmt.Sprint(past, export.String()), "SECRET") || past[api.DataKey("c", "n", "kept")].GetData().GetValue() == nil {
		t.Errorf("the past is %v, and the export is %s", past, export.String())
	}
	servertest.Must(owner.Import.ImportBoard(t.Context(), &boardlogv1.ImportBoardRequest{BoardId: "imported", File: export.Bytes()}))
	imported, _ := owner.Records(t, "imported")
	now, _ := owner.Records(t, boardID)
	imported.MustEqual(t, now)
}
