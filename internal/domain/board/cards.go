package board

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

func (tx *transaction) createCard(command *boardlogv1.CreateCard) error {
	key, err := tx.claim(api.CardKey(""), command.GetCardId())
	if err != nil {
		return err
	}
	if err := tx.requireList(command.GetListId()); err != nil {
		return err
	}
	if err := required("title", &command.Title); err != nil {
		return err
	}
	if err := limits.CardLabels.Check(len(command.GetLabelIds())); err != nil {
		return err
	}
	if err := limits.CardAssignees.Check(len(command.GetAssigneeIds())); err != nil {
		return err
	}
	card := &boardlogv1.Card{Title: command.GetTitle(), ListId: command.GetListId(), CreatedAt: tx.now(), CreatorId: tx.caller().ID}
	if err := tx.initDate(card, schema.Start, date{at: command.GetStart(), day: command.GetStartDay()}); err != nil {
		return err
	}
	if err := tx.initDate(card, schema.Due, date{at: command.GetDue(), day: command.GetDueDay()}); err != nil {
		return err
	}
	tx.applyRuleDue(card)
	for _, labelID := range command.GetLabelIds() {
		if _, err := tx.find(api.LabelKey(labelID)); err != nil {
			return err
		}
		card.LabelIds = withID(card.LabelIds, labelID)
	}
	for _, userID := range command.GetAssigneeIds() {
		if err := tx.requireAssignable(userID); err != nil {
			return err
		}
		card.AssigneeIds = withID(card.AssigneeIds, userID)
	}
	records := []*boardlogv1.Record{{Key: key, Value: &boardlogv1.Record_Card{Card: card}}}
	if text := command.GetDescription(); text != "" {
		records = append(records, descriptionRecord(api.IDOf(key), text))
	}
	if err := tx.place(records[0], amongCards(command)); err != nil {
		return err
	}
	return tx.emit(api.EventCardCreated, api.IDOf(key), tx.state.putting(records...))
}

func (tx *transaction) requireList(listID string) error {
	_, err := tx.find(api.ListKey(listID))
	return err
}

