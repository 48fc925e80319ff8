package client

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const seenBoard = `{"cursor":"9","records":[
	{"key":"board","board":{"name":"B","timeZone":"UTC","workspaceId":"w"}},
	{"key":"members/u","member":{"role":"ROLE_EDITOR"}},
	{"key":"lists/l","list":{"name":"L","wipLimit":3}},
	{"key":"labels/g","label":{"name":"G","color":"green"}},
	{"key":"fields/f","field":{"name":"F","options":[{"id":"o","name":"O"}]}},
	{"key":"fields/bare","field":{"name":"Bare"}},
	{"key":"cards/c","card":{"title":"C","listId":"l","due":"2030-01-01T00:00:00Z"}},
	{"key":"cards/c/description","description":{"text":"D"}},
	{"key":"cards/c/fields/f","fieldValue":{"optionId":"o"}},
	{"key":"cards/c/data/n/k","data":{"value":{"a":1}}},
	{"key":"cards/c/data/votes/k","data":{"value":1}},
	{"key":"namespaces/votes","namespace":{"authorOnly":true}},
	{"key":"cards/c/comments/m","comment":{"text":"M"}},
	{"key":"cards/c/attachments/a","attachment":{"url":"https://example.com"}},
	{"key":"cards/c/checklists/k","checklist":{"name":"K"}},
	{"key":"cards/c/checklists/k/items/i","item":{"text":"I","assigneeId":"u"}}]}`

