package board

import (
	"cmp"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (tx *transaction) addAttachment(command *boardlogv1.AddAttachment) error {
	key, err := tx.claim(api.AttachmentKey(command.GetCardId(), ""), command.GetAttachmentId())
	if err != nil {
		return err
	}
	attachment := &boardlogv1.Attachment{Url: command.GetUrl(), Name: command.GetName(), CreatorId: tx.caller().ID, CreatedAt: tx.now()}
	switch file := tx.request.Files[command.GetFileId()]; {
	case command.GetFileId() == "":
		if strings.TrimSpace(command.GetUrl()) == "" {
			return invalid("url must not be empty, unless you give a fileId")
		}
	case command.GetUrl() != "":
		return invalid("an attachment is a link or a file, so give only one of url and fileId")
	case file == nil:
		return NoFile(command.GetFileId())
	default:
		SetFile(attachment, file)
		attachment.Name = cmp.Or(command.GetName(), file.GetName())
	}
	return tx.put(api.EventAttachmentAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Attachment{Attachment: attachment}})
}

func (tx *transaction) updateAttachment(command *boardlogv1.UpdateAttachment) error {
	u, record, err := tx.startUpdate(api.AttachmentKey(command.GetCardId(), command.GetAttachmentId()))
	if err != nil {
		return err
	}
	if err := required("url", command.Url); err != nil {
		return err
	}
	link, base := record.GetAttachment(), orEmpty(command.GetBase())
	if command.Url != nil && link.GetFileId() != "" {
		return invalid("this attachment is a file, so it has no url; add another attachment for the link")
	}
	if command.FileId != nil && command.GetFileId() != link.GetFileId() {
		file := tx.request.Files[command.GetFileId()]
		switch {
		case command.Url != nil:
			return invalid("an attachment is a link or a file, so give only one of url and fileId")
		case link.GetFileId() != "":
			return invalid("this attachment is a file already; add another attachment for the new one")
		case file == nil:
			return NoFile(command.GetFileId())
		}
		set(u, "url", &link.Url, new(""), base.Url)
		SetFile(link, file)
		link.Name = cmp.Or(link.GetName(), file.GetName())
	}
	set(u, "url", &link.Url, command.Url, base.Url)
	set(u, "name", &link.Name, command.Name, base.Name)
	return tx.finish(u, api.EventAttachmentUpdated, record)
}

func (tx *transaction) deleteAttachment(command *boardlogv1.DeleteAttachment) error {
	return tx.remove(api.EventAttachmentDeleted, api.AttachmentKey(command.GetCardId(), command.GetAttachmentId()))
}
