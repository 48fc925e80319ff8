package board

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (tx *transaction) createLabel(command *boardlogv1.CreateLabel) error {
	key, err := tx.claim(api.LabelKey(""), command.GetLabelId())
	if err != nil {
		return err
	}
	label := &boardlogv1.Label{Name: command.GetName(), Color: command.GetColor()}
	return tx.put(api.EventLabelCreated, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Label{Label: label}})
}

func (tx *transaction) updateLabel(command *boardlogv1.UpdateLabel) error {
	u, record, err := tx.startUpdate(api.LabelKey(command.GetLabelId()))
	if err != nil {
		return err
	}
	label, base := record.GetLabel(), orEmpty(command.GetBase())
	set(u, "name", &label.Name, command.Name, base.Name)
	set(u, "color", &label.Color, command.Color, base.Color)
	return tx.finish(u, api.EventLabelUpdated, record)
}

func (tx *transaction) deleteLabel(command *boardlogv1.DeleteLabel) error {
	return tx.remove(api.EventLabelDeleted, api.LabelKey(command.GetLabelId()))
}

func (tx *transaction) addCardLabel(command *boardlogv1.AddCardLabel) error {
	record, err := tx.edit(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	if _, err := tx.find(api.LabelKey(command.GetLabelId())); err != nil {
		return err
	}
	record.GetCard().LabelIds = withID(record.GetCard().GetLabelIds(), command.GetLabelId())
	return tx.put(api.EventCardLabelAdded, record)
}

func (tx *transaction) removeCardLabel(command *boardlogv1.RemoveCardLabel) error {
	record, err := tx.edit(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	record.GetCard().LabelIds = withoutID(record.GetCard().GetLabelIds(), command.GetLabelId())
	return tx.put(api.EventCardLabelRemoved, record)
}
