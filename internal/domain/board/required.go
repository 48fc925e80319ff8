package board

import (
	"iter"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// RequiredTexts yields the name and the value of each text in a record that commands refuse to leave blank.
func RequiredTexts(record *boardlogv1.Record) iter.Seq2[string, string] {
	return func(yield func(field, text string) bool) {
		switch value := record.GetValue().(type) {
		case *boardlogv1.Record_Board:
			yield("name", value.Board.GetName())
		case *boardlogv1.Record_List:
			yield("name", value.List.GetName())
		case *boardlogv1.Record_Card:
			yield("title", value.Card.GetTitle())
		case *boardlogv1.Record_Checklist:
			yield("name", value.Checklist.GetName())
		case *boardlogv1.Record_Item:
			yield("text", value.Item.GetText())
		case *boardlogv1.Record_Comment:
			yield("text", value.Comment.GetText())
		case *boardlogv1.Record_Attachment:
			yield("url or file", value.Attachment.GetUrl()+value.Attachment.GetFileId())
		case *boardlogv1.Record_Field:
			for _, option := range value.Field.GetOptions() {
				if !yield("name of an option", option.GetName()) {
					return
				}
			}
			yield("name", value.Field.GetName())
		}
	}
}
