package servertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Parse formats its arguments with fmt.Sprintf, and parses the result as a protobuf message in JSON.
func Parse[T any, M interface {
	*T
	proto.Message
}](format string, args ...any) M {
	message := M(new(T))
	if err := protojson.Unmarshal(fmt.Appendf(nil, format, args...), message); err != nil {
		panic(fmt.Sprintf("%s: %v", format, err))
	}
	return message
}

// Request returns a request whose commands are given in JSON, with commas between.
func Request(boardID, commands string, args ...any) *boardlogv1.SubmitRequest {
	request := Parse[boardlogv1.SubmitRequest](`{"commands":[`+commands+`]}`, args...)
	request.BoardId = boardID
	return request
}

// Try submits commands given in JSON.
func (c *Client) Try(t testing.TB, boardID, commands string, args ...any) (*boardlogv1.SubmitResponse, error) {
	return c.Board.Submit(t.Context(), Request(boardID, commands, args...))
}

// Do is like Try, but fails the test on an error.
func (c *Client) Do(t testing.TB, boardID, commands string, args ...any) *boardlogv1.SubmitResponse {
	t.Helper()
	response, err := c.Try(t, boardID, commands, args...)
	if err != nil {
		t.Fatalf("%.300s: %v", fmt.Sprintf(commands, args...), err)
	}
	return response
}

// NewBoard makes a board with the lists "todo" and "done".
func (c *Client) NewBoard(t testing.TB, boardID string) *boardlogv1.SubmitResponse {
	t.Helper()
	return c.Do(t, boardID, `{"createBoard":{"name":%q}},
		{"createList":{"listId":"todo","name":"To do"}}, {"createList":{"listId":"done","name":"Done"}}`, boardID)
}

// AddCards adds cards to the list "todo", in as few requests as the limits allow.
func (c *Client) AddCards(t testing.TB, boardID string, count int) (last *boardlogv1.SubmitResponse) {
	t.Helper()
	for ; count > 0; count -= 500 {
		commands := slices.Repeat([]string{`{"createCard":{"listId":"todo","title":"A card"}}`}, min(count, 500))
		last = c.Do(t, boardID, "%s", strings.Join(commands, ","))
	}
	return last
}

// DueSoon makes cards due a moment from now, each plus its offset. If the request took longer than that moment, it
// tries again with a longer one.
func (c *Client) DueSoon(t testing.TB, boardID string, offsets map[string]time.Duration) {
	t.Helper()
	for moment := 250 * time.Millisecond; ; moment *= 2 {
		var commands []string
		soon := time.Now().Add(moment)
		for cardID, offset := range offsets {
			commands = append(commands, fmt.Sprintf(`{"updateCard":{"cardId":%q,"due":%q}}`, cardID, soon.Add(offset).Format(time.RFC3339Nano)))
		}
		if c.Do(t, boardID, "%s", strings.Join(commands, ",")).GetEvents()[0].GetTime().AsTime().Before(soon) {
			return
		}
	}
}

// History returns every event after a cursor.
func (c *Client) History(t testing.TB, boardID, after string) (events []*boardlogv1.Event) {
	t.Helper()
	for {
		page, err := c.Replay.Replay(t.Context(), &boardlogv1.ReplayRequest{BoardId: boardID, After: after})
		if err != nil {
			t.Fatal(err)
		}
		events, after = append(events, page.GetEvents()...), page.GetCursor()
		if !page.GetMore() {
			return events
		}
	}
}

// Records returns a board as it is now, and its cursor.
func (c *Client) Records(t testing.TB, boardID string) (Records, string) {
	t.Helper()
	return c.RecordsAt(t, &boardlogv1.GetBoardRequest{BoardId: boardID})
}

// RecordsAt reads every page of a board.
func (c *Client) RecordsAt(t testing.TB, request *boardlogv1.GetBoardRequest) (Records, string) {
	t.Helper()
	records := Records{}
	for {
		page, err := c.Replay.GetBoard(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		records.Put(page.GetRecords())
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return records, page.GetCursor()
		}
	}
}

// Records is a client's copy of a board. It shares no code with the server's board state.
type Records map[string]*boardlogv1.Record

// Put adds records.
func (r Records) Put(records []*boardlogv1.Record) {
	for _, record := range records {
		r[record.GetKey()] = record
	}
}

// Apply applies events, and returns the records.
func (r Records) Apply(events ...*boardlogv1.Event) Records {
	for _, event := range events {
		for _, change := range event.GetChanges() {
			if change.GetAfter() == nil {
				delete(r, change.GetKey())
			} else {
				r[change.GetKey()] = change.GetAfter()
			}
		}
	}
	return r
}

// MustEqual fails the test at the first record that differs.
func (r Records) MustEqual(t testing.TB, want Records) {
	t.Helper()
	for _, key := range slices.Concat(slices.Collect(maps.Keys(r)), slices.Collect(maps.Keys(want))) {
		if !proto.Equal(r[key], want[key]) {
			t.Fatalf("%s is %v, want %v", key, r[key], want[key])
		}
	}
}

// Must returns answer, or panics if err is not nil.
func Must[T any](answer T, err error) T {
	if err != nil {
		panic(err)
	}
	return answer
}

// Refused fails the test unless err is a refusal with the given reason and the matching Connect code.
func Refused(t testing.TB, err error, reason boardlogv1.Reason) *boardlogv1.Refusal {
	t.Helper()
	detail := api.RefusalOf(err)
	if detail.GetReason() != reason || connect.CodeOf(err) != refusal.Code(reason) {
		t.Fatalf("got %v (%v), want a refusal for %v", err, detail.GetReason(), reason)
	}
	return detail
}
