// Package api holds what every client of boardlog needs besides the generated types:
// cursors, record keys and event types.
package api

import (
	"fmt"
	"strconv"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Cursor is a point in a history: the point just after number Seq. Tag identifies the commit that holds Seq.
// For a board, Seq counts events. For the whole log, Seq counts commits, and the cursor is called a position.
//
// The zero Cursor is the beginning. A cursor without a Tag is accepted without checking which history it came from.
type Cursor struct {
	Seq uint64
	Tag string
}

const seqDigits, tagDigits = 20, 16

func isTag(text string) bool {
	return len(text) == tagDigits && strings.TrimLeft(text, "0123456789abcdef") == ""
}

// ParseCursor reads a cursor or a position: "412-9f3a0c1d2b4e5f60", "412", or "" for the beginning.
func ParseCursor(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	number, tag, tagged := strings.Cut(text, "-")
	seq, err := strconv.ParseUint(number, 10, 64)
	if err == nil && len(number) <= seqDigits && (!tagged || seq > 0 && isTag(tag)) {
		return Cursor{Seq: seq, Tag: tag}, nil
	}
	return Cursor{}, fmt.Errorf("%.64q is not of the form 412-9f3a0c1d2b4e5f60 or 412", text)
}

// CursorAfter returns the cursor that resumes just after event.
func CursorAfter(event *boardlogv1.Event) Cursor {
	return Cursor{Seq: event.GetSeq(), Tag: event.GetTag()}
}

// String returns the form that ParseCursor reads.
func (c Cursor) String() string {
	seq := strconv.FormatUint(c.Seq, 10)
	if c.Tag == "" {
		return seq
	}
	return seq + "-" + c.Tag
}
