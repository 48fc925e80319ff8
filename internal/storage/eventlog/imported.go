package eventlog

import (
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Imported reports whether an import or a copy of a board wrote a decoded commit. Such events did not happen
// just now, so whatever has a side effect skips them.
//
// The mark is that the commit has no receipts, which holds for every build and survives a backup. A field on
// the events would not do: it would be missing from earlier imports, and an older build refuses to export an
// event with a field that it doesn't know.
func (c *Commit) Imported() bool {
	return len(c.Events) > 0 && len(c.Receipts) == 0 && !c.Purged && !c.isOtherHalf()
}

// isOtherHalf reports whether the commit looks like the second board's half of a move between boards, whose
// receipt is on the first board: one request to an existing board, with a link.
func (c *Commit) isOtherHalf() bool {
	linked := func(event *boardlogv1.Event) bool { return event.GetOtherHalf() != nil }
	return c.First > 1 && len(c.Request(c.First)) == len(c.Events) && slices.ContainsFunc(c.Events, linked)
}
