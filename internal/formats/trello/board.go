package trello

import (
	"cmp"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

const recoveredListName = "Recovered cards"

func (c *conversion) planBoard() {
	created := c.made(firstOf(c.actions.all, "createBoard", "copyBoard"), c.file.ID)
	if created.actorID == "" {
		created.actorID = c.user(c.file.IDMemberCreator)
	}
	c.plan.create(created, api.EventBoardCreated, &boardlogv1.Record{Key: api.BoardKey, Value: &boardlogv1.Record_Board{
		Board: &boardlogv1.Board{
			Name: c.name(c.file.Name), Description: c.fit(c.file.Desc, limits.TextCharacters),
			TimeZone: cmp.Or(c.target.TimeZone, "UTC"), WorkspaceId: c.target.WorkspaceID,
			Visibility: cmp.Or(c.target.Visibility, boardlogv1.Visibility_VISIBILITY_PRIVATE),
		},
	}})
	if c.file.Closed {
		c.plan.add(c.boardClosed(), api.EventBoardArchived, api.BoardKey, func(record *boardlogv1.Record) {
			record.GetBoard().Archived = true
		})
	}
	c.planBoardData(created)
}

func (c *conversion) planLists() {
	for i, rank := range ranked(c.file.Lists, func(l *list) number { return l.Pos }) {
		source := &c.file.Lists[i]
		key, ok := c.claim(api.ListKey(""), source.ID, source.Name)
		if !ok {
			continue
		}
		actions := c.actions.byList[source.ID]
		created := c.made(firstOf(actions, "createList", "moveListToBoard"), source.ID)
		first := &boardlogv1.List{
			Name: c.name(source.Name), Rank: rank, Archived: source.Closed, WipLimit: uint32(source.SoftLimit.count()),
		}
		record := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_List{List: first}}
		c.lists[source.ID] = &shared{api.IDOf(key), c.plan.create(created, api.EventListCreated, record)}
		missing := c.missingEndings("updateList", actions, "", source.Name, ending{"closed", source.Closed, source.DateClosed})
		c.planChanges(c.rewindList(key, first, inOrder(actions, missing)), created)
		c.planListData(created, api.IDOf(key), source)
	}
}

// listOf returns a card's final list. If that list is not in the file, it returns the "Recovered
// cards" list, which it creates on first use.
func (c *conversion) listOf(source *card) *shared {
	if found := c.lists[source.IDList]; found != nil {
		return found
	}
	c.notes.Add(noteNoList, 1, source.Name)
	if c.recovered == nil {
		key, _ := c.claim(api.ListKey(""), "", "")
		last := ""
		if ranks := board.Ranks(len(c.file.Lists)); len(ranks) > 0 {
			last = ranks[len(ranks)-1]
		}
		c.recovered = &shared{api.IDOf(key), c.plan.create(moment{at: c.target.Now}, api.EventListCreated, &boardlogv1.Record{
			Key: key, Value: &boardlogv1.Record_List{List: &boardlogv1.List{Name: recoveredListName, Rank: board.RankBetween(last, "")}},
		})}
	}
	return c.recovered
}

func (c *conversion) planLabels() {
	for _, source := range c.file.Labels {
		c.addLabel(source)
	}
	for i := range c.file.Cards {
		for _, source := range c.file.Cards[i].Labels {
			if c.findLabel(source) == nil {
				c.addLabel(source)
			}
		}
	}
	if c.file.Labels != nil {
		return
	}
	// An old export has only a map from colour to label name. Add its named labels, even those that no card uses.
	for _, color := range slices.Sorted(maps.Keys(c.file.LabelNames)) {
		if source := (label{Name: c.file.LabelNames[color], Color: color}); source.Name != "" && c.findLabel(source) == nil {
			c.addLabel(source)
		}
	}
}

func (c *conversion) findLabel(source label) *shared {
	if source.ID != "" {
		return c.labels[source.ID]
	}
	return c.labelsByLook[source]
}

func (c *conversion) addLabel(source label) {
	key, ok := c.claim(api.LabelKey(""), source.ID, source.Name)
	if !ok {
		return
	}
	added := &shared{api.IDOf(key), c.plan.create(c.made(nil, source.ID), api.EventLabelCreated, &boardlogv1.Record{
		Key: key, Value: &boardlogv1.Record_Label{Label: &boardlogv1.Label{
			Name: c.fit(source.Name, limits.NameCharacters), Color: c.color(source.Color),
		}},
	})}
	look := label{Name: source.Name, Color: source.Color}
	c.labels[source.ID], c.labelsByLook[look] = added, cmp.Or(c.labelsByLook[look], added)
}

func (c *conversion) color(color string) string { return c.fit(color, limits.NameCharacters) }
