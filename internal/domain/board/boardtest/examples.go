// Package boardtest supplies commands for tests. It has examples with the role that each needs, a parser
// for transcripts, and a seeded generator of random commands, most of which are valid for a given state.
package boardtest

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Cast holds the ids of the users and boards in an access test. All the ids must differ.
type Cast struct {
	// Owner makes the boards, Actor tries the examples, and Bystander is one more member.
	Owner, Actor, Bystander string
	// BoardID is the board that the examples are sent to. The actor is an editor of OtherBoardID.
	BoardID, OtherBoardID string
}

// Step is one of the requests that Setup returns.
type Step struct {
	BoardID, UserID, RequestID string
	Commands                   []*boardlogv1.Command
}

// Example is a command that changes the board which Setup creates.
type Example struct {
	Name string
	// Need is the lowest role that may send the command. It is ROLE_UNSPECIFIED for createBoard, which
	// anyone may send with an unused board id.
	Need    boardlogv1.Role
	Command *boardlogv1.Command
}

// Parse decodes one command from each protobuf JSON object. It panics if an object is malformed.
func Parse(objects ...string) []*boardlogv1.Command {
	commands := make([]*boardlogv1.Command, len(objects))
	for i, object := range objects {
		commands[i] = new(boardlogv1.Command)
		if err := protojson.Unmarshal([]byte(object), commands[i]); err != nil {
			panic(fmt.Sprintf("%s: %v", object, err))
		}
	}
	return commands
}

func (c Cast) parse(objects ...string) []*boardlogv1.Command {
	names := strings.NewReplacer("$actor", c.Actor, "$bystander", c.Bystander, "$other", c.OtherBoardID)
	for i, object := range objects {
		objects[i] = names.Replace(object)
	}
	return Parse(objects...)
}

// Setup returns the requests that create two new boards, on which any single example can be tried.
// Afterwards the actor has the given role on BoardID, or is not a member if role is ROLE_UNSPECIFIED.
func (c Cast) Setup(role boardlogv1.Role) []Step {
	last := fmt.Sprintf(`{"setMember": {"userId": "$actor", "role": %q}}`, role)
	if role == boardlogv1.Role_ROLE_UNSPECIFIED {
		last = `{"removeMember": {"userId": "$actor"}}`
	}
	return []Step{
		{c.OtherBoardID, c.Owner, "set-up", c.parse(
			`{"createBoard": {"name": "Other"}}`,
			`{"createList": {"listId": "inbox", "name": "Inbox"}}`,
			`{"setMember": {"userId": "$actor", "role": "ROLE_EDITOR"}}`,
		)},
		{c.BoardID, c.Owner, "set-up", c.parse(
			`{"createBoard": {"name": "Examples"}}`,
			`{"setMember": {"userId": "$actor", "role": "ROLE_ADMIN"}}`,
			`{"setMember": {"userId": "$bystander", "role": "ROLE_VIEWER"}}`,
			`{"createList": {"listId": "todo", "name": "To do"}}`,
			`{"createList": {"listId": "empty", "name": "Empty"}}`,
			`{"createLabel": {"labelId": "bug", "name": "Bug"}}`,
			`{"createLabel": {"labelId": "idea", "name": "Idea"}}`,
			`{"createField": {"fieldId": "cost", "name": "Cost", "type": "FIELD_TYPE_NUMBER"}}`,
			`{"createField": {"fieldId": "note", "name": "Note", "type": "FIELD_TYPE_TEXT"}}`,
			`{"createCard": {"cardId": "c1", "listId": "todo", "title": "One", "labelIds": ["bug"], "assigneeIds": ["$actor"]}}`,
			`{"addChecklist": {"cardId": "c1", "checklistId": "k1", "name": "First"}}`,
			`{"addChecklist": {"cardId": "c1", "checklistId": "k2", "name": "Second"}}`,
			`{"addItem": {"cardId": "c1", "checklistId": "k1", "itemId": "i1", "text": "Step"}}`,
			`{"addAttachment": {"cardId": "c1", "attachmentId": "a1", "url": "https://example.com/a"}}`,
			`{"addComment": {"cardId": "c1", "commentId": "owners", "text": "By the owner"}}`,
			`{"createList": {"listId": "gone", "name": "Gone"}}`,
			`{"createCard": {"cardId": "gone", "listId": "gone", "title": "Gone"}}`,
			`{"deleteCard": {"cardId": "gone"}}`,
			`{"deleteList": {"listId": "gone"}}`,
		)},
		{c.BoardID, c.Actor, "commented", c.parse(`{"addComment": {"cardId": "c1", "commentId": "own", "text": "By the actor"}}`)},
		{c.BoardID, c.Actor, "edited", c.parse(`{"updateLabel": {"labelId": "idea", "color": "green"}}`)},
		{c.BoardID, c.Actor, "administered", c.parse(`{"updateBoard": {"description": "Described"}}`)},
		{c.BoardID, c.Actor, "automated", c.parse(
			`{"setRule": {"ruleId": "on", "on": ["card.reopened"], "then": [{"moveCard": {"listId": "todo"}}]}}`,
			`{"setRule": {"ruleId": "off", "on": ["card.reopened"], "then": [{"moveCard": {"listId": "todo"}}], "paused": true}}`,
		)},
		{c.BoardID, c.Actor, "stored", c.parse(
			`{"setNamespace": {"namespace": "votes", "role": "ROLE_COMMENTER", "authorOnly": true}}`,
			`{"putData": {"cardId": "c1", "namespace": "votes", "key": "own", "value": 1}}`,
			`{"putData": {"namespace": "plain", "key": "k", "value": 1}}`,
		)},
		{c.BoardID, c.Owner, "voted", c.parse(`{"putData": {"cardId": "c1", "namespace": "votes", "key": "owners", "value": 1}}`)},
		{c.BoardID, c.Owner, "cast", c.parse(last)},
	}
}

