package terminal

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// unknownSentence describes an event whose type this build does not know, because a newer server wrote it.
const unknownSentence = "did {type} to {it}{fields}"

var sentencePart = regexp.MustCompile(`\{[a-z ]+\}`)

// telling holds what is needed to describe one event in a sentence.
type telling struct {
	Names
	event  *boardlogv1.Event
	change *boardlogv1.Change
}

func (t telling) sentence() string {
	return sentencePart.ReplaceAllStringFunc(cmp.Or(schema.Sentence(t.event.GetType()), unknownSentence), t.part)
}

// part returns the text for one placeholder in a sentence. The sentences are defined by the `emits` options in
// the .proto files.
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
		if data := after.GetData(); data != nil {
			return dataValue(data)
		}
		return t.fieldValue(after)
	case "{role}":
		return Word(after.GetMember().GetRole())
	case "{workspace}":
		return Clean(after.GetBoard().GetWorkspaceId())
	case "{key}":
		return Clean(strings.TrimPrefix(t.change.GetKey(), api.RedactionKey("")))
	case "{records}":
		return Count(len(t.event.GetChanges()), "record")
	case "{failure}":
		return Clean(after.GetRuleFailure().GetMessage())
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

// differing returns the names of the ids that are in before or in after, but not in both.
func differing(before, after []string, name func(id string) string) string {
	var names []string
	for _, id := range slices.Concat(before, after) {
		if slices.Contains(before, id) != slices.Contains(after, id) {
			names = append(names, name(id))
		}
	}
	return strings.Join(names, ", ")
}
