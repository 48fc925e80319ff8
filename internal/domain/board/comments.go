package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (d *draft) addComment(command *boardlogv1.AddComment) error {
	key, err := d.claim(api.CommentKey(command.GetCardId(), ""), command.GetCommentId())
	if err := cmp.Or(err, required("text", &command.Text)); err != nil {
		return err
	}
	comment := &boardlogv1.Comment{Text: command.GetText(), AuthorId: d.caller().ID, CreatedAt: d.now()}
	return d.put(api.EventCommentAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Comment{Comment: comment}})
}

func (d *draft) editComment(command *boardlogv1.EditComment) error {
	u, record, err := d.startUpdate(api.CommentKey(command.GetCardId(), command.GetCommentId()))
	comment := record.GetComment()
	if err := cmp.Or(err, d.requireAuthor(comment), required("text", &command.Text)); err != nil {
		return err
	}
	if comment.GetText() != command.GetText() {
		comment.EditedAt = d.now()
	}
	set(u, "text", &comment.Text, &command.Text, orEmpty(command.GetBase()).Text)
	return d.finish(u, api.EventCommentEdited, record)
}

func (d *draft) deleteComment(command *boardlogv1.DeleteComment) error {
	record, err := d.find(api.CommentKey(command.GetCardId(), command.GetCommentId()))
	if err := cmp.Or(err, d.requireAuthorOrAdmin(record.GetComment(), d.role())); err != nil {
		return err
	}
	return d.remove(api.EventCommentDeleted, record.GetKey())
}

func (d *draft) requireAuthor(comment *boardlogv1.Comment) error {
	if comment.GetAuthorId() != d.caller().ID {
		return refusal.New(refusal.Forbidden, "only its author may edit a comment")
	}
	return nil
}

func (d *draft) requireAuthorOrAdmin(comment *boardlogv1.Comment, role boardlogv1.Role) error {
	if comment.GetAuthorId() != d.caller().ID && role < admin {
		return refusal.New(refusal.Forbidden, "only its author or an admin may delete a comment or bring it back")
	}
	return nil
}
