package board

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

func (tx *transaction) addChecklist(command *boardlogv1.AddChecklist) error {
	key, err := tx.claim(api.ChecklistKey(command.GetCardId(), ""), command.GetChecklistId())
	if err != nil {
		return err
	}
	if err := required("name", &command.Name); err != nil {
		return err
	}
	record := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Checklist{Checklist: &boardlogv1.Checklist{Name: command.GetName()}}}
	return tx.putAt(api.EventChecklistAdded, record,
		placement{command.GetAfterChecklistId(), command.GetBeforeChecklistId(), command.GetFirst()})
}

func (tx *transaction) renameChecklist(command *boardlogv1.RenameChecklist) error {
	u, record, err := tx.startUpdate(api.ChecklistKey(command.GetCardId(), command.GetChecklistId()))
	if err != nil {
		return err
	}
	if err := required("name", &command.Name); err != nil {
		return err
	}
	set(u, "name", &record.GetChecklist().Name, &command.Name, orEmpty(command.GetBase()).Name)
	return tx.finish(u, api.EventChecklistRenamed, record)
}

func (tx *transaction) moveChecklist(command *boardlogv1.MoveChecklist) error {
	return tx.move(api.EventChecklistMoved, api.ChecklistKey(command.GetCardId(), command.GetChecklistId()),
		placement{command.GetAfterChecklistId(), command.GetBeforeChecklistId(), command.GetFirst()})
}

func (tx *transaction) deleteChecklist(command *boardlogv1.DeleteChecklist) error {
	return tx.remove(api.EventChecklistDeleted, api.ChecklistKey(command.GetCardId(), command.GetChecklistId()))
}

func (tx *transaction) addItem(command *boardlogv1.AddItem) error {
	key, err := tx.claim(api.ItemKey(command.GetCardId(), command.GetChecklistId(), ""), command.GetItemId())
	if err != nil {
		return err
	}
	if err := required("text", &command.Text); err != nil {
		return err
	}
	if err := tx.requireItemAssignable(command.GetAssigneeId(), nil); err != nil {
		return err
	}
	item := &boardlogv1.ChecklistItem{Text: command.GetText(), Done: command.GetDone(), AssigneeId: command.GetAssigneeId()}
	if err := tx.initDate(item, schema.Due, date{at: command.GetDue(), day: command.GetDueDay()}); err != nil {
		return err
	}
	return tx.putAt(api.EventItemAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Item{Item: item}},
		placement{command.GetAfterItemId(), command.GetBeforeItemId(), command.GetFirst()})
}

// requireItemAssignable checks a checklist item's assignee. An empty or unchanged assignee is
// always allowed, even if that user has left the board.
func (tx *transaction) requireItemAssignable(userID string, item *boardlogv1.ChecklistItem) error {
	if userID == "" || userID == item.GetAssigneeId() {
		return nil
	}
	return tx.requireAssignable(userID)
}

func (tx *transaction) updateItem(command *boardlogv1.UpdateItem) error {
	u, record, err := tx.startUpdate(api.ItemKey(command.GetCardId(), command.GetChecklistId(), command.GetItemId()))
	item, base := record.GetItem(), orEmpty(command.GetBase())
	if err != nil {
		return err
	}
	if err := required("text", command.Text); err != nil {
		return err
	}
	if err := tx.requireItemAssignable(command.GetAssigneeId(), item); err != nil {
		return err
	}
	set(u, "text", &item.Text, command.Text, base.Text)
	set(u, "assigneeId", &item.AssigneeId, command.AssigneeId, base.AssigneeId)
	due := date{command.GetDue(), command.GetDueDay(), command.GetClearDue()}
	if err := u.setDate(item, schema.Due, tx.state.Zone(), due, date{base.GetDue(), base.GetDueDay(), base.GetNoDue()}); err != nil {
		return err
	}
	u.checkFlag("done", item.GetDone(), command.Done, base.Done)
	if err := tx.finish(u, api.EventItemUpdated, record); err != nil {
		return err
	}
	done := func(record *boardlogv1.Record) *bool { return &record.GetItem().Done }
	return tx.toggle(record.GetKey(), done, command.Done, api.EventItemChecked, api.EventItemUnchecked)
}

func (tx *transaction) moveItem(command *boardlogv1.MoveItem) error {
	cardID, itemID := command.GetCardId(), command.GetItemId()
	from := api.ItemKey(cardID, command.GetChecklistId(), itemID)
	where := placement{command.GetAfterItemId(), command.GetBeforeItemId(), command.GetFirst()}
	if command.GetToChecklistId() == "" || command.GetToChecklistId() == command.GetChecklistId() {
		return tx.move(api.EventItemMoved, from, where)
	}
	if _, err := tx.find(from); err != nil {
		return err
	}
	to, err := tx.claim(api.ItemKey(cardID, command.GetToChecklistId(), ""), itemID)
	if err != nil {
		return err
	}
	records := tx.state.tree(from)
	for i, record := range records {
		records[i] = rekeyed(record, from, to)
	}
	if err := tx.place(records[0], where); err != nil {
		return err
	}
	return tx.emit(api.EventItemMoved, cardID, append(tx.state.removing(from), tx.state.putting(records...)...))
}

func (tx *transaction) deleteItem(command *boardlogv1.DeleteItem) error {
	return tx.remove(api.EventItemDeleted, api.ItemKey(command.GetCardId(), command.GetChecklistId(), command.GetItemId()))
}
