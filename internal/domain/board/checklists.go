package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (d *draft) addChecklist(command *boardlogv1.AddChecklist) error {
	key, err := d.claim(api.ChecklistKey(command.GetCardId(), ""), command.GetChecklistId())
	if err := cmp.Or(err, required("name", &command.Name)); err != nil {
		return err
	}
	record := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Checklist{Checklist: &boardlogv1.Checklist{Name: command.GetName()}}}
	return d.putAt(api.EventChecklistAdded, record,
		placement{command.GetAfterChecklistId(), command.GetBeforeChecklistId(), command.GetFirst()})
}

func (d *draft) renameChecklist(command *boardlogv1.RenameChecklist) error {
	u, record, err := d.startUpdate(api.ChecklistKey(command.GetCardId(), command.GetChecklistId()))
	if err := cmp.Or(err, required("name", &command.Name)); err != nil {
		return err
	}
	set(u, "name", &record.GetChecklist().Name, &command.Name, orEmpty(command.GetBase()).Name)
	return d.finish(u, api.EventChecklistRenamed, record)
}

func (d *draft) moveChecklist(command *boardlogv1.MoveChecklist) error {
	return d.move(api.EventChecklistMoved, api.ChecklistKey(command.GetCardId(), command.GetChecklistId()),
		placement{command.GetAfterChecklistId(), command.GetBeforeChecklistId(), command.GetFirst()})
}

func (d *draft) deleteChecklist(command *boardlogv1.DeleteChecklist) error {
	return d.remove(api.EventChecklistDeleted, api.ChecklistKey(command.GetCardId(), command.GetChecklistId()))
}

func (d *draft) addItem(command *boardlogv1.AddItem) error {
	key, err := d.claim(api.ItemKey(command.GetCardId(), command.GetChecklistId(), ""), command.GetItemId())
	if err := cmp.Or(err, required("text", &command.Text), d.requireItemAssignable(command.GetAssigneeId(), nil)); err != nil {
		return err
	}
	item := &boardlogv1.ChecklistItem{Text: command.GetText(), Done: command.GetDone(), Due: command.GetDue(), AssigneeId: command.GetAssigneeId()}
	return d.putAt(api.EventItemAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Item{Item: item}},
		placement{command.GetAfterItemId(), command.GetBeforeItemId(), command.GetFirst()})
}

// requireItemAssignable lets an item go to nobody, or stay with someone who has left the board.
func (d *draft) requireItemAssignable(userID string, item *boardlogv1.ChecklistItem) error {
	if userID == "" || userID == item.GetAssigneeId() {
		return nil
	}
	return d.requireAssignable(userID)
}

func (d *draft) updateItem(command *boardlogv1.UpdateItem) error {
	u, record, err := d.startUpdate(api.ItemKey(command.GetCardId(), command.GetChecklistId(), command.GetItemId()))
	item, base := record.GetItem(), orEmpty(command.GetBase())
	if err := cmp.Or(err, required("text", command.Text), d.requireItemAssignable(command.GetAssigneeId(), item)); err != nil {
		return err
	}
	set(u, "text", &item.Text, command.Text, base.Text)
	set(u, "assigneeId", &item.AssigneeId, command.AssigneeId, base.AssigneeId)
	if err := u.setDate("due", &item.Due, date{command.GetDue(), command.GetClearDue()}, date{base.GetDue(), base.GetNoDue()}); err != nil {
		return err
	}
	u.checkFlag("done", item.GetDone(), command.Done, base.Done)
	if err := d.finish(u, api.EventItemUpdated, record); err != nil {
		return err
	}
	done := func(record *boardlogv1.Record) *bool { return &record.GetItem().Done }
	return d.toggle(record.GetKey(), done, command.Done, api.EventItemChecked, api.EventItemUnchecked)
}

func (d *draft) moveItem(command *boardlogv1.MoveItem) error {
	cardID, itemID := command.GetCardId(), command.GetItemId()
	from := api.ItemKey(cardID, command.GetChecklistId(), itemID)
	where := placement{command.GetAfterItemId(), command.GetBeforeItemId(), command.GetFirst()}
	if command.GetToChecklistId() == "" || command.GetToChecklistId() == command.GetChecklistId() {
		return d.move(api.EventItemMoved, from, where)
	}
	if _, err := d.find(from); err != nil {
		return err
	}
	to, err := d.claim(api.ItemKey(cardID, command.GetToChecklistId(), ""), itemID)
	if err != nil {
		return err
	}
	records := d.state.tree(from)
	for i, record := range records {
		records[i] = rekeyed(record, from, to)
	}
	if err := d.place(records[0], where); err != nil {
		return err
	}
	return d.emit(api.EventItemMoved, cardID, append(d.state.removing(from), d.state.putting(records...)...))
}

func (d *draft) deleteItem(command *boardlogv1.DeleteItem) error {
	return d.remove(api.EventItemDeleted, api.ItemKey(command.GetCardId(), command.GetChecklistId(), command.GetItemId()))
}
