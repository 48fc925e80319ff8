package trello

import (
	"cmp"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// An export holds each record's final values, and its actions hold the values that they replaced.
// To find a record's first version, the import "rewinds" it: it undoes the actions, newest first.
// Each undone action becomes a change that sets the newer value again. So replaying the changes
// always ends in the export's values, even if some actions are missing.

// change is a Trello action, converted to an edit of the record at key.
type change struct {
	action    *dated
	eventType string
	key       string
	edit      func(*boardlogv1.Record)
}

// planChanges adds changes, given newest first, to the timeline. No change is dated before made,
// which is when the record was created.
func (c *conversion) planChanges(changes []change, made moment) {
	for _, change := range slices.Backward(changes) {
		c.plan.add(c.use(change.action).notBefore(made.at), change.eventType, change.key, change.edit)
	}
}

func (c *conversion) rewindList(key string, version *boardlogv1.List, actions []*dated) (changes []change) {
	for _, action := range slices.Backward(actions) {
		if action.Type != "updateList" {
			continue
		}
		add := func(eventType string, edit func(*boardlogv1.List)) {
			changes = append(changes, change{action, eventType, key, func(record *boardlogv1.Record) { edit(record.GetList()) }})
		}
		name, archived := version.GetName(), version.GetArchived()
		if old, ok := action.Data.Old["name"]; ok {
			version.Name = c.name(string(old))
			add(api.EventListRenamed, func(list *boardlogv1.List) { list.Name = name })
		}
		if old, ok := action.Data.Old["closed"]; ok {
			version.Archived = old == "true"
			add(either(archived, api.EventListArchived, api.EventListRestored), func(list *boardlogv1.List) { list.Archived = archived })
		}
	}
	return changes
}

// cardVersion is a card and its description at some point of the rewinding.
type cardVersion struct {
	*boardlogv1.Card
	key, description string
}

// addChange records that an action made an edit to a card.
type addChange func(eventType string, edit func(*boardlogv1.Card))

func (c *conversion) rewindCard(version *cardVersion, actions []*dated) (changes []change) {
	for _, action := range slices.Backward(actions) {
		add := func(eventType string, edit func(*boardlogv1.Card)) {
			changes = append(changes, change{action, eventType, version.key, func(record *boardlogv1.Record) { edit(record.GetCard()) }})
		}
		switch action.Type {
		case "updateCard":
			c.rewindUpdate(version.Card, action.Data.Old, add)
			if old, ok := action.Data.Old["desc"]; ok {
				key := api.DescriptionKey(api.IDOf(version.key))
				changes = append(changes, change{action, api.EventCardDescriptionEdited, key, describe(version.description)})
				version.description = c.fit(string(old), limits.TextCharacters)
			}
		case "addMemberToCard", "removeMemberFromCard":
			c.rewindAssignee(version.Card, action, add)
		}
	}
	return changes
}

func (c *conversion) rewindUpdate(version *boardlogv1.Card, replaced map[string]scalar, add addChange) {
	title, done, archived := version.GetTitle(), version.GetDone(), version.GetArchived()
	if old, ok := replaced["closed"]; ok {
		version.Archived = old == "true"
		add(either(archived, api.EventCardArchived, api.EventCardRestored), func(card *boardlogv1.Card) { card.Archived = archived })
	}
	if old, ok := replaced["dueComplete"]; ok {
		version.Done = old == "true"
		add(either(done, api.EventCardCompleted, api.EventCardReopened), func(card *boardlogv1.Card) { card.Done = done })
	}
	for _, field := range []schema.DateField{schema.Due, schema.Start} {
		if old, ok := replaced[string(field)]; ok {
			date := field.Get(version)
			field.Set(version, c.dayOrTime(field, string(old)))
			add(api.EventCardUpdated, func(card *boardlogv1.Card) { field.Set(card, date) })
		}
	}
	if old, ok := replaced["name"]; ok {
		version.Title = c.name(string(old))
		add(api.EventCardUpdated, func(card *boardlogv1.Card) { card.Title = title })
	}
}

// rewindAssignee undoes an action that assigned or unassigned a member. It skips an action that
// contradicts the card's later state, such as when the member has since left the board.
func (c *conversion) rewindAssignee(version *boardlogv1.Card, action *dated, add addChange) {
	trelloID := action.Data.IDMember
	if trelloID == "" || len(version.GetAssigneeIds()) >= limits.CardAssignees.Max {
		return
	}
	at := slices.Index(version.GetAssigneeIds(), cmp.Or(c.userIDs[trelloID], c.target.Mapped(trelloID)))
	switch added := action.Type == "addMemberToCard"; {
	case added && at >= 0:
		userID := c.user(trelloID)
		version.AssigneeIds = slices.Delete(version.GetAssigneeIds(), at, at+1)
		add(api.EventCardAssigneeAdded, func(card *boardlogv1.Card) { card.AssigneeIds = slices.Insert(card.GetAssigneeIds(), at, userID) })
	case !added && at < 0 && !slices.Contains(version.GetAssigneeIds(), c.user(trelloID)):
		at = len(version.GetAssigneeIds())
		version.AssigneeIds = append(version.AssigneeIds, c.user(trelloID))
		add(api.EventCardAssigneeRemoved, func(card *boardlogv1.Card) { card.AssigneeIds = card.GetAssigneeIds()[:at] })
	}
}

// describe returns the edit that sets a card's description. Empty text removes the description record.
func describe(text string) func(*boardlogv1.Record) {
	return func(record *boardlogv1.Record) {
		record.Value = nil
		if text != "" {
			record.Value = &boardlogv1.Record_Description{Description: &boardlogv1.Description{Text: text}}
		}
	}
}

func either(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}
