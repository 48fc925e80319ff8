package terminal

import (
	"cmp"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const diffIndent = "    "

// Diff returns a line for each record that was added (+), removed (-) or changed (~), and under it
// the fields or the lines of text that differ.
func Diff(changes []*boardlogv1.Change, names Names) string {
	changed := make(map[string]*boardlogv1.Record, len(changes))
	for _, change := range changes {
		changed[change.GetKey()] = recordOf(change)
	}
	unchanged := names.Record
	names.Record = func(key string) *boardlogv1.Record {
		if record, ok := changed[key]; ok {
			return record
		}
		return unchanged(key)
	}
	var text strings.Builder
	for _, change := range changes {
		text.WriteString(names.headline(change) + "\n")
		for _, line := range names.details(change) {
			text.WriteString(strings.TrimRight(diffIndent+line, " ") + "\n")
		}
	}
	return text.String()
}

func (n Names) headline(change *boardlogv1.Change) string {
	mark := "+ "
	if change.GetAfter() == nil {
		mark = "- "
	} else if change.GetBefore() != nil {
		return "~ " + n.subject(change)
	}
	line := mark + n.subject(change)
	switch record := recordOf(change); value := record.GetValue().(type) {
	case *boardlogv1.Record_Card:
		line += " in " + n.name(api.ListKey(value.Card.GetListId()))
	case *boardlogv1.Record_Member:
		line += " as " + Word(value.Member.GetRole())
	case *boardlogv1.Record_Data:
		line += ": " + dataValue(value.Data)
	case *boardlogv1.Record_Namespace:
		line += ": " + Clean(declaration(value.Namespace))
	case *boardlogv1.Record_MovedCard:
		line += ", gone to board " + Clean(value.MovedCard.GetBoardId())
	}
	return line
}

func (n Names) details(change *boardlogv1.Change) []string {
	before, after := change.GetBefore(), change.GetAfter()
	if recordOf(change).GetDescription() != nil || before.GetComment() != nil && after.GetComment() != nil {
		return lineDiff(cmp.Or(before.GetDescription().GetText(), before.GetComment().GetText()),
			cmp.Or(after.GetDescription().GetText(), after.GetComment().GetText()))
	}
	var lines []string
	for _, field := range n.fieldChanges(change) {
		lines = append(lines, field.String())
	}
	return lines
}

// lineDiff returns the lines that were removed or added between two texts. Long lines are not shortened.
func lineDiff(before, after string) []string {
	endLine := func(text string) string {
		if text == "" || strings.HasSuffix(text, "\n") {
			return text
		}
		return text + "\n"
	}
	differ := diffmatchpatch.New()
	a, b, table := differ.DiffLinesToRunes(endLine(before), endLine(after))
	marks := map[diffmatchpatch.Operation]string{diffmatchpatch.DiffDelete: "- ", diffmatchpatch.DiffInsert: "+ "}
	var lines []string
	for _, part := range differ.DiffCharsToLines(differ.DiffMainRunes(a, b, false), table) {
		if mark, differs := marks[part.Type]; differs {
			for line := range strings.Lines(part.Text) {
				lines = append(lines, mark+Clean(strings.TrimSuffix(line, "\n")))
			}
		}
	}
	return lines
}
