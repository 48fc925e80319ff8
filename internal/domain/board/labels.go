package board

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (d *draft) createLabel(command *boardlogv1.CreateLabel) error {
	key, err := d.claim(api.LabelKey(""), command.GetLabelId())
	if err != nil {
		return err
	}
	label := &boardlogv1.Label{Name: command.GetName(), Color: command.GetColor()}
	return d.put(api.EventLabelCreated, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Label{Label: label}})
}

func (d *draft) updateLabel(command *boardlogv1.UpdateLabel) error {
	u, record, err := d.startUpdate(api.LabelKey(command.GetLabelId()))
	if err != nil {
		return err
	}
	label, base := record.GetLabel(), orEmpty(command.GetBase())
	set(u, "name", &label.Name, command.Name, base.Name)
	set(u, "color", &label.Color, command.Color, base.Color)
	return d.finish(u, api.EventLabelUpdated, record)
}

func (d *draft) deleteLabel(command *boardlogv1.DeleteLabel) error {
	return d.remove(api.EventLabelDeleted, api.LabelKey(command.GetLabelId()))
}

func (d *draft) addCardLabel(command *boardlogv1.AddCardLabel) error {
	record, err := d.edit(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	if _, err := d.find(api.LabelKey(command.GetLabelId())); err != nil {
		return err
	}
	record.GetCard().LabelIds = withID(record.GetCard().GetLabelIds(), command.GetLabelId())
	return d.put(api.EventCardLabelAdded, record)
}

func (d *draft) removeCardLabel(command *boardlogv1.RemoveCardLabel) error {
	record, err := d.edit(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	record.GetCard().LabelIds = withoutID(record.GetCard().GetLabelIds(), command.GetLabelId())
	return d.put(api.EventCardLabelRemoved, record)
}
