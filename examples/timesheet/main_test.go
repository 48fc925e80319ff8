package main

import (
	"testing"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/projections/projectiontest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestACommenterLogsTimeOnceItIsDeclared(t *testing.T) {
	server := servertest.Start(t, servertest.WithoutProjectors())
	admin, commenter := server.Operator, server.NewUser(t, "Commenter")
	admin.NewBoard(t, "b")
	admin.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Ship"}}, {"setMember":{"userId":%q,"role":"ROLE_COMMENTER"}}`, commenter.UserID)
	as := func(user *servertest.Client, args ...string) error {
		env := map[string]string{"BOARDLOG_URL": user.URL, "BOARDLOG_TOKEN": user.Token}
		return run(t.Context(), func(name string) string { return env[name] }, args...)
	}
	servertest.Refused(t, as(commenter, "log", "b", "c", "30"), refusal.Forbidden)
	servertest.Must(0, as(admin, "declare", "b"))
	servertest.Must(0, as(commenter, "log", "b", "c", "30"))
	servertest.Refused(t, as(commenter, "log", "b", "c", "0"), refusal.Invalid)
}

func TestTotalsFollowTheirCard(t *testing.T) {
	bench := projectiontest.New(t, timesheet{})
	for _, boardID := range []string{"a", "b"} {
		bench.Submit(boardID, `{"createBoard": {"name": "Plans"}}`, `{"createList": {"listId": "todo", "name": "To do"}}`)
	}
	bench.Submit("a",
		`{"createCard": {"cardId": "c", "listId": "todo", "title": "Ship"}}`,
		`{"putData": {"cardId": "c", "namespace": "time", "key": "1", "value": {"minutes": 30}}}`,
		`{"putData": {"cardId": "c", "namespace": "time", "key": "2", "value": {"minutes": 999}}}`,
		`{"putData": {"cardId": "c", "namespace": "time", "key": "3", "value": "no entry"}}`)
	bench.UserID = "usr_other"
	bench.Submit("a", `{"putData": {"cardId": "c", "namespace": "time", "key": "4", "value": {"minutes": 15}}}`)
	bench.Submit("a", `{"redact": {"key": "cards/c/data/time/2"}}`)
	bench.Submit("a", `{"moveCardToBoard": {"cardId": "c", "toBoardId": "b", "listId": "todo"}}`)

	documents := bench.Documents()
	if sheet := documents["b/c"]; len(documents) != 1 || sheet.Lookup("minutes").AsInt64() != 45 || sheet.Lookup("byUser", "usr_other").AsInt64() != 15 {
		t.Errorf("got %v", documents)
	}
}
