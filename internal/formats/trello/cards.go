package trello

import (
	"cmp"
	"regexp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// placed is a card from the file, with its boardlog id and the time at which it arrived on the board.
type placed struct {
	source *card
	id     string
	since  time.Time
}

// planCards plans the events of all cards. It ranks the cards of all lists together, so a card can
// keep one rank as it moves between lists, and never has the same rank as another card.
func (c *conversion) planCards() {
	checklists := c.checklistsByCard()
	for i, rank := range ranked(c.file.Cards, func(card *card) number { return card.Pos }) {
		source := &c.file.Cards[i]
		key, ok := c.claim(api.CardKey(""), source.ID, source.Name)
		if !ok {
			continue
		}
		on := c.planCard(source, key, rank)
		c.planComments(on)
		c.planAttachments(on)
		c.planFieldValues(on)
		c.planChecklists(on, checklists[source.ID])
		c.planCardData(on)
		c.noteUnsupported(source)
	}
}

func (c *conversion) planCard(source *card, key, rank string) placed {
	actions := c.actions.byCard[source.ID]
	arrival := firstOf(actions, "createCard", "copyCard", "convertToCardFromCheckItem", "emailCard", "moveCardToBoard")
	missing := c.missingEndings("updateCard", actions, source.DateLastActivity, source.Name, source.endings()...)
	arrived := c.made(arrival, source.ID)
	if arrived.at.IsZero() {
		arrived.at = c.guessArrival(source, missing)
	}
	// A card that came from another board, or is a copy, can have actions from before it arrived.
	for _, action := range actions {
		if !action.at.IsZero() && (arrived.at.IsZero() || action.at.Before(arrived.at)) {
			arrived.at = action.at
		}
	}
	if arrived.at.IsZero() {
		arrived.at = cmp.Or(c.plan[0].at, c.target.Now)
	}
	created := arrived
	if arrival != nil && arrival.Type == "moveCardToBoard" {
		created = moment{at: cmp.Or(c.timeInID(source.ID), arrived.at)}
	}
	created.actorID = cmp.Or(created.actorID, c.user(source.IDMemberCreator))
	arrived.actorID = cmp.Or(arrived.actorID, created.actorID)

	first := &cardVersion{key: key, description: c.fit(source.Desc, limits.TextCharacters), Card: &boardlogv1.Card{
		Title: c.name(source.Name), Rank: rank, Archived: source.Closed, Done: source.DueComplete,
		LabelIds: c.labelsOf(source, arrived.at), AssigneeIds: c.distinctUsers(source.IDMembers),
		CreatedAt: timestamppb.New(created.at), CreatorId: created.actorID, ShortLink: source.shortLink(),
	}}
	schema.Start.Set(first.Card, c.dayOrTime(schema.Start, source.Start))
	schema.Due.Set(first.Card, c.dayOrTime(schema.Due, source.Due))
	creation := c.plan.create(arrived, api.EventCardCreated, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Card{Card: first.Card}})
	first.ListId = c.planMoves(source, key, arrived.at)
	c.planChanges(c.rewindCard(first, inOrder(actions, missing)), arrived)
	if first.description != "" {
		creation.also = &boardlogv1.Record{Key: api.DescriptionKey(api.IDOf(key))}
		describe(first.description)(creation.also)
	}
	return placed{source, api.IDOf(key), arrived.at}
}

// guessArrival returns a time for a card whose actions and id do not say when it was made, or the zero time. A card
// that was later completed or archived must have been open before that.
func (c *conversion) guessArrival(source *card, endings []*dated) time.Time {
	if len(endings) == 0 {
		return c.when(source.DateLastActivity, "")
	}
	at := inOrder(endings)[0].at
	if boardCreated := c.plan[0].at; !boardCreated.IsZero() && boardCreated.Before(at) {
		return boardCreated
	}
	return at
}

var cardAddress = regexp.MustCompile(`^https?://trello\.com/c/([A-Za-z0-9]{1,64})(/|$)`)

// shortLink returns the last part of the card's short address, or "". Early exports have only the whole address.
func (s *card) shortLink() string {
	if idPattern.MatchString(string(s.ShortLink)) {
		return string(s.ShortLink)
	}
	if parts := cardAddress.FindStringSubmatch(string(cmp.Or(s.ShortURL, s.URL))); parts != nil {
		return parts[1]
	}
	return ""
}

// planMoves plans a card's moves between lists, and returns the card's first list. If the file
// lacks a move, so that the card would be in the wrong list, planMoves adds a move with no author.
func (c *conversion) planMoves(source *card, key string, since time.Time) (firstListID string) {
	var start, current *shared
	moveTo := func(next *shared, when moment, bridged bool) {
		if current == nil {
			start = next
		} else if next != current {
			listID := next.neededAt(when.at)
			c.plan.add(when, api.EventCardMoved, key, func(record *boardlogv1.Record) { record.GetCard().ListId = listID })
			if bridged {
				c.notes.Add(noteBridgedMove, 1, source.Name)
			}
		}
		current = next
	}
	latest := since
	for _, action := range c.actions.byCard[source.ID] {
		if !action.isMove() {
			continue
		}
		latest = moment{at: action.at}.notBefore(since).at
		if before := c.lists[action.Data.ListBefore.ID]; before != nil {
			moveTo(before, moment{at: latest}, true)
		}
		after := c.lists[action.Data.ListAfter.ID]
		if after != nil && current != nil && after != current {
			moveTo(after, c.use(action).notBefore(since), false)
		} else if after != nil {
			moveTo(after, moment{}, false)
		}
	}
	if last := c.listOf(source); last != current {
		moveTo(last, moment{at: c.when(source.DateLastActivity, "")}.notBefore(latest), true)
	}
	return start.neededAt(since)
}

func (c *conversion) labelsOf(source *card, since time.Time) (labelIDs []string) {
	wanted := make([]label, 0, len(source.IDLabels)+len(source.Labels))
	for _, trelloID := range source.IDLabels {
		wanted = append(wanted, label{ID: trelloID})
	}
	seen := map[*shared]bool{}
	for _, reference := range append(wanted, source.Labels...) {
		if found := c.findLabel(reference); found == nil {
			c.notes.Add(noteNoLabel, 1, source.Name)
		} else if !seen[found] {
			seen[found], labelIDs = true, append(labelIDs, found.neededAt(since))
		}
	}
	return labelIDs
}

func (c *conversion) distinctUsers(trelloIDs []string) (userIDs []string) {
	seen := map[string]bool{"": true}
	for _, trelloID := range trelloIDs {
		// Two Trello accounts may be one user here.
		if userID := c.user(trelloID); !seen[userID] {
			seen[userID], userIDs = true, append(userIDs, userID)
		}
	}
	return userIDs
}

func (c *conversion) noteUnsupported(source *card) {
	c.notes.Add(noteUnsupported, len(source.Stickers), "stickers")
	if cmp.Or(source.IDAttachmentCover, source.Cover.Color, source.Cover.IDUploadedBackground) != "" {
		c.notes.Add(noteUnsupported, 1, "covers")
	}
}
