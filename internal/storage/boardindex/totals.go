package boardindex

import "github.com/cockroachdb/pebble/v2"

// LastEntries calls use with the last entry of up to limit boards, in reverse order of their names. It starts with
// the board before the given one, or with the last board if that is empty. It seeks once for each board, however
// long their histories are. use must not block. Like Read, any goroutine may call it.
func (x *Index) LastEntries(before string, limit int, use func(board string, last Entry)) error {
	start, end := []byte{commitKind}, []byte{commitKind + 1}
	if before != "" {
		end, _ = span(commitKind, before)
	}
	return x.iterate(start, end, func(iterator *pebble.Iterator) error {
		cursor := Cursor{iterator: iterator}
		for next := end; limit > 0; limit-- {
			last, ok := cursor.entry(iterator.SeekLT(next))
			if !ok {
				break
			}
			board := boardOf(iterator.Key())
			use(board, last)
			next, _ = span(commitKind, board)
		}
		return cursor.err
	})
}