var baseCases = []struct{ earlier, kind, fields, want string }{
	{``, "updateBoard", `"name":"x","archived":true`, `"base":{"name":"B","archived":false}`},
	{``, "transferBoard", `"workspaceId":"x"`, `"base":{"workspaceId":"w"}`},
	{``, "setMember", `"userId":"u","role":"ROLE_ADMIN"`, `"base":{"role":"ROLE_EDITOR"}`},
	{``, "setMember", `"userId":"new","role":"ROLE_ADMIN"`, `"base":{"role":"ROLE_UNSPECIFIED"}`},
	{``, "renameList", `"listId":"l","name":"x"`, `"base":{"name":"L"}`},
	{``, "updateList", `"listId":"l","wipLimit":0`, `"base":{"wipLimit":3}`},
	{``, "updateLabel", `"labelId":"g","color":""`, `"base":{"color":"green"}`},
	{``, "updateField", `"fieldId":"f","options":{}`, `"base":{"options":{"options":[{"id":"o","name":"O"}]}}`},
	{``, "updateField", `"fieldId":"bare","options":{}`, `"base":{"options":{}}`},
	{``, "updateCard", `"cardId":"c","title":"x"`, `"base":{"title":"C"}`},
	{``, "updateCard", `"cardId":"c","clearDue":true,"start":"2031-01-01T00:00:00Z"`, `"base":{"due":"2030-01-01T00:00:00Z","noStart":true}`},
	{``, "updateCard", `"cardId":"c","dueDay":"2031-01-01"`, `"base":{"due":"2030-01-01T00:00:00Z"}`},
	{`{"updateCard":{"cardId":"c","dueDay":"2031-01-01"}}`, "updateCard", `"cardId":"c","clearDue":true`, `"base":{"dueDay":"2031-01-01"}`},
	{``, "moveCard", `"cardId":"c","listId":"x"`, `"base":{"listId":"l"}`},
	{``, "moveCard", `"cardId":"c","first":true`, `"base":{"listId":"l"}`},
	{``, "editDescription", `"cardId":"c","text":"x"`, `"baseText":"D"`},
	{``, "setFieldValue", `"cardId":"c","fieldId":"f"`, `"base":{"value":{"optionId":"o"}}`},
	{``, "setFieldValue", `"cardId":"c","fieldId":"bare","value":{"text":"x"}`, `"base":{}`},
	{``, "editComment", `"cardId":"c","commentId":"m","text":"x"`, `"base":{"text":"M"}`},
	{``, "updateAttachment", `"cardId":"c","attachmentId":"a","name":"x"`, `"base":{"name":""}`},
	{``, "renameChecklist", `"cardId":"c","checklistId":"k","name":"x"`, `"base":{"name":"K"}`},
	{``, "updateItem", `"cardId":"c","checklistId":"k","itemId":"i","assigneeId":"","done":true`, `"base":{"assigneeId":"u","done":false}`},
	{``, "putData", `"cardId":"c","namespace":"n","key":"k","value":2`, `"base":{"value":{"a":1}}`},
	{``, "putData", `"namespace":"n","key":"k","value":2`, `"base":{}`},
	{``, "putData", `"cardId":"unknown","namespace":"n","key":"k","value":2`, ``},
	{``, "deleteData", `"cardId":"c","namespace":"n","key":"k"`, `"base":{"value":{"a":1}}`},
	{`{"putData":{"namespace":"n","key":"k","value":null}}`, "putData", `"namespace":"n","key":"k","value":2`, `"base":{"value":null}`},
	{`{"deleteData":{"cardId":"c","namespace":"n","key":"k"}}`, "putData", `"cardId":"c","namespace":"n","key":"k","value":2`, `"base":{}`},
	{`{"copyCard":{"cardId":"c","newCardId":"n"}}`, "putData", `"cardId":"n","namespace":"n","key":"k","value":2`, `"base":{"value":{"a":1}}`},
	{`{"copyCard":{"cardId":"c","newCardId":"n"}}`, "putData", `"cardId":"n","namespace":"votes","key":"k","value":2`, `"base":{}`},

	// The caller's own base stands, and nothing is made up about a record that is not known.
	{``, "updateCard", `"cardId":"c","title":"x","base":{}`, ``},
	{``, "editDescription", `"cardId":"c","text":"x","baseText":"mine"`, ``},
	{``, "updateCard", `"cardId":"unknown","title":"x"`, ``},
	{``, "editDescription", `"cardId":"unknown","text":"x"`, ``},

	{
		`{"updateCard":{"cardId":"c","title":"1"}},{"updateCard":{"cardId":"c","title":"2","clearDue":true}},{"updateCard":{"cardId":"other","title":"3"}}`,
		"updateCard", `"cardId":"c","title":"x","clearDue":true,"done":true`, `"base":{"title":"2","noDue":true,"done":false}`,
	},
	{`{"moveCard":{"cardId":"c","listId":"1"}},{"moveCard":{"cardId":"c","first":true}}`, "moveCard", `"cardId":"c","listId":"x"`, `"base":{"listId":"1"}`},
	{`{"editDescription":{"cardId":"c"}}`, "editDescription", `"cardId":"c","text":"x"`, `"baseText":""`},
	{`{"createCard":{"cardId":"n","title":"1","labelIds":["g"]}}`, "updateCard", `"cardId":"n","title":"x"`, `"base":{"title":"1"}`},
	{`{"createCard":{"cardId":"n","description":"1"}}`, "editDescription", `"cardId":"n","text":"x"`, `"baseText":"1"`},
	{
		`{"editDescription":{"cardId":"c","text":"1"}},{"copyCard":{"cardId":"c","newCardId":"n"}},{"editDescription":{"cardId":"c","text":"2"}}`,
		"editDescription", `"cardId":"n","text":"x"`, `"baseText":"1"`,
	},
	{`{"copyCard":{"cardId":"c","newCardId":"n","title":"1"}}`, "updateCard", `"cardId":"n","title":"x"`, `"base":{"title":"1"}`},
	{
		`{"moveItem":{"cardId":"c","checklistId":"k","itemId":"i","toChecklistId":"j"}}`,
		"updateItem", `"cardId":"c","checklistId":"j","itemId":"i","text":"x"`, `"base":{"text":"I"}`,
	},
	{`{"removeMember":{"userId":"u"}}`, "setMember", `"userId":"u","role":"ROLE_VIEWER"`, `"base":{"role":"ROLE_UNSPECIFIED"}`},
	{`{"setMember":{"userId":"n","role":"ROLE_ADMIN"}}`, "setMember", `"userId":"n","role":"ROLE_VIEWER"`, `"base":{"role":"ROLE_ADMIN"}`},
	{`{"setFieldValue":{"cardId":"c","fieldId":"f"}}`, "setFieldValue", `"cardId":"c","fieldId":"f","value":{"optionId":"o"}`, `"base":{}`},
	{`{"updateField":{"fieldId":"f","options":{}}}`, "updateField", `"fieldId":"f","options":{}`, `"base":{"options":{}}`},
	{`{"createField":{"fieldId":"n","type":"FIELD_TYPE_CHOICE","options":[{"id":"1"}]}}`, "updateField", `"fieldId":"n","options":{}`, `"base":{"options":{"options":[{"id":"1"}]}}`},
	{`{"createBoard":{"name":"1"}}`, "updateBoard", `"timeZone":"Asia/Tokyo"`, `"base":{"timeZone":"UTC"}`},
	{`{"createList":{"listId":"n","name":"1"}}`, "renameList", `"listId":"n","name":"x"`, `"base":{"name":"1"}`},
	{`{"createLabel":{"labelId":"n","name":"1"}}`, "updateLabel", `"labelId":"n","name":"x"`, `"base":{"name":"1"}`},
	{`{"addComment":{"cardId":"c","commentId":"n","text":"1"}}`, "editComment", `"cardId":"c","commentId":"n","text":"x"`, `"base":{"text":"1"}`},
	{`{"addAttachment":{"cardId":"c","attachmentId":"n","url":"1"}}`, "updateAttachment", `"cardId":"c","attachmentId":"n","url":"x"`, `"base":{"url":"1"}`},
	{`{"addChecklist":{"cardId":"c","checklistId":"n","name":"1"}}`, "renameChecklist", `"cardId":"c","checklistId":"n","name":"x"`, `"base":{"name":"1"}`},
	{`{"addItem":{"cardId":"c","checklistId":"k","itemId":"n","assigneeId":"1"}}`, "updateItem", `"cardId":"c","checklistId":"k","itemId":"n","assigneeId":""`, `"base":{"assigneeId":"1"}`},
}

