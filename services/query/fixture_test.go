package query

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/store"
)

// teamBoards is how many boards share a workspace and a member.
const teamBoards = 10

func boardName(number int) string { return "b" + strconv.Itoa(number) }

func memberOf(boardNumber int) *boardlogv1.User {
	return &boardlogv1.User{Id: "usr_" + strconv.Itoa(boardNumber/teamBoards)}
}

// fixture returns the history of a board. All boards use the same ids, words and dates, so an
// index that didn't start with the board would meet every other board's cards.
func fixture(t testing.TB, number, cardCount int) []*boardlogv1.Event {
	random, member := rand.New(rand.NewPCG(uint64(number), 0)), memberOf(number).GetId()
	record := func(format string, args ...any) *boardlogv1.Record {
		return parse(t, new(boardlogv1.Record), format, args...)
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	history := board.NewHistory()
	setup := []*boardlogv1.Record{
		record(`{"key":"board","board":{"name":"Board %d","timeZone":"UTC","workspaceId":%q}}`, number, member),
		record(`{"key":"members/%s","member":{"role":"ROLE_ADMIN"}}`, member),
		record(`{"key":"fields/cost","field":{"name":"Cost","type":"FIELD_TYPE_NUMBER","rank":"a"}}`),
	}
	for i, rank := range board.Ranks(5) {
		setup = append(setup, record(`{"key":"lists/l%d","list":{"name":"List","rank":%q}}`, i, rank),
			record(`{"key":"labels/x%d","label":{}}`, i))
	}
	history.Add(board.ImportedEvent{Type: api.EventBoardCreated, Time: now, ActorID: member, Put: setup})
	words := []string{"deploy", "invoice", "review", "customer", "release", "Straße", "发布版本", "database", "holiday", "budget"}
	for i, rank := range board.Ranks(cardCount) {
		id, actor := "c"+strconv.Itoa(i), []string{member, "usr_other", "usr_another"}[random.IntN(3)]
		now = now.Add(time.Duration(random.IntN(2)) * time.Minute)
		card := &boardlogv1.Card{
			Title:  fmt.Sprintf("%s %s ticket%d", words[random.IntN(10)], words[random.IntN(10)], i),
			ListId: "l" + strconv.Itoa(random.IntN(5)), LabelIds: []string{"x" + strconv.Itoa(random.IntN(5))},
			AssigneeIds: []string{actor}, Rank: rank, Done: random.IntN(4) == 0, Archived: random.IntN(5) == 0,
			CreatedAt: timestamppb.New(now), Due: timestamppb.New(time.Date(2030, 2, random.IntN(28)+1, 12, 0, 0, 0, time.UTC)),
		}
		cost := &boardlogv1.FieldValue{Value: &boardlogv1.FieldValue_Number{Number: float64(random.IntN(5))}}
		history.Add(board.ImportedEvent{Type: api.EventCardCreated, Time: now, ActorID: actor, CardID: id, Put: []*boardlogv1.Record{
			{Key: api.CardKey(id), Value: &boardlogv1.Record_Card{Card: card}},
			{
				Key: api.DescriptionKey(id), Value: &boardlogv1.Record_Description{
					Description: &boardlogv1.Description{Text: words[random.IntN(10)]},
				},
			},
			{Key: api.FieldValueKey(id, "cost"), Value: &boardlogv1.Record_FieldValue{FieldValue: cost}},
			record(`{"key":"cards/%s/data/time/e","data":{"value":{"minutes":%d,"kind":%d}}}`, id, i, i%5),
		}})
	}
	return history.Events()
}

// sample is a query of a fixture. In its JSON, %[1]q is a board and %[2]q that board's member.
type sample struct {
	name    string
	kind    pagedRequest
	filters string
	index   store.Index
}

const oneWeek = `"dueFrom":"2030-02-04T00:00:00Z","dueBefore":"2030-02-11T00:00:00Z"`

var (
	searchKind   = new(boardlogv1.SearchCardsRequest)
	activityKind = new(boardlogv1.ListActivityRequest)

	samples = []sample{
		{"board", searchKind, `"boardId":%[1]q`, documents.CardsByStatus},
		{"list", searchKind, `"boardId":%[1]q,"listId":"l1"`, documents.CardsByList},
		{"label", searchKind, `"boardId":%[1]q,"labelId":"x1"`, documents.CardsByLabel},
		{"assignee", searchKind, `"boardId":%[1]q,"assigneeId":%[2]q`, documents.CardsByAssignee},
		{"due", searchKind, `"boardId":%[1]q,` + oneWeek, documents.CardsByDue},
		{"done", searchKind, `"boardId":%[1]q,"done":true`, documents.CardsByStatus},
		{"archived", searchKind, `"boardId":%[1]q,"archived":"ARCHIVED_FILTER_ONLY"`, documents.CardsByStatus},
		{"field", searchKind, `"boardId":%[1]q,"fields":[{"fieldId":"cost","equals":{"number":3}}]`, documents.CardsByField},
		{
			"field-range", searchKind, `"boardId":%[1]q,"fields":[{"fieldId":"cost","atLeast":{"number":2}}]`,
			documents.CardsByField,
		},
		{"data", searchKind, `"boardId":%[1]q,"data":[{"namespace":"time","path":"kind","equals":3}]`, documents.CardsByData},
		{"my-boards-data", searchKind, `"data":[{"namespace":"time","key":"e"}]`, documents.CardsByData},
		{"text", searchKind, `"boardId":%[1]q,"text":"invo"`, documents.CardsByTerm},
		{"text-inside", searchKind, `"boardId":%[1]q,"text":"abase"`, documents.CardsByTerm},
		{"text-chinese", searchKind, `"boardId":%[1]q,"text":"布版"`, documents.CardsByTerm},
		{"text-short", searchKind, `"boardId":%[1]q,"text":"d"`, documents.CardsByStatus},
		{"my-cards", searchKind, `"assigneeId":%[2]q`, documents.CardsOfUser},
		{"my-week", searchKind, `"assigneeId":%[2]q,` + oneWeek, documents.CardsOfUserByDue},
		{"my-cards-by-due", searchKind, `"assigneeId":%[2]q,"order":"CARD_ORDER_DUE"`, documents.CardsOfUserByDue},
		{"my-items", searchKind, `"assigneeId":%[2]q,"withItems":true`, documents.CardsOfParticipant},
		{"my-items-by-due", searchKind, `"assigneeId":%[2]q,"withItems":true,"order":"CARD_ORDER_DUE"`, documents.CardsOfParticipantByDue},
		{"my-boards", searchKind, `"archived":"ARCHIVED_FILTER_INCLUDE"`, documents.CardsByStatus},
		{"my-boards-text", searchKind, `"text":"invoice"`, documents.CardsByTerm},
		{"my-boards-due", searchKind, oneWeek, documents.CardsByDue},
		{"activity", activityKind, `"boardId":%[1]q`, documents.ActivityByBoard},
		{"activity-card", activityKind, `"boardId":%[1]q,"cardId":"c7"`, documents.ActivityByCard},
		{"activity-actor", activityKind, `"boardId":%[1]q,"actorId":%[2]q`, documents.ActivityByActor},
		{"workspace-activity", activityKind, `"workspaceId":%[2]q`, documents.ActivityByTime},
		{"my-activity", activityKind, `"actorId":%[2]q`, documents.ActivityOfUser},
		{
			"versions", new(boardlogv1.ListDescriptionVersionsRequest), `"boardId":%[1]q,"cardId":"c7"`,
			documents.ActivityByDescription,
		},
		{"boards", new(boardlogv1.ListBoardsRequest), `"archived":false`, documents.ByViewer},
		{"boards-naturally", new(boardlogv1.ListBoardsRequest), `"order":"NAME_ORDER_NATURAL"`, documents.ByViewerNaturally},
	}
)

func (s sample) request(t testing.TB, boardNumber, pageSize int, pageToken string) pagedRequest {
	return parse(t, proto.CloneOf(s.kind), `{"pageSize":%[3]d,"pageToken":%[4]q,`+s.filters+`}`,
		boardName(boardNumber), memberOf(boardNumber).GetId(), pageSize, pageToken)
}

// ask returns the number of results on a request's page, and the token of the next.
func ask(ctx context.Context, t testing.TB, c *call, request pagedRequest) (int, string) {
	var (
		response interface {
			proto.Message
			GetNextPageToken() string
		}
		err error
	)
	switch request := request.(type) {
	case *boardlogv1.SearchCardsRequest:
		response, err = c.searchCards(ctx, request)
	case *boardlogv1.ListActivityRequest:
		response, err = c.listActivity(ctx, request)
	case *boardlogv1.ListDescriptionVersionsRequest:
		response, err = c.listDescriptionVersions(ctx, request)
	case *boardlogv1.ListBoardsRequest:
		response, err = c.listBoards(ctx, request)
	}
	if err != nil {
		t.Fatal(err)
	}
	message := response.ProtoReflect()
	return message.Get(message.Descriptor().Fields().ByNumber(1)).List().Len(), response.GetNextPageToken()
}
