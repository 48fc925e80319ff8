package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestSearchByText(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		w.newBoard(t, "b")
		w.newBoard(t, "other")
		w.do(t, "other", `{"createCard":{"cardId":"far","listId":"todo","title":"Straße"}}`)
		w.do(t, "b", `{"createCard":{"cardId":"de","listId":"todo","title":"Straße sperren","description":"Café"}},
			{"createCard":{"cardId":"zh","listId":"todo","title":"明天发布新版本 🚀"}},
			{"createCard":{"cardId":"cpp","listId":"todo","title":"Port to C++"}},
			{"addComment":{"cardId":"cpp","commentId":"m","text":"costs $5, matches a.*b \\E"}},
			{"addChecklist":{"cardId":"zh","checklistId":"k","name":"Steps"}},
			{"addItem":{"cardId":"zh","checklistId":"k","text":"İSTANBUL café"}}`)
		for text, want := range map[string]string{
			`STRASSE`: "de", `cafe`: "de zh", `caf sperr`: "de", `cafe port`: "", `c`: "cpp de zh", `ıstanbul`: "zh",
			`发布`: "zh", `版`: "zh", `🚀`: "zh", `C++`: "cpp", `$5`: "cpp", `.*`: "cpp", `\\E`: "cpp", `\"port\"`: "cpp",
			`(`: "", `^`: "", `p.rt`: "", `{\"$ne\":1}`: "", `port\u0000`: "cpp", ` `: "cpp de zh", strings.Repeat("ﷺ", 1000): "",
		} {
			w.finds(t, w.ann, want, `"boardId":"b","text":"%s"`, text)
		}
		w.finds(t, w.ann, "de far", `"text":"strass"`)
		w.do(t, "b", `{"deleteComment":{"cardId":"cpp","commentId":"m"}}`)
		w.finds(t, w.ann, "", `"text":"costs"`)
	})
}

func TestFilters(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		w.newBoard(t, "b")
		w.newBoard(t, "closed")
		w.do(t, "closed", `{"createCard":{"cardId":"x","listId":"todo","title":"X","assigneeIds":[%q],"due":"2030-01-03T00:00:00Z"}},
			{"updateBoard":{"archived":true}}`, w.ann.UserID)
		w.do(t, "b", `{"createLabel":{"labelId":"bug","name":"Bug"}}, {"createList":{"listId":"old","name":"Old"}},
			{"createField":{"fieldId":"n","name":"N","type":"FIELD_TYPE_NUMBER"}},
			{"createField":{"fieldId":"m","name":"M","type":"FIELD_TYPE_NUMBER"}},
			{"createField":{"fieldId":"t","name":"T","type":"FIELD_TYPE_TEXT"}},
			{"createField":{"fieldId":"d","name":"D","type":"FIELD_TYPE_DATE"}},
			{"createField":{"fieldId":"k","name":"K","type":"FIELD_TYPE_CHECKBOX"}},
			{"createField":{"fieldId":"o","name":"O","type":"FIELD_TYPE_CHOICE","options":[{"id":"s","name":"S"}]}},
			{"createCard":{"cardId":"a","listId":"todo","title":"Alpha","labelIds":["bug"],"assigneeIds":[%[1]q],"due":"2030-01-05T00:00:00Z"}},
			{"createCard":{"cardId":"b","listId":"done","title":"Beta","assigneeIds":[%[1]q],"due":"2030-01-01T00:00:00Z"}},
			{"createCard":{"cardId":"c","listId":"todo","title":"Gamma","due":"2030-01-08T00:00:00Z"}},
			{"createCard":{"cardId":"d","listId":"todo","title":"Delta","labelIds":["bug"]}},
			{"createCard":{"cardId":"e","listId":"old","title":"Epsilon"}},
			{"setFieldValue":{"cardId":"a","fieldId":"n","value":{"number":0}}},
			{"setFieldValue":{"cardId":"a","fieldId":"m","value":{"number":9}}},
			{"setFieldValue":{"cardId":"b","fieldId":"n","value":{"number":5.5}}},
			{"setFieldValue":{"cardId":"b","fieldId":"t","value":{"text":"Zoë"}}},
			{"setFieldValue":{"cardId":"a","fieldId":"k","value":{"checked":true}}},
			{"setFieldValue":{"cardId":"b","fieldId":"k","value":{"checked":false}}},
			{"setFieldValue":{"cardId":"c","fieldId":"o","value":{"optionId":"s"}}},
			{"setFieldValue":{"cardId":"c","fieldId":"d","value":{"date":"2031-01-01T00:00:00Z"}}},
			{"updateCard":{"cardId":"b","done":true}}, {"updateCard":{"cardId":"d","archived":true}},
			{"updateList":{"listId":"old","archived":true}}`, w.ann.UserID)

		const week = `"dueFrom":"2030-01-01T00:00:00Z","dueBefore":"2030-01-08T00:00:00Z"`
		const only, include = `"archived":"ARCHIVED_FILTER_ONLY"`, `"archived":"ARCHIVED_FILTER_INCLUDE"`
		mine := fmt.Sprintf(`"assigneeId":%q`, w.ann.UserID)
		for _, row := range [][2]string{
			{`"text":""`, "a b c"},
			{`"listId":"todo"`, "a c"},
			{`"listId":"old"`, ""},
			{`"labelId":"bug"`, "a"},
			{`"labelId":"bug",` + include, "a d"},
			{mine, "a b"},
			{`"done":true`, "b"},
			{`"done":false`, "a c"},
			{week, "a b"},
			{`"dueFrom":"2030-01-05T00:00:00Z"`, "a c"},
			{`"dueBefore":"2030-01-05T00:00:00Z"`, "b"},
			{mine + `,"done":false,"text":"alp","labelId":"bug","listId":"todo",` + week, "a"},
			{`"workspaceId":"elsewhere"`, ""},
			{`"fields":[{"fieldId":"n"}]`, "a b"},
			{`"fields":[{"fieldId":"n","equals":{"number":-0.0}}]`, "a"},
			{`"fields":[{"fieldId":"n","atLeast":{"number":5.5}}]`, "b"},
			{`"fields":[{"fieldId":"n","atLeast":{"number":-1},"atMost":{"number":5}}]`, "a"},
			{`"fields":[{"fieldId":"n"},{"fieldId":"t","equals":{"text":"ZOE"}}]`, "b"},
			{`"fields":[{"fieldId":"t","equals":{"text":"Zo"}}]`, ""},
			{`"fields":[{"fieldId":"k","equals":{"checked":true}}]`, "a"},
			{`"fields":[{"fieldId":"k","equals":{"checked":false}}]`, "b c"},
			{`"fields":[{"fieldId":"o","equals":{"optionId":"s"}}]`, "c"},
			{`"fields":[{"fieldId":"d","equals":{"date":"2031-01-01T01:00:00+01:00"}}]`, "c"},
			{`"fields":[{"fieldId":"d","atMost":{"date":"2030-12-31T00:00:00Z"}}]`, ""},
		} {
			w.finds(t, w.ann, row[1], `"boardId":"b",%s`, row[0])
			w.finds(t, w.ann, row[1], "%s", row[0])
		}
		w.finds(t, w.ann, "d e", `"boardId":"b",`+only)
		w.finds(t, w.ann, "d e x", only)
		w.finds(t, w.ann, "a b c d e x", include)
		w.finds(t, w.ann, "x", `"boardId":"closed"`)
		mustList(t, w.search(t, w.ann, "%s,%s,%s", mine, week, include), "b x a")
	})
}