func fromJSON[M proto.Message](t *testing.T, message M, format string, args ...any) M {
	t.Helper()
	if err := protojson.Unmarshal(fmt.Appendf(nil, format, args...), message); err != nil {
		t.Fatal(err)
	}
	return message
}

func requestOf(t *testing.T, commands string) *boardlogv1.SubmitRequest {
	return fromJSON(t, new(boardlogv1.SubmitRequest), `{"boardId":"b","commands":[%s]}`, commands)
}

func mirrorOf(t *testing.T, boardID string, saved *boardlogv1.GetBoardResponse) *mirror {
	t.Helper()
	made, err := newMirror(boardID, saved)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

func TestBases(t *testing.T) {
	seen := mirrorOf(t, "b", fromJSON(t, new(boardlogv1.GetBoardResponse), "%s", seenBoard)).board
	for _, test := range baseCases {
		got := fromJSON(t, new(boardlogv1.Command), `{%q:{%s}}`, test.kind, test.fields)
		want := fromJSON(t, new(boardlogv1.Command), `{%q:{%s}}`, test.kind, test.fields)
		if test.want != "" {
			want = fromJSON(t, new(boardlogv1.Command), `{%q:{%s,%s}}`, test.kind, test.fields, test.want)
		}
		fillBases(seen, requestOf(t, test.earlier).GetCommands(), []*boardlogv1.Command{got})
		if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
			t.Errorf("%s after [%s]:\n%s", test.kind, test.earlier, diff)
		}
	}
	if diff := cmp.Diff(fromJSON(t, new(boardlogv1.GetBoardResponse), "%s", seenBoard), seen.Save(), protocmp.Transform(),
		protocmp.SortRepeated(func(a, b *boardlogv1.Record) bool { return a.GetKey() < b.GetKey() })); diff != "" {
		t.Errorf("the copy was changed:\n%s", diff)
	}
}

// A command that is added to the schema with a base fails here until the client fills it in.
func TestEveryCommandWithABaseHasACase(t *testing.T) {
	covered := map[string]bool{}
	for _, test := range baseCases {
		covered[test.kind] = covered[test.kind] || test.want != ""
	}
	kinds := new(boardlogv1.Command).ProtoReflect().Descriptor().Fields()
	for i := range kinds.Len() {
		kind := kinds.Get(i)
		if kind.Message().Fields().ByName("base") != nil && !covered[kind.JSONName()] {
			t.Errorf("no case shows that %s gets its base", kind.JSONName())
		}
	}
}

func TestAcceptedEditsCountUntilTheCopyShowsThem(t *testing.T) {
	var accepted acceptedEdits
	for seq := 1; seq <= maxAcceptedEdits+5; seq++ {
		accepted.add(&Entry{request: requestOf(t, `{"deleteCard":{}}`)}, &boardlogv1.SubmitResponse{Cursor: fmt.Sprint(seq)})
	}
	missing := func(boardID string, frames ...*frame) int {
		copied := mirrorOf(t, boardID, nil)
		for _, next := range frames {
			if err := copied.apply(next); err != nil {
				t.Fatal(err)
			}
		}
		return len(accepted.missingFrom(copied.board))
	}
	at := func(seq int) *frame { return &frame{FirstRecords: true, Cursor: fmt.Sprint(seq)} }
	got := []int{missing("b", at(1)), missing("b", at(maxAcceptedEdits)), missing("other", at(1)), missing("b", &frame{Reset_: &boardlogv1.Reset{}}, at(1))}
	if diff := cmp.Diff([]int{maxAcceptedEdits, 5, 0, 0}, got); diff != "" {
		t.Error(diff)
	}
}
