package query

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
)

func cardView(card *documents.Card) *boardlogv1.CardView {
	return &boardlogv1.CardView{
		Id: card.ID, Title: card.Title, Rank: card.Rank,
		BoardId: card.BoardID, BoardName: card.BoardName, ListId: card.ListID, ListName: card.ListName,
		Archived: card.Archived, ListArchived: card.ListArchived, BoardArchived: card.BoardArchived,
		Done: card.Done, Start: timestamp(card.Start), Due: timestamp(card.Due),
		StartDay: card.StartDay, DueDay: card.DueDay, ShortLink: card.ShortLink,
		Labels: each(card.Labels, labelView), AssigneeIds: card.AssigneeIDs, Fields: each(card.Fields, fieldView),
		Description: card.Description, Data: each(card.Data, dataView),
		Checklists: each(card.Checklists, checklistView), Progress: progress(card.Progress),
		Attachments: each(card.Attachments, attachmentView), AttachmentCount: uint32(card.AttachmentCount),
		RecentComments: each(card.RecentComments, commentView), CommentCount: uint32(card.CommentCount),
		CreatedAt: timestamppb.New(card.CreatedAt), CreatorId: card.CreatorID,
		UpdatedAt: timestamppb.New(card.UpdatedAt), Seq: uint64(card.Seq),
	}
}

func labelView(label documents.Label) *boardlogv1.LabelView {
	return &boardlogv1.LabelView{Id: label.ID, Name: label.Name, Color: label.Color}
}

func fieldView(field documents.Field) *boardlogv1.FieldView {
	view := &boardlogv1.FieldView{Id: field.ID, Name: field.Name, Value: &boardlogv1.FieldValue{}}
	switch {
	case field.Text != nil:
		view.Value.Value = &boardlogv1.FieldValue_Text{Text: *field.Text}
	case field.Number != nil:
		view.Value.Value = &boardlogv1.FieldValue_Number{Number: *field.Number}
	case field.Date != nil:
		view.Value.Value = &boardlogv1.FieldValue_Date{Date: timestamp(field.Date)}
	case field.Checked != nil:
		view.Value.Value = &boardlogv1.FieldValue_Checked{Checked: *field.Checked}
	case field.Option != nil:
		view.Value.Value = &boardlogv1.FieldValue_OptionId{OptionId: field.Option.ID}
		view.OptionName, view.OptionColor = field.Option.Name, field.Option.Color
	}
	return view
}

func checklistView(checklist documents.Checklist) *boardlogv1.ChecklistView {
	return &boardlogv1.ChecklistView{
		Id: checklist.ID, Name: checklist.Name, Progress: progress(checklist.Progress), Items: each(checklist.Items, itemView),
	}
}

func itemView(item documents.Item) *boardlogv1.ChecklistItemView {
	return &boardlogv1.ChecklistItemView{
		Id: item.ID, Text: item.Text, Done: item.Done, Due: timestamp(item.Due), DueDay: item.DueDay, AssigneeId: item.AssigneeID,
	}
}

func attachmentView(attachment documents.Attachment) *boardlogv1.AttachmentView {
	return &boardlogv1.AttachmentView{
		Id: attachment.ID, Url: attachment.URL, Name: attachment.Name,
		CreatorId: attachment.CreatorID, CreatedAt: timestamppb.New(attachment.CreatedAt),
		FileId: attachment.FileID, Size: uint64(attachment.Size), MediaType: attachment.MediaType, Sha256: attachment.SHA256,
	}
}

func commentView(comment documents.Comment) *boardlogv1.CommentView {
	return &boardlogv1.CommentView{
		Id: comment.ID, Text: comment.Text, AuthorId: comment.AuthorID,
		CreatedAt: timestamppb.New(comment.CreatedAt), EditedAt: timestamp(comment.EditedAt),
	}
}

func progress(counts documents.Progress) *boardlogv1.Progress {
	return &boardlogv1.Progress{Done: uint32(counts.Done), Total: uint32(counts.Total)}
}

func timestamp(optional *time.Time) *timestamppb.Timestamp {
	if optional == nil {
		return nil
	}
	return timestamppb.New(*optional)
}

func each[Part, View any](parts []Part, view func(Part) View) []View {
	views := make([]View, len(parts))
	for i, part := range parts {
		views[i] = view(part)
	}
	return views
}