// Examples returns commands for the actor to send to the board. Their roles are stated here, and not
// read from the schema, so that a test notices if a released command's role changes.
func (c Cast) Examples() []Example {
	var examples []Example
	add := func(need boardlogv1.Role, objects ...string) {
		for _, command := range c.parse(objects...) {
			examples = append(examples, Example{fmt.Sprintf("%02d-%s", len(examples), KindOf(command)), need, command})
		}
	}
	add(boardlogv1.Role_ROLE_UNSPECIFIED, `{"createBoard": {"name": "New"}}`)
	add(boardlogv1.Role_ROLE_VIEWER, `{"removeMember": {"userId": "$actor"}}`)
	add(boardlogv1.Role_ROLE_COMMENTER,
		`{"addComment": {"cardId": "c1", "text": "New"}}`,
		`{"editComment": {"cardId": "c1", "commentId": "own", "text": "New"}}`,
		`{"deleteComment": {"cardId": "c1", "commentId": "own"}}`,
		`{"undo": {"requestId": "commented"}}`,
		`{"putData": {"cardId": "c1", "namespace": "votes", "key": "own", "value": 2}}`,
		`{"deleteData": {"cardId": "c1", "namespace": "votes", "key": "own"}}`,
	)
	add(boardlogv1.Role_ROLE_EDITOR,
		`{"createList": {"name": "New"}}`,
		`{"renameList": {"listId": "todo", "name": "New"}}`,
		`{"updateList": {"listId": "todo", "wipLimit": 3}}`,
		`{"moveList": {"listId": "empty", "first": true}}`,
		`{"deleteList": {"listId": "empty"}}`,
		`{"createCard": {"listId": "todo", "title": "New"}}`,
		`{"updateCard": {"cardId": "c1", "title": "New"}}`,
		`{"moveCard": {"cardId": "c1", "listId": "empty"}}`,
		`{"copyCard": {"cardId": "c1"}}`,
		`{"deleteCard": {"cardId": "c1"}}`,
		`{"restoreCard": {"cardId": "gone"}}`,
		`{"restoreList": {"listId": "gone"}}`,
		`{"moveCardToBoard": {"cardId": "c1", "toBoardId": "$other", "listId": "inbox"}}`,
		`{"editDescription": {"cardId": "c1", "baseText": "", "text": "New"}}`,
		`{"addCardLabel": {"cardId": "c1", "labelId": "idea"}}`,
		`{"removeCardLabel": {"cardId": "c1", "labelId": "bug"}}`,
		`{"addAssignee": {"cardId": "c1", "userId": "$bystander"}}`,
		`{"removeAssignee": {"cardId": "c1", "userId": "$actor"}}`,
		`{"createLabel": {"name": "New"}}`,
		`{"updateLabel": {"labelId": "bug", "name": "New"}}`,
		`{"deleteLabel": {"labelId": "bug"}}`,
		`{"addChecklist": {"cardId": "c1", "name": "New"}}`,
		`{"renameChecklist": {"cardId": "c1", "checklistId": "k1", "name": "New"}}`,
		`{"moveChecklist": {"cardId": "c1", "checklistId": "k2", "first": true}}`,
		`{"deleteChecklist": {"cardId": "c1", "checklistId": "k1"}}`,
		`{"addItem": {"cardId": "c1", "checklistId": "k1", "text": "New"}}`,
		`{"updateItem": {"cardId": "c1", "checklistId": "k1", "itemId": "i1", "done": true}}`,
		`{"moveItem": {"cardId": "c1", "checklistId": "k1", "itemId": "i1", "toChecklistId": "k2"}}`,
		`{"deleteItem": {"cardId": "c1", "checklistId": "k1", "itemId": "i1"}}`,
		`{"addAttachment": {"cardId": "c1", "url": "https://example.com/new"}}`,
		`{"updateAttachment": {"cardId": "c1", "attachmentId": "a1", "name": "New"}}`,
		`{"deleteAttachment": {"cardId": "c1", "attachmentId": "a1"}}`,
		`{"createField": {"name": "New", "type": "FIELD_TYPE_DATE"}}`,
		`{"updateField": {"fieldId": "cost", "name": "New"}}`,
		`{"moveField": {"fieldId": "note", "first": true}}`,
		`{"deleteField": {"fieldId": "cost"}}`,
		`{"setFieldValue": {"cardId": "c1", "fieldId": "cost", "value": {"number": 5}}}`,
		`{"undo": {"requestId": "edited"}}`,
		`{"setRule": {"on": ["card.reopened"], "then": [{"addComment": {"text": "New"}}]}}`,
		`{"pauseRule": {"ruleId": "on"}}`,
		`{"resumeRule": {"ruleId": "off"}}`,
		`{"deleteRule": {"ruleId": "on"}}`,
		`{"putData": {"namespace": "plain", "key": "k", "value": 2}}`,
		`{"deleteData": {"namespace": "plain", "key": "k"}}`,
	)
	add(boardlogv1.Role_ROLE_ADMIN,
		`{"updateBoard": {"name": "New"}}`,
		`{"transferBoard": {"workspaceId": "$actor"}}`,
		`{"setMember": {"userId": "$bystander", "role": "ROLE_EDITOR"}}`,
		`{"removeMember": {"userId": "$bystander"}}`,
		`{"deleteComment": {"cardId": "c1", "commentId": "owners"}}`,
		`{"redact": {"key": "cards/c1/comments/owners"}}`,
		`{"undo": {"requestId": "administered"}}`,
		`{"setNamespace": {"namespace": "plain", "schema": {"type": "number"}}}`,
		`{"deleteNamespace": {"namespace": "votes"}}`,
		`{"deleteData": {"cardId": "c1", "namespace": "votes", "key": "owners"}}`,
	)
	return examples
}

// Kinds returns the JSON name of every kind of command.
func Kinds() []string {
	fields := new(boardlogv1.Command).ProtoReflect().Descriptor().Fields()
	kinds := make([]string, fields.Len())
	for i := range kinds {
		kinds[i] = fields.Get(i).JSONName()
	}
	return kinds
}

// KindOf returns the JSON name of a command's kind.
func KindOf(command *boardlogv1.Command) string {
	message := command.ProtoReflect()
	return message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")).JSONName()
}
