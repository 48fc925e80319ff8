package server

import (
	"io"
	"strings"
	"testing"

	"github.com/coder/websocket"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestJSONMayGiveADayInPlaceOfATime(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	s.Operator.NewBoard(t, "b")
	open := openSocket(t, s.Operator)
	const card = `"createCard": {"listId": "todo", "title": "\"due\": \"2027-03-01\"", `
	for command, want := range map[string]string{
		card + `"start" : "2027-2-7" , "due":"2027-03-01"}`:  `"startDay":"2027-02-07"`,
		card + `"due": "2027-03-01"}`:                        `"title":"\"due\":\"2027-03-01\""`,
		card + `"due": "2027-02-30"}`:                        "isnotadayofthecalendar",
		card + `"due": "tomorrow"}`:                          "mustbeadaysuchas",
		card + `"due": 20270301}`:                            "mustbeadaysuchas",
		card + `"due": "2027-03-01", "colour": 1}`:           "colour",
		card + `"due": "2027-03-01", "due": "2027-03-02"}`:   "duplicate",
		`"setFieldValue": {"value": {"date": "2027-03-01"}}`: "mustbeatimewithitszone",

		`"setRule": {"schedule": "0 9 * * mon", "then": [{` + card + `"due": "2027-03-01"}}]}`: `dueDay`,
	} {
		request := `{"boardId": "b", "commands": [{` + command + `}]}`
		response := servertest.Must(s.Operator.HTTP.Post(s.URL+"/boardlog.v1.BoardService/Submit", "application/json",
			strings.NewReader(request)))
		body := string(servertest.Must(io.ReadAll(response.Body)))
		response.Body.Close()
		servertest.Must(0, open.conn.Write(open.ctx, websocket.MessageText, []byte(`{"id": "a", "submit": `+request+`}`)))
		_, message, err := open.conn.Read(open.ctx)
		for transport, answer := range map[string]string{"POST": body, "the socket": string(servertest.Must(message, err))} {
			if !strings.Contains(strings.ReplaceAll(answer, " ", ""), want) {
				t.Errorf("%s through %s gives %s, want %s", command, transport, answer, want)
			}
		}
	}

	written := s.Operator.Do(t, "b", `{"createCard": {"cardId": "c", "listId": "todo", "title": "C", "dueDay": "2030-01-01"}}`)
	for filter, want := range map[string]int{
		`"dueBefore": "2030-01-01T23:00:00Z"`:                             0,
		`"dueBefore": "2030-01-02T00:00:00Z"`:                             1,
		`"dueBefore": "2030-01-01T15:00:00Z", "allDayZone": "Asia/Tokyo"`: 1,
		`"dueBefore": "2030-01-02T00:00:00Z", "allDayZone": "-08:00"`:     0,
	} {
		found := servertest.Must(s.Operator.Query.SearchCards(t.Context(), servertest.Parse[boardlogv1.SearchCardsRequest](
			`{"minPosition": %q, "dueFrom": "2029-01-01T00:00:00Z", %s}`, written.GetPosition(), filter))).GetCards()
		if len(found) != want || want > 0 && found[0].GetDueDay() != "2030-01-01" {
			t.Errorf("%s finds %v, want %d", filter, found, want)
		}
	}
}
