package boardtest

// vocabulary is small, so that duplicate names are common. It includes strings that could be
// mistaken for HTML, a query, a pattern or a formula.
var vocabulary = []string{"Launch", "review", "Straße", "发布计划", "Привет", "🚀 go", `<b>"quoted"</b>`, "$where", "a.b*c", "=1+1"}

const maxWeight = 10

// recipe holds the JSON templates for one kind of command. Generator.value lists their placeholders.
type recipe struct {
	kind   string
	weight int
	bodies []string
}

const (
	onCard      = `"cardId": $card`
	onChecklist = onCard + `, "checklistId": $checklist`
	onItem      = onChecklist + `, "itemId": $item`
	onData      = `"cardId": $dataCard, "namespace": $dataNamespace, "key": $dataName`
	newCard     = `"cardId": $new, "listId": $list, "title": $text`
	newField    = `"fieldId": $new, "name": $name, "type": `
)

var recipes = []recipe{
	{"updateBoard", 1, []string{`"name": $name`, `"description": $text`, `"timeZone": $zone`}},
	{"setMember", 2, []string{`"userId": $user, "role": $role`}},
	{"removeMember", 1, []string{`"userId": $user`}},
	{"createList", 2, []string{`"listId": $new, "name": $name, "first": $flag`, `"listId": $new, "name": $name, "afterListId": $list`}},
	{"renameList", 1, []string{`"listId": $list, "name": $name`}},
	{
		"updateList",
		2,
		[]string{`"listId": $list, "archived": $rarely`, `"listId": $list, "wipLimit": $number`, `"listId": $list, "wipLimit": 0`},
	},
	{"moveList", 1, []string{`"listId": $list, "beforeListId": $list`, `"listId": $list`}},
	{"deleteList", 1, []string{`"listId": $list`}},
	{"createCard", 6, []string{
		newCard, newCard + `, "first": true`, newCard + `, "afterCardId": $card`,
		newCard + `, "description": $text, "labelIds": [$label], "due": $date`,
	}},
	{"updateCard", 8, []string{
		onCard + `, "title": $text`, onCard + `, "title": $text, "base": {"title": $title}`,
		onCard + `, "start": $date, "due": $date`, onCard + `, "clearDue": true`,
		onCard + `, "startDay": "2027-02-27", "dueDay": "2027-03-01"`,
		onCard + `, "done": $flag`, onCard + `, "archived": $flag`, onCard + `, "title": $text, "done": $flag`,
	}},
	{"moveCard", 8, []string{onCard + `, "listId": $list`, onCard + `, "listId": $list, "afterCardId": $card`, onCard + `, "first": true`}},
	{"copyCard", 1, []string{onCard + `, "newCardId": $new`}},
	{"deleteCard", 2, []string{onCard}},
	{"moveCardToBoard", 3, []string{onCard + `, "toBoardId": $otherBoard, "listId": $otherList`}},
	{"editDescription", 4, []string{
		onCard + `, "text": $text`, onCard + `, "text": ""`, onCard + `, "baseText": $description, "text": $longerDescription`,
	}},
	{"addCardLabel", 4, []string{onCard + `, "labelId": $label`}},
	{"removeCardLabel", 3, []string{onCard + `, "labelId": $cardLabel`}},
	{"addAssignee", 3, []string{onCard + `, "userId": $user`}},
	{"removeAssignee", 2, []string{onCard + `, "userId": $user`}},
	{"createLabel", 2, []string{`"labelId": $new, "name": $name, "color": "red"`, `"labelId": $new, "color": "blue"`}},
	{"updateLabel", 1, []string{`"labelId": $label, "name": $name`, `"labelId": $label, "color": "green"`}},
	{"deleteLabel", 1, []string{`"labelId": $label`}},
	{"addChecklist", 5, []string{onCard + `, "checklistId": $new, "name": $name`}},
	{"renameChecklist", 2, []string{onChecklist + `, "name": $name`}},
	{"moveChecklist", 3, []string{onChecklist + `, "first": $flag`}},
	{"deleteChecklist", 2, []string{onChecklist}},
	{"addItem", 10, []string{onChecklist + `, "itemId": $new, "text": $text, "first": $flag`}},
	{"updateItem", 10, []string{onItem + `, "done": $flag`, onItem + `, "text": $text, "due": $date`, onItem + `, "assigneeId": $user`}},
	{"moveItem", 10, []string{onItem + `, "first": $flag`, onItem + `, "toChecklistId": $checklist`}},
	{"deleteItem", 4, []string{onItem}},
	{"addComment", 5, []string{onCard + `, "commentId": $new, "text": $text`}},
	{"editComment", 4, []string{onCard + `, "commentId": $comment, "text": $text`}},
	{"deleteComment", 2, []string{onCard + `, "commentId": $comment`}},
	{"addAttachment", 2, []string{onCard + `, "attachmentId": $new, "url": "https://example.com/file", "name": $name`}},
	{"addAttachment", 4, []string{onCard + `, "attachmentId": $new, "fileId": $file`}},
	{"updateAttachment", 3, []string{onCard + `, "attachmentId": $attachment, "name": $name`}},
	{"deleteAttachment", 2, []string{onCard + `, "attachmentId": $attachment`}},
	{"createField", 2, []string{
		newField + `"FIELD_TYPE_TEXT"`, newField + `"FIELD_TYPE_NUMBER"`, newField + `"FIELD_TYPE_DATE"`, newField + `"FIELD_TYPE_CHECKBOX"`,
		newField + `"FIELD_TYPE_CHOICE", "options": [{"id": "a", "name": $name}, {"id": "b", "name": $name}]`,
	}},
	{"updateField", 1, []string{
		`"fieldId": $field, "name": $name`, `"fieldId": $field, "options": {"options": [{"id": "b", "name": $name}, {"id": $new, "name": $name}]}`,
	}},
	{"moveField", 1, []string{`"fieldId": $field, "first": $flag`}},
	{"deleteField", 1, []string{`"fieldId": $field`}},
	{"setFieldValue", 5, []string{
		onCard + `, "fieldId": $field, "value": $value`, onCard + `, "fieldId": $field`,
	}},
	{"putData", 8, []string{
		onCard + `, "namespace": $namespace, "key": $dataKey, "value": $json`, `"namespace": $namespace, "key": $dataKey, "value": $json`,
		onData + `, "value": $json`, onData + `, "value": $editedData, "base": {"value": $dataValue}`,
	}},
	{"deleteData", 3, []string{onData}},
	{"setNamespace", 1, []string{
		`"namespace": $namespace, "schema": {"type": "object"}`,
		`"namespace": $namespace, "role": "ROLE_COMMENTER", "authorOnly": true, "onePerUser": $flag`,
	}},
	{"deleteNamespace", 1, []string{`"namespace": $namespace`}},
	{"undo", 8, []string{`"seq": $seq`}},
	{"redact", 1, []string{`"key": $key`}},
}
