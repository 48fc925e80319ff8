package trello

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// dated is an action with its time.
type dated struct {
	*action
	at time.Time
	// used is true once the action has become an event, or has been reported in an import note.
	used bool
}

// actionIndex holds the file's actions, oldest first.
type actionIndex struct {
	all []*dated
	// byCard holds each card's actions. byList holds each list's actions that involve no card.
	byCard, byList map[string][]*dated
	// latest holds the last action of each type for each checklist, item, field and attachment.
	latest map[topic]*dated
}

type topic struct{ actionType, cardID, id string }

func (c *conversion) indexActions() {
	index := actionIndex{byCard: map[string][]*dated{}, byList: map[string][]*dated{}, latest: map[topic]*dated{}}
	for i := range slices.Backward(c.file.Actions) {
		action := &c.file.Actions[i]
		index.all = append(index.all, &dated{action: action, at: c.when(action.Date, action.ID)})
	}
	slices.SortStableFunc(index.all, func(a, b *dated) int { return a.at.Compare(b.at) })
	for _, action := range index.all {
		data := &action.Data
		if data.Card.ID != "" {
			index.byCard[data.Card.ID] = append(index.byCard[data.Card.ID], action)
		} else if data.List.ID != "" {
			index.byList[data.List.ID] = append(index.byList[data.List.ID], action)
		}
		subjectID := cmp.Or(data.CheckItem.ID, data.Checklist.ID, data.CustomField.ID, data.Attachment.ID)
		index.latest[topic{action.Type, data.Card.ID, subjectID}] = action
	}
	c.actions = index
}

// use marks an action as converted to an event, and returns its time and author.
func (c *conversion) use(action *dated) moment {
	action.used = true
	authorID := action.IDMemberCreator
	if authorID == "" && action.MemberCreator != nil {
		authorID = action.MemberCreator.ID
	}
	return moment{action.at, c.user(authorID)}
}

// made returns the time and author of the action that created something. If action is nil, it
// returns the time that is encoded in trelloID, with no author.
func (c *conversion) made(action *dated, trelloID string) moment {
	if action == nil {
		return moment{at: c.timeInID(trelloID)}
	}
	return c.use(action)
}

func firstOf(actions []*dated, types ...string) *dated {
	if i := slices.IndexFunc(actions, func(action *dated) bool { return slices.Contains(types, action.Type) }); i >= 0 {
		return actions[i]
	}
	return nil
}

func (a *dated) isComment() bool { return a.Type == "commentCard" || a.Type == "copyCommentCard" }

func (a *dated) isMove() bool { return a.Type == "updateCard" && a.Data.ListAfter.ID != "" }

func (c *conversion) noteUnusedActions() {
	for _, action := range c.actions.all {
		switch {
		case action.used:
		case action.isComment():
			c.notes.Add(noteOrphanComment, 1, action.Data.Card.Name)
		case action.isMove():
			c.notes.Add(noteLostMove, 1, action.Data.Card.Name)
		default:
			replaced := slices.Sorted(maps.Keys(action.Data.Old))
			c.notes.Add(noteOtherActions, 1, strings.TrimSpace(action.Type+" "+strings.Join(replaced, " ")))
		}
	}
}
