package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// MinWidth is the narrowest terminal that a board can be drawn in.
const MinWidth = 24

const (
	maxColumnWidth = 44
	columnGap      = 2
	maxTitleLines  = 4
	maxBadgeLines  = 4
)

// Layout says how to draw a board.
type Layout struct {
	// Departed are the assignees to mark as having left the board.
	Departed []string
	// Width is the terminal's width, in cells. A value below MinWidth is treated as MinWidth.
	Width int
	// Archived adds archived lists and cards.
	Archived bool
	// IDs adds the ids of lists and cards.
	IDs bool
}

// Columns draws a board's lists side by side. Lists that don't fit continue below. Records are looked up in
// state, and names.Record is ignored.
func Columns(state *board.State, names Names, layout Layout) string {
	names.Record = state.Get
	var lists []*boardlogv1.Record
	for list := range state.Lists() {
		if layout.Archived || !list.GetList().GetArchived() {
			lists = append(lists, list)
		}
	}
	if len(lists) == 0 {
		return "It has no lists.\n"
	}
	room := max(layout.Width, MinWidth) + columnGap
	across := min(len(lists), room/(MinWidth+columnGap))
	drawing := drawing{Names: names, Layout: layout, state: state, width: min(maxColumnWidth, room/across-columnGap)}
	var bands []string
	for band := range slices.Chunk(lists, across) {
		bands = append(bands, drawing.band(band))
	}
	return strings.Join(bands, "\n")
}

type drawing struct {
	Names
	Layout
	state *board.State
	width int
}

func (d drawing) band(lists []*boardlogv1.Record) string {
	var columns [][]string
	height := 0
	for _, list := range lists {
		column := d.column(list)
		columns, height = append(columns, column), max(height, len(column))
	}
	var band strings.Builder
	for row := range height {
		var line string
		for _, column := range columns {
			var cell string
			if row < len(column) {
				cell = column[row]
			}
			line += pad(cell, d.width+columnGap)
		}
		band.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return band.String()
}

func (d drawing) column(record *boardlogv1.Record) []string {
	list, listID := record.GetList(), api.IDOf(record.GetKey())
	count := fmt.Sprint(d.state.OpenCards(listID))
	if list.GetWipLimit() > 0 {
		count += fmt.Sprintf("/%d", list.GetWipLimit())
	}
	if list.GetArchived() {
		count = "archived"
	}
	count = " (" + count + ")"
	lines := []string{Fit(list.GetName(), d.width-len(count)) + count}
	if d.IDs {
		lines = append(lines, wrap(listID, d.width, maxTitleLines)...)
	}
	lines = append(lines, strings.Repeat("─", d.width))
	for card := range d.state.Cards(listID) {
		if d.Archived || !card.GetCard().GetArchived() {
			lines = append(lines, d.card(card)...)
		}
	}
	return lines
}

func (d drawing) card(record *boardlogv1.Record) []string {
	const indent = "  "
	width := d.width - len(indent)
	lines := wrap(record.GetCard().GetTitle(), width, maxTitleLines)
	if len(lines) == 0 {
		lines = []string{"(no title)"}
	}
	lines = append(lines, pack(d.badges(record), width, maxBadgeLines)...)
	if d.IDs {
		lines = append(lines, wrap(api.IDOf(record.GetKey()), width, maxTitleLines)...)
	}
	mark := "• "
	if record.GetCard().GetDone() {
		mark = "✓ "
	}
	for i := range lines {
		lines[i], mark = mark+lines[i], indent
	}
	return lines
}

func (d drawing) badges(record *boardlogv1.Record) []string {
	card := record.GetCard()
	var badges []string
	if card.GetArchived() {
		badges = append(badges, "(archived)")
	}
	for _, labelID := range card.GetLabelIds() {
		if d.state.Get(api.LabelKey(labelID)) != nil {
			badges = append(badges, "["+d.name(api.LabelKey(labelID))+"]")
		}
	}
	for _, userID := range card.GetAssigneeIds() {
		badges = append(badges, "@"+d.Person(userID))
		if slices.Contains(d.Departed, userID) {
			badges = append(badges, "(has left)")
		}
	}
	if card.GetDue() != nil {
		badges = append(badges, "due "+cmp.Or(api.DueDay(card), card.GetDue().AsTime().In(d.Zone).Format(minuteLayout)))
	}
	var items, checked, comments int
	for under := range d.state.Under(record.GetKey()) {
		switch {
		case under.GetComment() != nil:
			comments++
		case under.GetItem().GetDone():
			items, checked = items+1, checked+1
		case under.GetItem() != nil:
			items++
		}
	}
	if items > 0 {
		badges = append(badges, fmt.Sprintf("%d/%d", checked, items))
	}
	if comments > 0 {
		badges = append(badges, Count(comments, "comment"))
	}
	return badges
}

// pack puts as many whole badges on each line as fit.
func pack(badges []string, width, maxLines int) []string {
	var lines []string
	for _, badge := range badges {
		if last := len(lines) - 1; last >= 0 {
			joined := lines[last] + " " + badge
			if _, rest := cut(joined, width); rest == "" || len(lines) == maxLines {
				lines[last] = Fit(joined, width)
				continue
			}
		}
		lines = append(lines, Fit(badge, width))
	}
	return lines
}
