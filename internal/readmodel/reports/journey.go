package reports

import "slices"

// move is a step, with the traits that it changed and the place that it left.
type move struct {
	step
	changed traits
	from    place
}

// withoutUndone returns a card's steps without those that were undone, and without their undos. An undo that
// does not exactly reverse its step is kept as a step of its own.
func withoutUndone(steps []step) []step {
	var moves []move
	var at place
	for _, next := range steps {
		m := move{next, at.differences(next.place), at}
		if i := undoneBy(moves, m); i >= 0 {
			moves = slices.Delete(moves, i, i+1)
		} else {
			moves = append(moves, m)
		}
		at = next.place
	}
	kept := make([]step, len(moves))
	at = place{}
	for i, m := range moves {
		at = at.taking(m.changed, m.place)
		kept[i] = m.step
		kept[i].place = at
	}
	return kept
}

// undoneBy returns the index of the move that undo takes back, or -1.
func undoneBy(moves []move, undo move) int {
	if undo.undoes == 0 {
		return -1
	}
	for i, earlier := range slices.Backward(moves) {
		if earlier.changed&undo.changed == 0 {
			continue
		}
		if earlier.seq == undo.undoes && earlier.changed == undo.changed &&
			undo.taking(undo.changed, earlier.from) == undo.place {
			return i
		}
		break
	}
	return -1
}

// span is a length of time, and the day on which it ended.
type span struct {
	day    day
	micros int64
}

// eachStay visits each period that a card spent in a list that it has since left.
func eachStay(steps []step, visit func(listID string, stay span)) {
	var entered step
	for _, next := range steps {
		if next.shownIn() == entered.shownIn() {
			continue
		}
		if listID := entered.shownIn(); listID != "" {
			visit(listID, span{next.day, next.unixMicro - entered.unixMicro})
		}
		entered = next
	}
}

// workflow is what a team means by started and finished.
type workflow struct{ startListIDs, doneListIDs []string }

func (w workflow) starts(p place) bool {
	return len(w.startListIDs) == 0 || slices.Contains(w.startListIDs, p.listID)
}

func (w workflow) finished(p place) bool {
	if len(w.doneListIDs) == 0 {
		return p.is(complete)
	}
	return slices.Contains(w.doneListIDs, p.listID)
}

// finish is when a card was finished, and how long it took if it had been started.
type finish struct {
	span
	started bool
}

// eachFinish visits the last time that a card was finished, unless the card was reopened afterwards. A card that
// leaves the board and comes back is treated as a new card.
func (w workflow) eachFinish(steps []step, visit func(finish)) {
	var at place
	var start *step
	var last *finish
	for i, next := range steps {
		if start == nil && next.is(onBoard) && w.starts(next.place) {
			start = &steps[i]
		}
		switch {
		case !next.is(onBoard):
			if last != nil {
				visit(*last)
			}
			start, last = nil, nil
		case !w.finished(next.place):
			last = nil
		case at.is(onBoard) && !w.finished(at):
			last = &finish{span{day: next.day}, start != nil}
			if start != nil {
				last.micros = next.unixMicro - start.unixMicro
			}
		}
		at = next.place
	}
	if last != nil {
		visit(*last)
	}
}
