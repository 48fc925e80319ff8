package board

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// A colour is stored as given, so it can hold any text. Redaction keeps a plain colour, which is a
// name from the page's palette or a hex code, and blanks any other.
//
// The first release kept every colour. Its redactions are completed as they are read, so its events
// and snapshots can have a colour that the state no longer has.
var plainColor = regexp.MustCompile(
	`^((blue|green|orange|purple|red|sky|yellow|pink|lime|black)(_light|_dark)?|#([[:xdigit:]]{3}){1,2})?$`)

func isPlainColor(value schema.Value) bool {
	return value.Content == boardlogv1.Content_CONTENT_COLOR && plainColor.MatchString(value.String())
}

func isTextColor(value schema.Value) bool {
	return value.Content == boardlogv1.Content_CONTENT_COLOR && !plainColor.MatchString(value.String())
}

// hasTextColor reports whether a record has a colour that is not plain.
func hasTextColor(record *boardlogv1.Record) bool {
	for value := range schema.Values(record) {
		if isTextColor(value) {
			return true
		}
	}
	return false
}

// withoutTextColors returns a copy of a record that has only plain colours.
func withoutTextColors(record *boardlogv1.Record) *boardlogv1.Record {
	record = proto.CloneOf(record)
	for value := range schema.Values(record) {
		if isTextColor(value) {
			value.Clear()
		}
	}
	return record
}

// blankRedactedColors blanks the record that a note of redaction names, if text is left in its colours.
func (s *State) blankRedactedColors(noteKey string) {
	key, colored := coloredKey(noteKey)
	if !colored {
		return
	}
	if entry := s.Entry(key); hasTextColor(entry.Record) && s.redacts(key, entry.Seq) {
		entry.Record = blank(entry.Record)
		s.put(key, entry)
	}
}

// coloredKey returns the key that a note of redaction names, if that is a label's or a field's.
func coloredKey(noteKey string) (string, bool) {
	key, isNote := strings.CutPrefix(noteKey, api.RedactionKey(""))
	return key, isNote && (strings.HasPrefix(key, api.LabelKey("")) || strings.HasPrefix(key, api.FieldKey("")))
}