func (tx *transaction) updateCard(command *boardlogv1.UpdateCard) error {
	u, record, err := tx.startUpdate(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	if err := required("title", command.Title); err != nil {
		return err
	}
	card, base := record.GetCard(), orEmpty(command.GetBase())
	set(u, "title", &card.Title, command.Title, base.Title)
	zone, start := tx.state.Zone(), date{command.GetStart(), command.GetStartDay(), command.GetClearStart()}
	if err := u.setDate(card, schema.Start, zone, start, date{base.GetStart(), base.GetStartDay(), base.GetNoStart()}); err != nil {
		return err
	}
	due := date{command.GetDue(), command.GetDueDay(), command.GetClearDue()}
	if err := u.setDate(card, schema.Due, zone, due, date{base.GetDue(), base.GetDueDay(), base.GetNoDue()}); err != nil {
		return err
	}
	u.checkFlag("done", card.GetDone(), command.Done, base.Done)
	u.checkFlag("archived", card.GetArchived(), command.Archived, base.Archived)
	if err := tx.finish(u, api.EventCardUpdated, record); err != nil {
		return err
	}
	done := func(record *boardlogv1.Record) *bool { return &record.GetCard().Done }
	if err := tx.toggle(record.GetKey(), done, command.Done, api.EventCardCompleted, api.EventCardReopened); err != nil {
		return err
	}
	archived := func(record *boardlogv1.Record) *bool { return &record.GetCard().Archived }
	return tx.toggle(record.GetKey(), archived, command.Archived, api.EventCardArchived, api.EventCardRestored)
}

func (tx *transaction) moveCard(command *boardlogv1.MoveCard) error {
	u, record, err := tx.startUpdate(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	card, base := record.GetCard(), orEmpty(command.GetBase())
	listID := cmp.Or(command.GetListId(), base.GetListId(), card.GetListId())
	set(u, "listId", &card.ListId, &listID, base.ListId)
	if err := u.err(record.GetKey()); err != nil {
		return err
	}
	if err := tx.requireList(listID); err != nil {
		return err
	}
	return tx.putAt(api.EventCardMoved, record, amongCards(command))
}

func (tx *transaction) copyCard(command *boardlogv1.CopyCard) error {
	original, err := tx.find(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	listID := cmp.Or(command.GetListId(), original.GetCard().GetListId())
	key, err := tx.claim(api.CardKey(""), command.GetNewCardId())
	if err != nil {
		return err
	}
	if err := tx.requireList(listID); err != nil {
		return err
	}
	var records []*boardlogv1.Record
	comments := api.CommentKey(command.GetCardId(), "")
	unassignable := func(userID string) bool { return tx.requireAssignable(userID) != nil }
	for _, record := range tx.state.tree(original.GetKey()) {
		if !strings.HasPrefix(record.GetKey(), comments) && !tx.leavesOutOfCopy(record) {
			records = append(records, rekeyed(withoutAssignees(record, unassignable), original.GetKey(), key))
		}
	}
	card := records[0].GetCard()
	if strings.TrimSpace(command.GetTitle()) != "" {
		card.Title = command.GetTitle()
	}
	card.ListId, card.Archived, card.CreatedAt, card.CreatorId = listID, false, tx.now(), tx.caller().ID
	card.ShortLink = "" // The old address means the original.
	tx.applyRuleDue(card)
	if err := tx.place(records[0], amongCards(command)); err != nil {
		return err
	}
	return tx.emit(api.EventCardCopied, api.IDOf(key), tx.state.putting(records...))
}

func (tx *transaction) deleteCard(command *boardlogv1.DeleteCard) error {
	return tx.remove(api.EventCardDeleted, api.CardKey(command.GetCardId()))
}

func (tx *transaction) addAssignee(command *boardlogv1.AddAssignee) error {
	record, err := tx.edit(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	if err := tx.requireAssignable(command.GetUserId()); err != nil {
		return err
	}
	record.GetCard().AssigneeIds = withID(record.GetCard().GetAssigneeIds(), command.GetUserId())
	return tx.put(api.EventCardAssigneeAdded, record)
}

func (tx *transaction) removeAssignee(command *boardlogv1.RemoveAssignee) error {
	record, err := tx.edit(api.CardKey(command.GetCardId()))
	if err != nil {
		return err
	}
	record.GetCard().AssigneeIds = withoutID(record.GetCard().GetAssigneeIds(), command.GetUserId())
	return tx.put(api.EventCardAssigneeRemoved, record)
}

func withoutID(ids []string, id string) []string {
	return slices.DeleteFunc(ids, func(held string) bool { return held == id })
}

func descriptionRecord(cardID, text string) *boardlogv1.Record {
	return &boardlogv1.Record{
		Key:   api.DescriptionKey(cardID),
		Value: &boardlogv1.Record_Description{Description: &boardlogv1.Description{Text: text}},
	}
}

func (tx *transaction) editDescription(command *boardlogv1.EditDescription) error {
	cardID, text := command.GetCardId(), command.GetText()
	_, err := tx.find(api.CardKey(cardID))
	if err != nil {
		return err
	}
	if err := limits.TextCharacters.CheckText(text); err != nil {
		return err
	}
	if err := limits.TextCharacters.CheckText(command.GetBaseText()); err != nil {
		return err
	}
	key := api.DescriptionKey(cardID)
	u := &update{current: tx.state.Get(key)}
	if command.BaseText != nil {
		var merged mergedText
		merged, u.conflicts = merge(command.GetBaseText(), u.current.GetDescription().GetText(), text)
		if err := u.err(key); err != nil {
			refusal.Of(err).Detail.Merge = merged.partial()
			return err
		}
		text = merged.text(proposedSide)
	}
	if text == "" {
		return tx.emit(api.EventCardDescriptionEdited, cardID, tx.state.removing(key))
	}
	record := proto.CloneOf(cmp.Or(u.current, descriptionRecord(cardID, "")))
	record.GetDescription().Text = text
	return tx.put(api.EventCardDescriptionEdited, record)
}
