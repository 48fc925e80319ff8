package trello

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// The parts of an export that the import reads. Any key may be absent or null. A card's "email" is
// a secret, so it is deliberately not read.
type (
	export struct {
		ID, Name, Desc  string
		Closed          bool
		DateClosed      string
		IDMemberCreator string
		LabelNames      map[string]string
		Labels          []label
		Lists           []list
		Cards           []card
		Checklists      []checklist
		CustomFields    []customField
		Members         []member
		Memberships     []membership
		Prefs           map[string]scalar
		Actions         []action
		PluginData      []pluginData
	}
	pluginData struct {
		IDPlugin, Access string
		Value            json.RawMessage
	}
	member     struct{ ID, FullName, Username string }
	membership struct {
		IDMember, MemberType string
		Deactivated          bool
	}
	label struct{ ID, Name, Color string }
	list  struct {
		ID, Name                string
		Closed                  bool
		Pos, SoftLimit          number
		Color, Type, DateClosed scalar
	}
	card struct {
		ID, Name, Desc, IDList, IDMemberCreator string
		Start, Due, DateLastActivity            string
		Closed, DueComplete                     bool
		Pos                                     number
		IDLabels, IDMembers, IDMembersVoted     []string
		IDChecklists                            []string
		Labels                                  []label
		Attachments                             []attachment
		Checklists                              []checklist
		CustomFieldItems                        []customFieldItem
		Badges                                  struct{ Comments, Votes number }

		IDAttachmentCover, Address, LocationName string
		Cover                                    struct{ Color, IDUploadedBackground string }
		Stickers                                 []struct{}

		ShortLink, ShortURL, URL             scalar
		DateCompleted, DateClosed            scalar
		CardRole, IsTemplate, MirrorSourceID scalar
		Coordinates, RecurrenceRule          json.RawMessage
		PluginData                           []pluginData
	}
	attachment struct {
		ID, Name, URL, Date, IDMember string
		IsUpload                      bool
		FileName, Bytes               scalar
	}
	checklist struct {
		ID, Name, IDCard string
		Pos              number
		CheckItems       []checkItem
	}
	checkItem struct {
		ID, Name, State, Due, IDMember string
		Pos                            number
	}
	customField struct {
		ID, Name, Type string
		Pos            number
		Options        []option
	}
	option struct {
		ID, Color string
		Pos       number
		Value     struct{ Text string }
	}
	customFieldItem struct {
		ID, IDCustomField, IDValue string
		Value                      struct{ Text, Number, Checked, Date scalar }
	}
	action struct {
		ID, Type, Date, IDMemberCreator string
		MemberCreator, Member           *member
		Data                            actionData
	}
	actionData struct {
		Text, DateLastEdited, IDMember, IDOriginalCommenter string

		Card, List, ListBefore, ListAfter  reference
		Checklist, CustomField, Attachment reference
		CheckItem                          struct{ ID, State string }
		// Old holds the values from before an update, by JSON key.
		Old map[string]scalar
	}
	reference struct{ ID, Name string }
)

// scalar decodes a JSON string, number or boolean as text, because Trello uses several of these
// types for the same value. Any other JSON value decodes to "".
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	switch value[0] {
	case '"':
		return json.Unmarshal(value, (*string)(s))
	case 'n', '{', '[':
		*s = ""
	default:
		*s = scalar(value)
	}
	return nil
}

func (s scalar) number() (float64, bool) {
	parsed, err := strconv.ParseFloat(string(s), 64)
	return parsed, err == nil && !math.IsNaN(parsed) && !math.IsInf(parsed, 0)
}

// number decodes a JSON number, with or without quotes. It also accepts the positions "top" and "bottom".
type number float64

func (n *number) UnmarshalJSON(value []byte) error {
	text := scalar(bytes.Trim(value, `"`))
	switch parsed, ok := text.number(); {
	case ok:
		*n = number(parsed)
	case text == "bottom":
		*n = math.MaxFloat64
	case text != "top" && text != "null" && text != "":
		return &json.UnmarshalTypeError{Value: fmt.Sprintf("%.40q", text), Type: reflect.TypeFor[number]()}
	}
	return nil
}

func (n number) count() int { return int(min(max(n, 0), math.MaxInt32)) }

// entriesLimit limits memory use: the entry "{}," is three bytes in a file, but hundreds of bytes
// when decoded. A real export has about one entry per 400 bytes.
var entriesLimit = limits.Limit{Name: "array entries in a Trello export", Max: 3_000_000, Reason: refusal.TooLarge}

func parse(text []byte) (*export, error) {
	if err := entriesLimit.Check(countEntries(text)); err != nil {
		return nil, err
	}
	file := new(export)
	err := json.Unmarshal(text, file)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, importfile.Trello.Refuse("has an unexpected %s in %q", mismatch.Value, mismatch.Field)
	} else if err != nil {
		return nil, importfile.Trello.Refuse("is not JSON")
	}
	if file.Lists == nil || file.Cards == nil {
		return nil, importfile.Trello.Refuse("has no lists or no cards array")
	}
	return file, limits.BoardCards.Check(len(file.Cards))
}

// countEntries returns the number of values in the arrays of a JSON text, at any depth.
func countEntries(text []byte) (entries int) {
	var open []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			open = append(open, c)
		case len(open) == 0:
		case c == '}' || c == ']':
			open = open[:len(open)-1]
			if c == ']' && text[i-1] != '[' {
				entries++
			}
		case c == ',' && open[len(open)-1] == '[':
			entries++
		}
	}
	return entries
}
