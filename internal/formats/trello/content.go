package trello

import (
	"cmp"
	"net/url"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

func (c *conversion) planComments(on placed) {
	source, inFile := on.source, 0
	for _, action := range c.actions.byCard[source.ID] {
		if !action.isComment() {
			continue
		}
		inFile, action.used = inFile+1, true
		text := c.fit(action.Data.Text, limits.TextCharacters)
		if strings.TrimSpace(text) == "" {
			c.notes.Add(noteEmptyComment, 1, source.Name)
			continue
		}
		key, ok := c.claim(api.CommentKey(on.id, ""), action.ID, source.Name)
		if !ok {
			continue
		}
		written := c.use(action).notBefore(on.since)
		authorID := written.actorID
		if action.Data.IDOriginalCommenter != "" {
			authorID = c.user(action.Data.IDOriginalCommenter)
		}
		c.plan.create(written, api.EventCommentAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Comment{
			Comment: &boardlogv1.Comment{
				Text: text, AuthorId: authorID, CreatedAt: timestamppb.New(written.at), EditedAt: c.date(action.Data.DateLastEdited),
			},
		}})
	}
	c.notes.Add(noteMissingComments, source.Badges.Comments.count()-inFile, source.Name)
}

func (c *conversion) planAttachments(on placed) {
	source := on.source
	for _, link := range source.Attachments {
		if !isLink(link.URL) {
			c.notes.Add(noteNotALink, 1, source.Name)
			continue
		}
		key, ok := c.claim(api.AttachmentKey(on.id, ""), link.ID, link.Name)
		if !ok {
			continue
		}
		if upload, ok := link.upload(); ok {
			upload.CardID, upload.AttachmentID, upload.CardTitle = on.id, api.IDOf(key), source.Name
			c.uploads = append(c.uploads, upload)
			c.notes.Add(NoteUploads, 1, link.Name)
		}
		if action := c.actions.latest[topic{"addAttachmentToCard", source.ID, link.ID}]; action != nil {
			action.used = true
		}
		attached := moment{c.when(link.Date, link.ID), c.user(link.IDMember)}
		if attached.at.IsZero() {
			attached.at = on.since
		}
		c.plan.create(attached.notBefore(on.since), api.EventAttachmentAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Attachment{
			Attachment: &boardlogv1.Attachment{
				Url: link.URL, Name: c.fit(link.Name, limits.NameCharacters),
				CreatorId: attached.actorID, CreatedAt: timestamppb.New(attached.at),
			},
		}})
	}
}

func isLink(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" &&
		len(address) <= limits.NameCharacters.Max
}

// checklistsByCard groups the board's array of checklists by Trello's id of their card.
func (c *conversion) checklistsByCard() map[string][]checklist {
	inFile, owners := map[string]bool{}, map[string]string{}
	for i := range c.file.Cards {
		source := &c.file.Cards[i]
		inFile[source.ID] = source.ID != ""
		for _, checklistID := range source.IDChecklists {
			owners[checklistID] = source.ID
		}
	}
	byCard := map[string][]checklist{}
	for _, source := range c.file.Checklists {
		if cardID := cmp.Or(source.IDCard, owners[source.ID]); inFile[cardID] {
			byCard[cardID] = append(byCard[cardID], source)
		} else {
			c.notes.Add(noteOrphanChecklist, 1, source.Name)
		}
	}
	return byCard
}

func (c *conversion) planChecklists(on placed, checklists []checklist) {
	// Some exports nest checklists in their card, instead of or in addition to the board's array.
	if checklists == nil {
		checklists = on.source.Checklists
	}
	for i, rank := range ranked(checklists, func(list *checklist) number { return list.Pos }) {
		source := &checklists[i]
		key, ok := c.claim(api.ChecklistKey(on.id, ""), source.ID, source.Name)
		if !ok {
			continue
		}
		added := c.made(c.actions.latest[topic{"addChecklistToCard", on.source.ID, source.ID}], source.ID).notBefore(on.since)
		c.plan.create(added, api.EventChecklistAdded, &boardlogv1.Record{
			Key: key, Value: &boardlogv1.Record_Checklist{Checklist: &boardlogv1.Checklist{Name: c.name(source.Name), Rank: rank}},
		})
		for j, rank := range ranked(source.CheckItems, func(item *checkItem) number { return item.Pos }) {
			item := &source.CheckItems[j]
			if itemKey, ok := c.claim(api.ItemKey(on.id, api.IDOf(key), ""), item.ID, item.Name); ok {
				c.planItem(on, item, itemKey, rank, c.made(nil, item.ID).notBefore(added.at))
			}
		}
	}
}

func (c *conversion) planItem(on placed, source *checkItem, key, rank string, added moment) {
	state := strings.ToLower(strings.TrimSpace(source.State))
	if state != "complete" && state != "incomplete" && state != "" {
		c.notes.Add(noteItemState, 1, source.State)
	}
	item := &boardlogv1.ChecklistItem{
		Text: c.name(source.Name), Rank: rank, Done: state == "complete", AssigneeId: c.user(source.IDMember),
	}
	schema.Due.Set(item, c.dayOrTime(schema.Due, source.Due))
	c.plan.create(added, api.EventItemAdded, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Item{Item: item}})
	ticked := c.actions.latest[topic{"updateCheckItemStateOnCard", on.source.ID, source.ID}]
	if item.GetDone() && ticked != nil && ticked.Data.CheckItem.State != "incomplete" {
		item.Done = false
		c.plan.add(
			c.use(ticked).notBefore(added.at),
			api.EventItemChecked,
			key,
			func(record *boardlogv1.Record) { record.GetItem().Done = true },
		)
	}
}
