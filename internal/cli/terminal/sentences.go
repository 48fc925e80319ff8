package terminal

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// sentences says each type of event. telling.part fills in what stands in braces.
var sentences = map[string]string{
	api.EventBoardCreated:     "created {it}",
	api.EventBoardUpdated:     "changed {it}{fields}",
	api.EventBoardArchived:    "archived {it}",
	api.EventBoardRestored:    "restored {it}",
	api.EventBoardTransferred: "moved {it} to workspace {workspace}",
	api.EventBoardImported:    "imported the board",
	api.EventBoardCopied:      "copied the board",
	api.EventBoardPurged:      "purged the board",

	api.EventWorkspaceCreated: "created {it}",
	api.EventWorkspaceRenamed: "renamed the workspace {old name} to {name}",

	api.EventMemberAdded:       "added {it} as {role}",
	api.EventMemberRoleChanged: "made {it} {role}",
	api.EventMemberRemoved:     "removed {it}",

	api.EventListCreated:  "added {it}",
	api.EventListRenamed:  "renamed list {old name} to {name}",
	api.EventListUpdated:  "changed {it}{fields}",
	api.EventListMoved:    "moved {it}",
	api.EventListArchived: "archived {it}",
	api.EventListRestored: "restored {it}",
	api.EventListDeleted:  "deleted {it}",

	api.EventLabelCreated: "added {it}",
	api.EventLabelUpdated: "changed {it}{fields}",
	api.EventLabelDeleted: "deleted {it}",

	api.EventFieldCreated: "added {it}",
	api.EventFieldUpdated: "changed {it}{fields}",
	api.EventFieldMoved:   "moved {it}",
	api.EventFieldDeleted: "deleted {it}",

	api.EventCardCreated:           "added {card} to {list}",
	api.EventCardCopied:            "added {card} to {list} as a copy",
	api.EventCardUpdated:           "changed {card}{fields}",
	api.EventCardMoved:             "moved {card} {way}",
	api.EventCardCompleted:         "completed {card}",
	api.EventCardReopened:          "reopened {card}",
	api.EventCardArchived:          "archived {card}",
	api.EventCardRestored:          "restored {card}",
	api.EventCardDeleted:           "deleted {card} from {list}",
	api.EventCardMovedOut:          "moved {card} from {list} to {other board}",
	api.EventCardMovedIn:           "moved {card} from {other board} to {list}",
	api.EventCardLabelAdded:        "put label {labels} on {card}",
	api.EventCardLabelRemoved:      "took label {labels} off {card}",
	api.EventCardAssigneeAdded:     "assigned {card} to {assignees}",
	api.EventCardAssigneeRemoved:   "took {assignees} off {card}",
	api.EventCardDescriptionEdited: "edited the description of {card}",
	api.EventCardFieldSet:          "set {it} to {value}",

	api.EventCommentAdded:   "commented on {card}: {name}",
	api.EventCommentEdited:  "edited a comment on {card}: {name}",
	api.EventCommentDeleted: "deleted a comment on {card}",

	api.EventAttachmentAdded:   "added {it}",
	api.EventAttachmentUpdated: "changed {it}{fields}",
	api.EventAttachmentDeleted: "deleted {it}",

	api.EventChecklistAdded:   "added {it}",
	api.EventChecklistRenamed: "renamed checklist {old name} to {name} on {card}",
	api.EventChecklistMoved:   "moved {it}",
	api.EventChecklistDeleted: "deleted {it}",

	api.EventItemAdded:     "added {it}",
	api.EventItemUpdated:   "changed {it}{fields}",
	api.EventItemChecked:   "checked {it}",
	api.EventItemUnchecked: "unchecked {it}",
	api.EventItemMoved:     "moved {it}",
	api.EventItemDeleted:   "deleted {it}",

	api.EventRanksRespread:  "made room among {records}, keeping their order",
	api.EventRecordRedacted: "redacted {key}",
}

// unknownSentence is for the types that a newer server writes.
const unknownSentence = "did {type} to {it}{fields}"

var sentencePart = regexp.MustCompile(`\{[a-z ]+\}`)

// EventTypes returns the types of event that this build has words for.
func EventTypes() []string { return slices.Sorted(maps.Keys(sentences)) }

// KnownType reports whether name is one of EventTypes, or the first part of one.
func KnownType(name string) bool {
	return slices.ContainsFunc(EventTypes(), func(known string) bool { return known == name || strings.HasPrefix(known, name+".") })
}

// telling is one event being put into words.
type telling struct {
	Names
	event  *boardlogv1.Event
	change *boardlogv1.Change
}

func (t telling) sentence() string {
	return sentencePart.ReplaceAllStringFunc(cmp.Or(sentences[t.event.GetType()], unknownSentence), t.part)
}

func (t telling) part(name string) string {
	before, after, card := t.change.GetBefore(), t.change.GetAfter(), t.event.GetCard()
	switch name {
	case "{it}":
		return cmp.Or(t.subject(t.change), "the board")
	case "{name}":
		return Quote(nameOf(after))
	case "{old name}":
		return Quote(nameOf(before))
	case "{card}":
		return Quote(cmp.Or(card.GetTitle(), card.GetId()))
	case "{list}":
		return Fit(cmp.Or(card.GetListName(), card.GetListId()), quoteWidth)
	case "{way}":
		if card.GetFromListId() == "" {
			return "within " + t.part("{list}")
		}
		return "from " + Fit(cmp.Or(card.GetFromListName(), card.GetFromListId()), quoteWidth) + " to " + t.part("{list}")
	case "{other board}":
		if other := t.event.GetOtherHalf(); other != nil {
			return "board " + Clean(other.GetBoardId())
		}
		return "another board"
	case "{labels}":
		return differing(before.GetCard().GetLabelIds(), after.GetCard().GetLabelIds(),
			func(id string) string { return `"` + t.name(api.LabelKey(id)) + `"` })
	case "{assignees}":
		return differing(before.GetCard().GetAssigneeIds(), after.GetCard().GetAssigneeIds(), t.Person)
	case "{fields}":
		return t.fields()
	case "{value}":
		return t.fieldValue(after)
	case "{role}":
		return Word(after.GetMember().GetRole())
	case "{workspace}":
		return Clean(after.GetBoard().GetWorkspaceId())
	case "{key}":
		return Clean(strings.TrimPrefix(t.change.GetKey(), api.RedactionKey("")))
	case "{records}":
		return Count(len(t.event.GetChanges()), "record")
	case "{type}":
		return Quote(t.event.GetType())
	}
	return name
}

func (t telling) fields() string {
	var parts []string
	for _, change := range t.fieldChanges(t.change) {
		parts = append(parts, change.String())
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, "; ") + ")"
}

// differing names the ids that only one of two sets has.
func differing(before, after []string, name func(id string) string) string {
	var names []string
	for _, id := range slices.Concat(before, after) {
		if slices.Contains(before, id) != slices.Contains(after, id) {
			names = append(names, name(id))
		}
	}
	return strings.Join(names, ", ")
}
