package archive

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// byteOrderMark makes Excel read the file as UTF-8.
const byteOrderMark = "\uFEFF"

// WriteCSV writes a row for each of a board's cards, archived ones too, in the board's order.
// Times are in the board's zone.
func WriteCSV(w io.Writer, state *board.State, names Names) error {
	zone, err := time.LoadLocation(state.Board().GetTimeZone())
	if err != nil {
		return err
	}
	named, err := names.of(peopleOnCards(state))
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	cards := sheet{state: state, zone: zone, names: named, fields: slices.Collect(state.Fields())}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	if err := out.Write(cards.header()); err != nil {
		return err
	}
	for list := range state.Lists() {
		for card := range state.Cards(api.IDOf(list.GetKey())) {
			if err := out.Write(cards.row(list.GetList(), api.IDOf(card.GetKey()), card.GetCard())); err != nil {
				return err
			}
		}
	}
	out.Flush()
	return out.Error()
}

// WriteSheet writes rows of text in the same form as WriteCSV, so that a spreadsheet shows each cell as text.
func WriteSheet(w io.Writer, rows [][]string) error {
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, text := range row {
			cells[i] = textCell(text)
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func peopleOnCards(state *board.State) map[string]bool {
	people := map[string]bool{}
	for record := range state.WithPrefix(api.CardKey("")) {
		people[record.GetCard().GetCreatorId()] = true
		for _, userID := range record.GetCard().GetAssigneeIds() {
			people[userID] = true
		}
	}
	delete(people, "")
	return people
}

type sheet struct {
	state  *board.State
	zone   *time.Location
	names  map[string]string
	fields []*boardlogv1.Record
}

func (s sheet) header() []string {
	header := []string{
		"Card ID", "Title", "List", "Description", "Labels", "Assignees", "Start", "Due", "Done", "Archived",
		"List archived", "Items done", "Items", "Comments", "Attachments", "Created", "Created by",
	}
	for _, field := range s.fields {
		header = append(header, "Field: "+field.GetField().GetName())
	}
	return header
}

func (s sheet) row(list *boardlogv1.List, cardID string, card *boardlogv1.Card) []string {
	var labels, assignees, links []string
	for _, labelID := range card.GetLabelIds() {
		if label := s.state.Get(api.LabelKey(labelID)).GetLabel(); label != nil {
			labels = append(labels, cmp.Or(label.GetName(), label.GetColor(), labelID))
		}
	}
	for _, userID := range card.GetAssigneeIds() {
		assignees = append(assignees, s.person(userID))
	}
	var items, itemsDone, comments int
	for record := range s.state.Under(api.CardKey(cardID)) {
		switch {
		case record.GetItem().GetDone():
			items, itemsDone = items+1, itemsDone+1
		case record.GetItem() != nil:
			items++
		case record.GetComment() != nil:
			comments++
		case record.GetAttachment() != nil:
			links = append(links, cmp.Or(record.GetAttachment().GetUrl(), record.GetAttachment().GetName()))
		}
	}
	row := []string{
		textCell(cardID), textCell(card.GetTitle()), textCell(list.GetName()),
		textCell(s.state.Get(api.DescriptionKey(cardID)).GetDescription().GetText()),
		textCell(strings.Join(labels, ", ")), textCell(strings.Join(assignees, ", ")),
		cmp.Or(api.StartDay(card), s.timeCell(card.GetStart())), cmp.Or(api.DueDay(card), s.timeCell(card.GetDue())),
		strconv.FormatBool(card.GetDone()), strconv.FormatBool(card.GetArchived()), strconv.FormatBool(list.GetArchived()),
		strconv.Itoa(itemsDone), strconv.Itoa(items), strconv.Itoa(comments), textCell(strings.Join(links, "\n")),
		s.timeCell(card.GetCreatedAt()), textCell(s.person(card.GetCreatorId())),
	}
	for _, field := range s.fields {
		value := s.state.Get(api.FieldValueKey(cardID, api.IDOf(field.GetKey()))).GetFieldValue()
		row = append(row, s.fieldCell(field.GetField(), value))
	}
	return row
}

func (s sheet) person(userID string) string { return cmp.Or(s.names[userID], userID) }

// fieldCell formats a custom field value. A value left over from a deleted field or option is not shown.
func (s sheet) fieldCell(field *boardlogv1.Field, value *boardlogv1.FieldValue) string {
	switch field.GetType() {
	case boardlogv1.FieldType_FIELD_TYPE_TEXT:
		return textCell(value.GetText())
	case boardlogv1.FieldType_FIELD_TYPE_DATE:
		return s.timeCell(value.GetDate())
	case boardlogv1.FieldType_FIELD_TYPE_CHECKBOX:
		return strconv.FormatBool(value.GetChecked())
	case boardlogv1.FieldType_FIELD_TYPE_NUMBER:
		if number, ok := value.GetValue().(*boardlogv1.FieldValue_Number); ok {
			return strconv.FormatFloat(number.Number, 'f', -1, 64)
		}
	default:
		for _, option := range field.GetOptions() {
			if option.GetId() == value.GetOptionId() {
				return textCell(option.GetName())
			}
		}
	}
	return ""
}

func (s sheet) timeCell(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().In(s.zone).Format(time.RFC3339)
}

// textCell puts an apostrophe before text that a spreadsheet could treat as a formula. It looks past leading spaces
// and invisible characters, as spreadsheets do. Some spreadsheets also accept full-width signs in a formula.
func textCell(text string) string {
	shown := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	if strings.IndexAny(shown, "=+-@＝＋－＠") == 0 || strings.IndexAny(text, "\t\r\n") == 0 {
		return "'" + text
	}
	return text
}
