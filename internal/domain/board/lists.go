package board

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (tx *transaction) createList(command *boardlogv1.CreateList) error {
	key, err := tx.claim(api.ListKey(""), command.GetListId())
	if err != nil {
		return err
	}
	if err := required("name", &command.Name); err != nil {
		return err
	}
	list := &boardlogv1.List{Name: command.GetName(), WipLimit: command.GetWipLimit()}
	return tx.putAt(api.EventListCreated, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_List{List: list}},
		placement{command.GetAfterListId(), command.GetBeforeListId(), command.GetFirst()})
}

func (tx *transaction) renameList(command *boardlogv1.RenameList) error {
	return tx.updateList(&boardlogv1.UpdateList{
		ListId: command.GetListId(), Name: &command.Name, Base: &boardlogv1.UpdateList_Base{Name: orEmpty(command.GetBase()).Name},
	})
}

func (tx *transaction) updateList(command *boardlogv1.UpdateList) error {
	u, record, err := tx.startUpdate(api.ListKey(command.GetListId()))
	if err != nil {
		return err
	}
	if err := required("name", command.Name); err != nil {
		return err
	}
	list, base := record.GetList(), orEmpty(command.GetBase())
	set(u, "name", &list.Name, command.Name, base.Name)
	set(u, "wipLimit", &list.WipLimit, command.WipLimit, base.WipLimit)
	u.checkFlag("archived", list.GetArchived(), command.Archived, base.Archived)
	eventType := choose(list.GetWipLimit() == u.current.GetList().GetWipLimit(), api.EventListRenamed, api.EventListUpdated)
	if err := tx.finish(u, eventType, record); err != nil {
		return err
	}
	archived := func(record *boardlogv1.Record) *bool { return &record.GetList().Archived }
	return tx.toggle(record.GetKey(), archived, command.Archived, api.EventListArchived, api.EventListRestored)
}

func (tx *transaction) moveList(command *boardlogv1.MoveList) error {
	return tx.move(api.EventListMoved, api.ListKey(command.GetListId()),
		placement{command.GetAfterListId(), command.GetBeforeListId(), command.GetFirst()})
}

func (tx *transaction) deleteList(command *boardlogv1.DeleteList) error {
	key := api.ListKey(command.GetListId())
	if card := tx.state.firstIn(key); card != nil {
		return errListNotEmpty(key, card)
	}
	return tx.remove(api.EventListDeleted, key)
}

func errListNotEmpty(key string, card *boardlogv1.Record) error {
	return refusal.New(
		refusal.NotEmpty,
		"%s still holds cards, counting archived ones; move or delete them, or archive the list",
		describe(key),
	).
		WithCurrent(
			card,
		)
}
