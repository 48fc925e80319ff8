package client_test

import (
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestOfflineEditsOfDataArePredictedAndMerge(t *testing.T) {
	t.Parallel()
	type entry struct {
		Minutes int64  `json:"minutes"`
		Note    string `json:"note,omitempty"`
	}
	const times = client.Namespace[entry]("time")
	server := servertest.Start(t, servertest.WithoutProjectors())
	user, put := server.Operator, `{"putData":{"cardId":"c","namespace":"time","key":"e","value":%s}}`
	user.NewBoard(t, "b")
	created := user.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}},`+put, `{"minutes":1,"other":"app"}`)
	online := dial(t, server.URL, user.Token, client.Config{})
	seen := reach(t, follow(t, online, "b", client.FollowOptions{}), created.GetCursor())

	proxy := startProxy(t, "http://127.0.0.1:0")
	outbox := openOutbox(t, dial(t, proxy.URL, user.Token, client.Config{}), nil)
	for range 2 {
		servertest.Must(outbox.Add(seen, servertest.Must(times.Update(outbox.PredictData(seen), "c", "e", func(e *entry) { e.Minutes++ }))))
	}
	servertest.Must(outbox.Add(seen, servertest.Must(times.Put("", "gone", entry{})), times.Delete("", "gone")))
	servertest.Must(outbox.Add(seen, commands(`{"copyCard":{"cardId":"c","newCardId":"copy"}}`)...))
	predicted := outbox.PredictData(seen)
	if _, found, _ := times.Get(predicted, "", "gone"); found {
		t.Error("a deleted record is predicted")
	}
	var copied []entry
	for data, err := range times.All(predicted, "copy") {
		copied = append(copied, servertest.Must(data.Value, err))
	}
	if len(copied) != 1 || copied[0].Minutes != 3 {
		t.Errorf("the copy is predicted to have %v", copied)
	}

	user.Do(t, "b", put, `{"minutes":1,"note":"Theirs","other":"app"}`)
	proxy.pointAt(server.URL)
	if err := outbox.Flush(patient(t)); err != nil || len(outbox.Refused()) > 0 {
		t.Fatalf("%v, with %d refused", err, len(outbox.Refused()))
	}
	records, _ := user.Records(t, "b")
	if got := appdata.Text(records[api.DataKey("c", "time", "e")].GetData().GetValue()); got != `{"minutes":3,"note":"Theirs","other":"app"}` {
		t.Errorf("the server has %s", got)
	}
	if _, err := times.Put("c", "e", entry{Minutes: 1<<53 + 1}); err == nil || !strings.Contains(err.Error(), "exactly") {
		t.Errorf("a number that would change gives %v", err)
	}
}
