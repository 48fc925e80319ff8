package trello

import (
	"cmp"
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// The namespaces of the application data that an import makes. Applications read them, so they never change.
const (
	// detailsNamespace has the key "card" on a card, and "board" on the board.
	detailsNamespace = "trello"
	// listsNamespace is on the board, and its keys are list ids.
	listsNamespace = "trello.lists"
	// votesNamespace is on cards, and its keys are user ids.
	votesNamespace = "trello.votes"
	// powerUpsNamespace is on cards and on the board, and its keys are the ids of Power-Ups.
	powerUpsNamespace = "trello.powerups"
)

// details are the facts about a card, a list or a board that have no field in boardlog, by Trello's names for them.
type details map[string]*structpb.Value

func (d details) addText(name string, text scalar) {
	if text != "" {
		d[name] = structpb.NewStringValue(string(text))
	}
}

func (d details) addFlag(name string, flag scalar) {
	if flag == "true" {
		d[name] = structpb.NewBoolValue(true)
	}
}

func (d details) addJSON(name string, encoded json.RawMessage) {
	if value := jsonOrText(string(encoded)); value != nil {
		d[name] = value
	}
}

// jsonOrText returns the value of a JSON text, or nil if it is empty or null. Any other text is kept as a string, and
// so is JSON with a number that a value would round.
func jsonOrText(text string) *structpb.Value {
	if trimmed := strings.TrimSpace(text); trimmed == "" || trimmed == "null" {
		return nil
	}
	if value, err := appdata.Parse([]byte(text)); err == nil {
		return value
	}
	return structpb.NewStringValue(text)
}

// planData plans a record of application data. If it cannot be stored, planData notes that and returns false.
func (c *conversion) planData(when moment, key string, value *structpb.Value, authorID, owner string) bool {
	if value == nil || appdata.Check(value) != nil {
		c.notes.Add(noteBadData, 1, owner)
		return false
	}
	if c.taken[key] {
		c.notes.Add(noteDuplicate, 1, owner)
		return false
	}
	c.taken[key] = true
	c.plan.create(when, api.EventDataCreated, board.DataRecord(key, value, authorID))
	return true
}

func (c *conversion) planDetails(when moment, key string, found details, owner string) bool {
	return len(found) > 0 && c.planData(when, key, structpb.NewStructValue(&structpb.Struct{Fields: found}), "", owner)
}

func (c *conversion) planBoardData(created moment) {
	found, when := details{}, moment{at: created.at}
	found.addFlag("isTemplate", c.file.Prefs["isTemplate"])
	if c.planDetails(when, api.DataKey("", detailsNamespace, "board"), found, c.file.Name) {
		c.notes.Add(noteDetails, 1, "that the board is a template")
	}
	c.planPowerUps(when, "", c.file.PluginData, c.file.Name)
}

func (c *conversion) planListData(created moment, listID string, source *list) {
	found := details{}
	found.addText("color", source.Color)
	found.addText("type", source.Type)
	if c.planDetails(moment{at: created.at}, api.DataKey("", listsNamespace, listID), found, source.Name) {
		c.notes.Add(noteDetails, 1, either(source.Color != "", "list colours", "list types"))
	}
}

func (c *conversion) planCardData(on placed) {
	source, found, when := on.source, details{}, moment{at: on.since}
	found.addText("cardRole", source.CardRole)
	found.addFlag("isTemplate", source.IsTemplate)
	found.addText("mirrorSourceId", source.MirrorSourceID)
	roles := len(found)
	found.addText("address", scalar(source.Address))
	found.addText("locationName", scalar(source.LocationName))
	found.addJSON("coordinates", source.Coordinates)
	found.addJSON("recurrenceRule", source.RecurrenceRule)
	if c.planDetails(when, api.DataKey(on.id, detailsNamespace, "card"), found, source.Name) {
		if roles > 0 {
			role := cmp.Or(string(source.CardRole), either(source.IsTemplate == "true", "template", "mirror"))
			c.notes.Add(noteRoles, 1, role+": "+source.Name)
		}
		if len(found) > roles {
			c.notes.Add(noteDetails, 1, either(found["recurrenceRule"] != nil, "how cards repeat", "locations"))
		}
	}
	c.planPowerUps(when, on.id, source.PluginData, source.Name)
	c.planVotes(on)
}

func (c *conversion) planPowerUps(when moment, cardID string, entries []pluginData, owner string) {
	for _, entry := range entries {
		if entry.Access == "private" {
			c.notes.Add(notePrivatePowerUps, 1, owner)
			continue
		}
		// Trello stores the value as a string, which usually holds JSON.
		var text string
		if json.Unmarshal(entry.Value, &text) != nil {
			text = string(entry.Value)
		}
		if c.planData(when, api.DataKey(cardID, powerUpsNamespace, c.idFor(entry.IDPlugin)), jsonOrText(text), "", owner) {
			c.notes.Add(notePowerUps, 1, "")
		}
	}
}

// planVotes plans a record for each voter. The file does not say when they voted, so the events have no actor.
func (c *conversion) planVotes(on placed) {
	source := on.source
	for _, userID := range c.distinctUsers(source.IDMembersVoted) {
		c.declareVotes()
		if c.planData(moment{at: on.since}, api.DataKey(on.id, votesNamespace, userID), structpb.NewBoolValue(true), userID, source.Name) {
			c.notes.Add(noteVotes, 1, "")
		}
	}
	c.notes.Add(noteHiddenVotes, source.Badges.Votes.count()-len(source.IDMembersVoted), source.Name)
}

// declareVotes lets voting go on after the import: each commenter has one vote for a card, which others cannot change.
func (c *conversion) declareVotes() {
	key := api.NamespaceKey(votesNamespace)
	if c.taken[key] {
		return
	}
	c.taken[key] = true
	c.plan.create(moment{}, api.EventNamespaceCreated, &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Namespace{
		Namespace: &boardlogv1.Namespace{Role: boardlogv1.Role_ROLE_COMMENTER, AuthorOnly: true, OnePerUser: true},
	}})
}
