package board

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// A colour is stored as given, so it can hold any text. Redaction keeps a plain colour, which is a
// name from the page's palette or a hex code, and blanks any other.
//
// The first release kept every colour. Its redactions are completed as they are read, so its events
// and snapshots can have a colour that the state no longer has.
var plainColor = regexp.MustCompile(
	`^((blue|green|orange|purple|red|sky|yellow|pink|lime|black)(_light|_dark)?|#([[:xdigit:]]{3}){1,2})?$`)

// textColors returns the colours of a record that are not plain.
func textColors(record *boardlogv1.Record) []*string {
	var colors []*string
	if label := record.GetLabel(); label != nil && !plainColor.MatchString(label.GetColor()) {
		colors = append(colors, &label.Color)
	}
	for _, option := range record.GetField().GetOptions() {
		if !plainColor.MatchString(option.GetColor()) {
			colors = append(colors, &option.Color)
		}
	}
	return colors
}

// withoutTextColors always returns a copy.
func withoutTextColors(record *boardlogv1.Record) *boardlogv1.Record {
	record = proto.CloneOf(record)
	for _, color := range textColors(record) {
		*color = ""
	}
	return record
}

// blankRedactedColors blanks the record that a note of redaction names, if text is left in its colours.
func (s *State) blankRedactedColors(noteKey string) {
	key, colored := coloredKey(noteKey)
	if !colored {
		return
	}
	if entry := s.Entry(key); len(textColors(entry.Record)) > 0 && s.redacts(key, entry.Seq) {
		entry.Record = blank(entry.Record)
		s.put(key, entry)
	}
}

// coloredKey returns the key that a note of redaction names, if that is a label's or a field's.
func coloredKey(noteKey string) (string, bool) {
	key, isNote := strings.CutPrefix(noteKey, api.RedactionKey(""))
	return key, isNote && (strings.HasPrefix(key, api.LabelKey("")) || strings.HasPrefix(key, api.FieldKey("")))
}