func TestPagesAcrossManyBoardsHoldStillWhileCardsChange(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		var want []string
		for i := range 50 {
			w.do(t, fmt.Sprintf("b%02d", i), `{"createBoard":{"name":"Board %d"}},
				{"createList":{"listId":"todo","name":"To do"}},
				{"createCard":{"cardId":"c","listId":"todo","title":"C"}},
				{"createCard":{"cardId":"d","listId":"todo","title":"D"}}`, i*7%50)
			want = slices.Insert(want, 0, fmt.Sprintf("b%02d/d b%02[1]d/c", i))
		}
		var got []string
		request := &boardlogv1.SearchCardsRequest{PageSize: 33}
		for {
			request.MinPosition = w.position
			page := servertest.Must(w.ann.Query.SearchCards(t.Context(), request))
			for _, card := range page.GetCards() {
				got = append(got, card.GetBoardId()+"/"+card.GetId())
			}
			request.PageToken = page.GetNextPageToken()
			if request.GetPageToken() == "" {
				break
			}
			last := page.GetCards()[32]
			w.do(t, last.GetBoardId(), `{"deleteCard":{"cardId":%q}},
				{"createCard":{"listId":"todo","title":"New"}}`, last.GetId())
			w.do(t, "b00", `{"updateCard":{"cardId":"c","title":"Renamed %d"}}`, len(got))
		}
		mustList(t, got, strings.Join(want, " "))
	})
}

func TestBadQueriesAreRefused(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	ann := server.NewUser(t, "ann")
	ann.NewBoard(t, "b")
	position := ann.AddCards(t, "b", 501).GetPosition()
	page := servertest.Must(ann.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{
		BoardId: "b", MinPosition: position, PageSize: 1 << 31,
	}))
	token := page.GetNextPageToken()
	if len(page.GetCards()) != 500 || token == "" {
		t.Fatalf("the largest page has %d cards, and token %q", len(page.GetCards()), token)
	}
	for filters, reason := range map[string]boardlogv1.Reason{
		`"pageToken":"nonsense!"`:                                                refusal.Invalid,
		`"pageToken":"W10"`:                                                      refusal.Invalid,
		`"pageToken":"` + token[:len(token)-4] + `"`:                             refusal.Invalid,
		`"pageToken":"` + token + `","done":true`:                                refusal.Invalid,
		`"minPosition":"soon"`:                                                   refusal.CursorMalformed,
		`"minPosition":"99999"`:                                                  refusal.CursorAhead,
		`"minPosition":"1-0123456789abcdef"`:                                     refusal.CursorDiverged,
		`"text":"` + strings.Repeat("x", 1001) + `"`:                             refusal.Invalid,
		`"archived":9`:                                                           refusal.Invalid,
		`"fields":[{"fieldId":"f","atLeast":{"text":"a"}}]`:                      refusal.Invalid,
		`"fields":[{"fieldId":"f","atMost":{"number":"NaN"}}]`:                   refusal.Invalid,
		`"fields":[{"fieldId":"f","equals":{"number":1},"atMost":{"number":2}}]`: refusal.Invalid,
		`"fields":[{"fieldId":"f","atLeast":{"number":1},"atMost":{"date":"2030-01-01T00:00:00Z"}}]`: refusal.Invalid,
	} {
		_, err := ann.Query.SearchCards(t.Context(),
			servertest.Parse[boardlogv1.SearchCardsRequest](`{"boardId":"b",%s}`, filters))
		servertest.Refused(t, err, reason)
	}
	for _, request := range []*boardlogv1.ListActivityRequest{
		{}, {CardId: "c", ActorId: ann.UserID}, {BoardId: "b", PageToken: token},
	} {
		_, err := ann.Query.ListActivity(t.Context(), request)
		servertest.Refused(t, err, refusal.Invalid)
	}
}
