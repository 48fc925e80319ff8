package query_test

import (
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestSearchByApplicationData(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		const odd = `{"":{"$ref":"x","$id":1},"\u0000":"\u0000","$gt":"$title","a.b":1,"a/b":9007199254740992,"big":1e+300}`
		long := strings.Repeat("x", 100)
		w.newBoard(t, "b")
		for _, cardID := range []string{"a", "b", "c", "d", "plain"} {
			w.do(t, "b", `{"createCard":{"cardId":%q,"listId":"todo","title":"Card"}}`, cardID)
		}
		for _, record := range [][4]string{
			{"a", "time", "1", `{"minutes":5,"day":"2030-01-01","tags":["x","y"],"url":"` + long + `1"}`},
			{"a", "time", "2", `{"minutes":50}`},
			{"b", "time", "1", `{"minutes":20,"day":"2030-02-01","paid":false,"note":null,"url":"` + long + `2"}`},
			{"c", "time", "$k.3", `{"minutes":"20","a":{"b":1}}`},
			{"d", "time", "1", odd},
			{"d", "votes", "me", `-1`},
		} {
			w.do(t, "b", `{"putData":{"cardId":%q,"namespace":%q,"key":%q,"value":%s}}`, record[0], record[1], record[2], record[3])
		}
		for filter, want := range map[string]string{
			`"path":""`: "a b c d", `"key":"$k.3"`: "c", `"path":"day"`: "a b", `"key":"2","path":"minutes","equals":5`: "",
			`"path":"minutes","equals":20`: "b", `"path":"minutes","equals":"20"`: "c", `"path":"minutes","equals":{"$gt":0}`: "",
			`"path":"minutes","atLeast":10,"atMost":20`: "b", `"path":"minutes","above":5,"below":20`: "", `"path":"minutes","atLeast":-1`: "a b",
			`"path":"day","atLeast":"2030-01-15"`: "b", `"path":"url","equals":"` + long + `1"`: "a", `"path":"url","above":"` + long + `1"`: "b",
			`"path":"paid","equals":false`: "b", `"path":"note","equals":null`: "b", `"equals":{"minutes":50}`: "a",
			`"path":"tags","equals":"y"`: "a", `"path":"tags","equals":["x","y"]`: "a", `"path":"tags","equals":["y","x"]`: "",
			`"path":"a.b","equals":1`: "c d", `"path":"/a.b","equals":1`: "d", `"path":"/a/b","equals":1`: "c", `"path":"$where"`: "",
			`"path":"$gt","equals":"$title"`: "d", `"path":"\u0000","equals":"\u0000"`: "d", `"path":"big","above":1e299`: "d",
			`"path":"a/b","equals":9007199254740992`: "d", `"path":"/a~1b","below":9007199254740992`: "",
			`"path":"minutes","equals":5},{"namespace":"time","path":"minutes","above":30`: "a",
			`"path":"big"},{"namespace":"votes","below":0`:                                 "d",
		} {
			w.finds(t, w.ann, want, `"boardId":"b","data":[{"namespace":"time",%s}]`, filter)
		}
		w.finds(t, w.ann, "d", `"text":"card","data":[{"namespace":"votes","equals":-1}]`)
		for _, filter := range []string{`"path":"a"`, `"namespace":"n","equals":1,"below":2`, `"namespace":"n","above":1,"below":"2"`, `"namespace":"n","above":true`} {
			_, err := w.ann.Query.SearchCards(t.Context(), servertest.Parse[boardlogv1.SearchCardsRequest](`{"data":[{%s}]}`, filter))
			servertest.Refused(t, err, refusal.Invalid)
		}

		data := servertest.Must(w.getCard(t, "b", "d")).GetData()
		if len(data) != 2 || data[0].GetAuthorId() != w.ann.UserID || appdata.Text(data[0].GetValue()) != appdata.Text(servertest.Must(appdata.Parse([]byte(odd)))) {
			t.Errorf("the card's data is %v", data)
		}
		w.do(t, "b", `{"redact":{"key":"cards/d/data/time/1"}}, {"deleteData":{"cardId":"c","namespace":"time","key":"$k.3"}}`)
		w.finds(t, w.ann, "a b", `"data":[{"namespace":"time"}]`)
	})
}
