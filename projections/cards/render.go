package cards

import (
	"cmp"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/search"
	"github.com/boardlog/boardlog/projections"
)

const recentComments = 10

// borrowedBytes bounds the names and colours that a card's document copies from labels and fields. They don't
// count toward the card's own limit, so they could otherwise make the document too large.
const borrowedBytes = 512 << 10

func render(state projections.State, boardID, cardID string) *documents.Card {
	card := state.Get(api.CardKey(cardID)).GetCard()
	board := state.Get(api.BoardKey).GetBoard()
	list := state.Get(api.ListKey(card.GetListId())).GetList()
	seq, updatedAt := state.LastChange(api.CardKey(cardID))
	comments := documents.Comments(state.WithPrefix(api.CommentKey(cardID, "")))
	archived := card.GetArchived() || list.GetArchived()

	document := &documents.Card{
		ID: cardID, Title: card.GetTitle(), Rank: card.GetRank(),
		BoardID: boardID, BoardName: board.GetName(),
		ListID: card.GetListId(), ListName: list.GetName(),
		Archived: card.GetArchived(), ListArchived: list.GetArchived(), BoardArchived: board.GetArchived(),
		Hidden: archived || board.GetArchived(),
		Done:   card.GetDone(), Status: documents.CardStatus(archived, card.GetDone()),
		Start: documents.OptionalTime(card.GetStart()), Due: documents.OptionalTime(card.GetDue()),
		StartDay: api.StartDay(card), DueDay: api.DueDay(card), ShortLink: card.GetShortLink(),
		Labels: labels(state, card), AssigneeIDs: card.GetAssigneeIds(),
		Description: state.Get(api.DescriptionKey(cardID)).GetDescription().GetText(),
		Checklists:  checklists(state, cardID), Attachments: attachments(state, cardID),
		RecentComments: comments[:min(len(comments), recentComments)], CommentCount: len(comments),
		CreatedAt: card.GetCreatedAt().AsTime(), CreatorID: card.GetCreatorId(),
		UpdatedAt: updatedAt, Seq: int64(seq),
	}
	document.AttachmentCount = len(document.Attachments)
	document.Fields, document.FieldKeys = fields(state, cardID)
	document.Data, document.DataKeys = documents.DataOf(state.WithPrefix(api.DataPrefix(cardID)))
	document.HasData = len(document.Data) > 0
	for _, checklist := range document.Checklists {
		document.Progress.Done += checklist.Progress.Done
		document.Progress.Total += checklist.Progress.Total
	}
	document.Participants, document.NextDue = participation(document)
	shortenBorrowed(document)
	index := search.NewIndex(searchable(document, comments)...)
	document.Text, document.Terms = index.Text, index.Terms
	return document
}

func labels(state projections.State, card *boardlogv1.Card) []documents.Label {
	var labels []documents.Label
	for _, id := range card.GetLabelIds() {
		if label := state.Get(api.LabelKey(id)).GetLabel(); label != nil {
			labels = append(labels, documents.Label{ID: id, Name: label.GetName(), Color: label.GetColor()})
		}
	}
	return labels
}

func checklists(state projections.State, cardID string) []documents.Checklist {
	var checklists []documents.Checklist
	for _, record := range ranked(state, api.ChecklistKey(cardID, ""), (*boardlogv1.Record).GetChecklist) {
		checklist := documents.Checklist{ID: api.IDOf(record.GetKey()), Name: record.GetChecklist().GetName()}
		for _, record := range ranked(state, api.ItemKey(cardID, checklist.ID, ""), (*boardlogv1.Record).GetItem) {
			item := record.GetItem()
			checklist.Items = append(checklist.Items, documents.Item{
				ID: api.IDOf(record.GetKey()), Text: item.GetText(), Done: item.GetDone(),
				Due: documents.OptionalTime(item.GetDue()), DueDay: api.DueDay(item), AssigneeID: item.GetAssigneeId(),
			})
			checklist.Progress.Total++
			if item.GetDone() {
				checklist.Progress.Done++
			}
		}
		checklists = append(checklists, checklist)
	}
	return checklists
}

// ranked returns the records of one kind under a prefix, by rank and then by id.
func ranked[Kind interface {
	comparable
	GetRank() string
}](state projections.State, prefix string, kind func(*boardlogv1.Record) Kind) []*boardlogv1.Record {
	var (
		records []*boardlogv1.Record
		other   Kind
	)
	for record := range state.WithPrefix(prefix) {
		if kind(record) != other {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, func(a, b *boardlogv1.Record) int {
		return cmp.Compare(kind(a).GetRank(), kind(b).GetRank())
	})
	return records
}

func attachments(state projections.State, cardID string) []documents.Attachment {
	var attachments []documents.Attachment
	for record := range state.WithPrefix(api.AttachmentKey(cardID, "")) {
		if attachment := record.GetAttachment(); attachment != nil {
			attachments = append(attachments, documents.Attachment{
				ID: api.IDOf(record.GetKey()), URL: attachment.GetUrl(), Name: attachment.GetName(),
				CreatorID: attachment.GetCreatorId(), CreatedAt: attachment.GetCreatedAt().AsTime(),
				FileID: attachment.GetFileId(), Size: int64(attachment.GetSize()),
				MediaType: attachment.GetMediaType(), SHA256: attachment.GetSha256(),
			})
		}
	}
	slices.SortStableFunc(attachments, func(a, b documents.Attachment) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return attachments
}

// shortenBorrowed shortens the texts that a card copies from labels and fields, if their total size exceeds
// borrowedBytes. Each text gets an equal share of that limit.
func shortenBorrowed(card *documents.Card) {
	var texts []*string
	for i := range card.Labels {
		texts = append(texts, &card.Labels[i].Name, &card.Labels[i].Color)
	}
	for i, field := range card.Fields {
		texts = append(texts, &card.Fields[i].Name)
		if field.Option != nil {
			texts = append(texts, &field.Option.Name, &field.Option.Color)
		}
	}
	total := 0
	for _, text := range texts {
		total += len(*text)
	}
	if total <= borrowedBytes {
		return
	}
	share := borrowedBytes / len(texts)
	for _, text := range texts {
		if len(*text) > share {
			*text = strings.ToValidUTF8((*text)[:share], "") + "…"
		}
	}
}
