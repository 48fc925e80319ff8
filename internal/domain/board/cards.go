package board

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

func (d *draft) createCard(command *boardlogv1.CreateCard) error {
	key, err := d.claim(api.CardKey(""), command.GetCardId())
	if err := cmp.Or(err, d.requireList(command.GetListId()), required("title", &command.Title),
		limits.CardLabels.Check(len(command.GetLabelIds())), limits.CardAssignees.Check(len(command.GetAssigneeIds()))); err != nil {
		return err
	}
	card := &boardlogv1.Card{
		Title: command.GetTitle(), ListId: command.GetListId(), Start: command.GetStart(), Due: command.GetDue(),
		CreatedAt: d.now(), CreatorId: d.caller().ID,
	}
	for _, labelID := range command.GetLabelIds() {
		if _, err := d.find(api.LabelKey(labelID)); err != nil {
			return err
		}
		card.LabelIds = withID(card.LabelIds, labelID)
	}
	for _, userID := range command.GetAssigneeIds() {
		if err := d.requireAssignable(userID); err != nil {
			return err
		}
		card.AssigneeIds = withID(card.AssigneeIds, userID)
	}
	records := []*boardlogv1.Record{{Key: key, Value: &boardlogv1.Record_Card{Card: card}}}
	if text := command.GetDescription(); text != "" {
		records = append(records, descriptionRecord(api.IDOf(key), text))
	}
	if err := d.place(records[0], amongCards(command)); err != nil {
		return err
	}
	return d.emit(api.EventCardCreated, api.IDOf(key), d.state.putting(records...))
}

func (d *draft) requireList(listID string) error {
	_, err := d.find(api.ListKey(listID))
	return err
}

func (d *draft) updateCard(command *boardlogv1.UpdateCard) error {
	u, record, err := d.startUpdate(api.CardKey(command.GetCardId()))
	if err := cmp.Or(err, required("title", command.Title)); err != nil {
		return err
	}
	card, base := record.GetCard(), orEmpty(command.GetBase())
	set(u, "title", &card.Title, command.Title, base.Title)
	if err := cmp.Or(
		u.setDate("start", &card.Start, date{command.GetStart(), command.GetClearStart()}, date{base.GetStart(), base.GetNoStart()}),
		u.setDate("due", &card.Due, date{command.GetDue(), command.GetClearDue()}, date{base.GetDue(), base.GetNoDue()}),
	); err != nil {
		return err
	}
	u.checkFlag("done", card.GetDone(), command.Done, base.Done)
	u.checkFlag("archived", card.GetArchived(), command.Archived, base.Archived)
	if err := d.finish(u, api.EventCardUpdated, record); err != nil {
		return err
	}
	done := func(record *boardlogv1.Record) *bool { return &record.GetCard().Done }
	if err := d.toggle(record.GetKey(), done, command.Done, api.EventCardCompleted, api.EventCardReopened); err != nil {
		return err
	}
	archived := func(record *boardlogv1.Record) *bool { return &record.GetCard().Archived }
	return d.toggle(record.GetKey(), archived, command.Archived, api.EventCardArchived, api.EventCardRestored)
}

func (d *draft) moveCard(command *boardlogv1.MoveCard) error {
	u, record, err := d.startUpdate(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	card, base := record.GetCard(), orEmpty(command.GetBase())
	listID := cmp.Or(command.GetListId(), base.GetListId(), card.GetListId())
	set(u, "listId", &card.ListId, &listID, base.ListId)
	if err := cmp.Or(u.err(record.GetKey()), d.requireList(listID)); err != nil {
		return err
	}
	return d.putAt(api.EventCardMoved, record, amongCards(command))
}

func (d *draft) copyCard(command *boardlogv1.CopyCard) error {
	original, err := d.find(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	listID := cmp.Or(command.GetListId(), original.GetCard().GetListId())
	key, err := d.claim(api.CardKey(""), command.GetNewCardId())
	if err := cmp.Or(err, d.requireList(listID)); err != nil {
		return err
	}
	var records []*boardlogv1.Record
	comments := api.CommentKey(command.GetCardId(), "")
	for _, record := range d.state.tree(original.GetKey()) {
		if !strings.HasPrefix(record.GetKey(), comments) {
			records = append(records, rekeyed(record, original.GetKey(), key))
		}
	}
	card := records[0].GetCard()
	if strings.TrimSpace(command.GetTitle()) != "" {
		card.Title = command.GetTitle()
	}
	card.ListId, card.Archived, card.CreatedAt, card.CreatorId = listID, false, d.now(), d.caller().ID
	if err := d.place(records[0], amongCards(command)); err != nil {
		return err
	}
	return d.emit(api.EventCardCopied, api.IDOf(key), d.state.putting(records...))
}

func (d *draft) deleteCard(command *boardlogv1.DeleteCard) error {
	return d.remove(api.EventCardDeleted, api.CardKey(command.GetCardId()))
}

func (d *draft) addAssignee(command *boardlogv1.AddAssignee) error {
	record, err := d.edit(api.CardKey(command.GetCardId()))
	if err := cmp.Or(err, d.requireAssignable(command.GetUserId())); err != nil {
		return err
	}
	record.GetCard().AssigneeIds = withID(record.GetCard().GetAssigneeIds(), command.GetUserId())
	return d.put(api.EventCardAssigneeAdded, record)
}

func (d *draft) removeAssignee(command *boardlogv1.RemoveAssignee) error {
	record, err := d.edit(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	record.GetCard().AssigneeIds = withoutID(record.GetCard().GetAssigneeIds(), command.GetUserId())
	return d.put(api.EventCardAssigneeRemoved, record)
}

func withoutID(ids []string, id string) []string {
	return slices.DeleteFunc(ids, func(held string) bool { return held == id })
}

func descriptionRecord(cardID, text string) *boardlogv1.Record {
	return &boardlogv1.Record{Key: api.DescriptionKey(cardID), Value: &boardlogv1.Record_Description{Description: &boardlogv1.Description{Text: text}}}
}

func (d *draft) editDescription(command *boardlogv1.EditDescription) error {
	cardID, text := command.GetCardId(), command.GetText()
	_, err := d.find(api.CardKey(cardID))
	if err := cmp.Or(err, limits.TextCharacters.CheckText(text), limits.TextCharacters.CheckText(command.GetBaseText())); err != nil {
		return err
	}
	key := api.DescriptionKey(cardID)
	u := &update{current: d.state.Get(key)}
	if command.BaseText != nil {
		text, u.conflicts = merge(command.GetBaseText(), u.current.GetDescription().GetText(), text)
		if err := u.err(key); err != nil {
			return err
		}
	}
	if text == "" {
		return d.emit(api.EventCardDescriptionEdited, cardID, d.state.removing(key))
	}
	record := proto.CloneOf(cmp.Or(u.current, descriptionRecord(cardID, "")))
	record.GetDescription().Text = text
	return d.put(api.EventCardDescriptionEdited, record)
}
