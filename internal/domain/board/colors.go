package board

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// A colour is stored as given, so it can hold any text. A plain colour is a name from the web
// page's palette or a hex code. Redaction keeps plain colours and blanks all others.
//
// In the first release, redaction kept every colour. This build blanks those colours when it loads the
// state, so events and snapshots from that release can hold a colour that the state no longer has.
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

// withoutTextColors returns a copy of a record in which every colour that is not plain is cleared.
func withoutTextColors(record *boardlogv1.Record) *boardlogv1.Record {
	record = proto.CloneOf(record)
	for value := range schema.Values(record) {
		if isTextColor(value) {
			value.Clear()
		}
	}
	return record
}

// blankRedactedColors blanks a redacted record that still has a colour which is not plain. noteKey
// is the key of the redaction record.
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

// coloredKey takes the key of a redaction record and returns the key that was redacted. It also
// reports whether that key belongs to a label or a field, the kinds of record that have colours.
func coloredKey(noteKey string) (string, bool) {
	key, isNote := strings.CutPrefix(noteKey, api.RedactionKey(""))
	return key, isNote && (strings.HasPrefix(key, api.LabelKey("")) || strings.HasPrefix(key, api.FieldKey("")))
}
