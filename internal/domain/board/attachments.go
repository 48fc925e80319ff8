package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (d *draft) addAttachment(command *boardlogv1.AddAttachment) error {
	key, err := d.claim(api.AttachmentKey(command.GetCardId(), ""), command.GetAttachmentId())
	if err := cmp.Or(err, required("url", &command.Url)); err != nil {
		return err
	}
	link := &boardlogv1.Attachment{Url: command.GetUrl(), Name: command.GetName(), CreatorId: d.caller().ID, CreatedAt: d.now()}
	return d.put(api.EventAttachmentAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Attachment{Attachment: link}})
}

func (d *draft) updateAttachment(command *boardlogv1.UpdateAttachment) error {
	u, record, err := d.startUpdate(api.AttachmentKey(command.GetCardId(), command.GetAttachmentId()))
	if err := cmp.Or(err, required("url", command.Url)); err != nil {
		return err
	}
	link, base := record.GetAttachment(), orEmpty(command.GetBase())
	set(u, "url", &link.Url, command.Url, base.Url)
	set(u, "name", &link.Name, command.Name, base.Name)
	return d.finish(u, api.EventAttachmentUpdated, record)
}

func (d *draft) deleteAttachment(command *boardlogv1.DeleteAttachment) error {
	return d.remove(api.EventAttachmentDeleted, api.AttachmentKey(command.GetCardId(), command.GetAttachmentId()))
}
