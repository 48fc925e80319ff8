package board

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (tx *transaction) addComment(command *boardlogv1.AddComment) error {
	key, err := tx.claim(api.CommentKey(command.GetCardId(), ""), command.GetCommentId())
	if err != nil {
		return err
	}
	if err := required("text", &command.Text); err != nil {
		return err
	}
	comment := &boardlogv1.Comment{Text: command.GetText(), AuthorId: tx.caller().ID, CreatedAt: tx.now()}
	return tx.put(api.EventCommentAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Comment{Comment: comment}})
}

func (tx *transaction) editComment(command *boardlogv1.EditComment) error {
	u, record, err := tx.startUpdate(api.CommentKey(command.GetCardId(), command.GetCommentId()))
	comment := record.GetComment()
	if err != nil {
		return err
	}
	if err := tx.requireAuthor(comment); err != nil {
		return err
	}
	if err := required("text", &command.Text); err != nil {
		return err
	}
	if comment.GetText() != command.GetText() {
		comment.EditedAt = tx.now()
	}
	set(u, "text", &comment.Text, &command.Text, orEmpty(command.GetBase()).Text)
	return tx.finish(u, api.EventCommentEdited, record)
}

func (tx *transaction) deleteComment(command *boardlogv1.DeleteComment) error {
	record, err := tx.find(api.CommentKey(command.GetCardId(), command.GetCommentId()))
	if err != nil {
		return err
	}
	if err := tx.requireAuthorOrAdmin(record.GetComment(), tx.role()); err != nil {
		return err
	}
	return tx.remove(api.EventCommentDeleted, record.GetKey())
}

func (tx *transaction) requireAuthor(comment *boardlogv1.Comment) error {
	if !tx.caller().Is(comment.GetAuthorId()) {
		return refusal.New(refusal.Forbidden, "only its author may edit a comment")
	}
	return nil
}

func (tx *transaction) requireAuthorOrAdmin(comment *boardlogv1.Comment, role boardlogv1.Role) error {
	if !tx.caller().Is(comment.GetAuthorId()) && role < admin {
		return refusal.New(refusal.Forbidden, "only its author or an admin may delete a comment or bring it back")
	}
	return nil
}
