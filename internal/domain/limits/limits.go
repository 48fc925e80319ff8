// Package limits holds every limit on what a caller may send or store. Each is checked before
// anything is appended, and is listed in docs/reference/limits.md.
package limits

import (
	"unicode/utf8"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Limit is a maximum, with a name for error messages.
type Limit struct {
	Name string
	Max  int
	// Reason is TOO_LARGE if the input alone exceeds the limit, and FULL if stored data counts toward it too.
	Reason boardlogv1.Reason
}

// The limits.
var (
	NameCharacters = Limit{"characters in a title or name", 16_384, refusal.TooLarge}
	TextCharacters = Limit{"characters in a description or comment", 65_536, refusal.TooLarge}

	CardBytes     = Limit{"bytes in a card", 2 << 20, refusal.Full}
	CardLabels    = Limit{"labels on a card", 1_000, refusal.Full}
	CardAssignees = Limit{"assignees of a card", 1_000, refusal.Full}

	BoardCards   = Limit{"cards on a board", 100_000, refusal.Full}
	BoardBytes   = Limit{"bytes in a board", 256 << 20, refusal.Full}
	BoardFields  = Limit{"custom fields on a board", 1_000, refusal.Full}
	FieldOptions = Limit{"options of a custom field", 1_000, refusal.Full}
	FieldBytes   = Limit{"bytes in a custom field's definition", 1 << 20, refusal.TooLarge}
	Members      = Limit{"members of a board or workspace", 10_000, refusal.Full}
	UserTokens   = Limit{"tokens of a user", 1_000, refusal.Full}
	UserAliases  = Limit{"users merged into one user", 100, refusal.Full}
	Invitations  = Limit{"invitations to a board or workspace", 1_000, refusal.Full}

	// UserTokenBytes keeps a user's stored entry small, however many boards the user's tokens list.
	UserTokenBytes = Limit{"bytes in the names and scopes of a user's tokens", 512 << 10, refusal.Full}

	RequestCommands   = Limit{"commands in a request", 500, refusal.TooLarge}
	RequestBytes      = Limit{"bytes in a request", 4 << 20, refusal.TooLarge}
	RequestValues     = Limit{"values in a request", 100_000, refusal.TooLarge}
	RequestDepth      = Limit{"levels of nesting in a request", 64, refusal.TooLarge}
	RequestEventBytes = Limit{"bytes of events from a request", 3 << 20, refusal.TooLarge}

	// Inflation limits the compression ratio. It applies once the decompressed request exceeds
	// RequestBytes, which only an import may do.
	Inflation = Limit{"bytes for each compressed byte of a request", 100, refusal.TooLarge}

	WatchBoards = Limit{"boards in a watch", 200, refusal.TooLarge}
	// ImportBytes limits a file that is sent in one message. A streamed export is limited by
	// ExportEventBytes and ExportSpareBytes instead.
	ImportBytes = Limit{"bytes in an import file", 256 << 20, refusal.TooLarge}

	PeopleMapBytes = Limit{"bytes in a map of people", 16 << 20, refusal.TooLarge}

	// ExportEventBytes is below NewBoardEventBytes, to leave room for the data that an import adds.
	ExportEventBytes = Limit{"bytes of events in an export", 1000 << 20, refusal.TooLarge}
	// ExportSpareBytes limits the JSON in an export beyond what ExportJSONPerByte allows for its events.
	// It is enough for the largest event or the longest list of people, even with every character escaped.
	ExportSpareBytes = Limit{"bytes of JSON in an export that its events don't account for", 20 << 20, refusal.TooLarge}

	// NewBoardEventBytes is safely below the most that one atomic batch can hold.
	NewBoardEventBytes = Limit{"bytes of events in an imported or copied board", 1 << 30, refusal.TooLarge}
)

// ExportJSONPerByte is how many bytes of JSON an export may use for each protobuf byte of its
// events. boardlog writes at most six. The rest allows for a file that has been indented.
const ExportJSONPerByte = 16

// Check refuses an amount that exceeds the limit. The refusal states the amount and the limit.
func (l Limit) Check(actual int) error {
	if actual <= l.Max {
		return nil
	}
	err := refusal.New(l.Reason, "too many %s: %d, and the limit is %d", l.Name, actual, l.Max)
	err.Detail.Limit = &boardlogv1.Limit{Name: l.Name, Max: uint64(l.Max), Actual: uint64(actual)}
	return err
}

// Passed returns the refusal for input that exceeds the limit by an unknown amount, because reading stopped there.
func (l Limit) Passed() error {
	err := refusal.New(l.Reason, "too many %s: the limit is %d", l.Name, l.Max)
	err.Detail.Limit = &boardlogv1.Limit{Name: l.Name, Max: uint64(l.Max)}
	return err
}

// CheckText is Check for the characters of a text, counted as Unicode code points.
func (l Limit) CheckText(text string) error {
	if len(text) <= l.Max {
		return nil
	}
	return l.Check(utf8.RuneCountInString(text))
}
