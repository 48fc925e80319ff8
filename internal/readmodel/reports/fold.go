package reports

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Addition is what some consecutive events add to one page.
type Addition struct {
	// PageID is unique among all boards.
	PageID string
	// Through is the last event that the page will have seen.
	Through uint64

	boardID string
	// pageStart is the page's first event, and start the first event that this addition covers.
	pageStart, start uint64
	events           []*boardlogv1.Event
}

// Additions divides consecutive events of a board among their pages.
func Additions(boardID string, events []*boardlogv1.Event) iter.Seq[Addition] {
	return func(yield func(Addition) bool) {
		for rest := events; len(rest) > 0; {
			start := rest[0].GetSeq()
			number := (start - 1) / PageEvents
			count := min(len(rest), int((number+1)*PageEvents+1-start))
			shared := Addition{
				PageID: fmt.Sprintf("%s/%d", boardID, number), Through: rest[count-1].GetSeq(),
				boardID: boardID, pageStart: number*PageEvents + 1, start: start,
			}
			for i, event := range rest[:count] {
				if seq := event.GetSeq(); fitsSharedPage(event) {
					shared.events = append(shared.events, event)
				} else if !yield(Addition{fmt.Sprintf("%s/%d", shared.PageID, seq), seq, boardID, seq, seq, rest[i : i+1]}) {
					return
				}
			}
			rest = rest[count:]
			if !yield(shared) {
				return
			}
		}
	}
}

func fitsSharedPage(event *boardlogv1.Event) bool {
	ids := len(event.GetCard().GetLabelIds()) + len(event.GetCard().GetAssigneeIds())
	for range stepsOf(event) {
		ids++
	}
	return ids <= sharedIDs
}

// To adds to a page the events that it has not seen yet, and returns the result. A new page is the zero Page.
func (a Addition) To(page *Page) (*Page, error) {
	seen := max(uint64(page.Seq), a.pageStart-1)
	if seen+1 < a.start {
		return nil, fmt.Errorf("the counters of events %d to %d are missing", seen+1, a.start-1)
	}
	open, err := openPage(page)
	if err != nil {
		return nil, err
	}
	for _, event := range a.events {
		if event.GetSeq() <= seen {
			continue
		}
		if !event.GetHousekeeping() {
			open.count(event)
		}
		for step := range stepsOf(event) {
			open.steps = step.appendTo(open.steps, open.cards.number(step.cardID), open.values[byList].number(step.listID))
		}
	}
	next := open.close()
	next.BoardID, next.Seq = a.boardID, int64(max(seen, a.Through))
	return next, nil
}

// dictionary numbers values in the order that they were first met.
type dictionary struct {
	values  []string
	numbers map[string]int
	lookups int
}

const searchesBeforeMap = 16

func (d *dictionary) number(value string) int {
	// Most pages get only a few events at a time, so a map would cost more than it saves.
	d.lookups++
	if d.lookups <= searchesBeforeMap {
		if number := slices.Index(d.values, value); number >= 0 {
			return number
		}
		d.values = append(d.values, value)
		return len(d.values) - 1
	}
	if d.numbers == nil {
		d.numbers = make(map[string]int, len(d.values))
		for number, known := range d.values {
			d.numbers[known] = number
		}
	}
	number, known := d.numbers[value]
	if !known {
		number = len(d.values)
		d.values, d.numbers[value] = append(d.values, value), number
	}
	return number
}

func (d *dictionary) criterion(cells column) Criterion {
	return Criterion{Values: strings.Join(d.values, ","), Cells: cells}
}

// unpacked is a page while events are added to it.
type unpacked struct {
	runs   []run
	cells  [][criteriaCount]uint16
	counts []uint16
	values [criteriaCount]dictionary
	cards  dictionary
	shares []share
	steps  []byte
}

func openPage(page *Page) (open *unpacked, err error) {
	cells := page.Days.cells()
	open = &unpacked{cards: dictionary{values: page.Card.values()}, steps: append([]byte{}, page.Steps...)}
	if open.counts, err = page.Counts.unpack(nil, cells, PageEvents+1); err != nil {
		return nil, err
	}
	for i := range page.Days.len() {
		open.runs = append(open.runs, page.Days.at(i))
	}
	open.cells = make([][criteriaCount]uint16, cells)
	var numbers []uint16
	for by, criterion := range page.criteria() {
		open.values[by].values = criterion.values()
		if numbers, err = criterion.Cells.unpack(numbers, cells, len(open.values[by].values)); err != nil {
			return nil, err
		}
		for i, number := range numbers {
			open.cells[i][by] = number
		}
	}
	open.shares, err = page.shares(len(open.cards.values), cells)
	return open, err
}

func (u *unpacked) count(event *boardlogv1.Event) {
	card := event.GetCard()
	var cell [criteriaCount]uint16
	for by, value := range [criteriaCount]string{
		event.GetType(), event.GetActorId(), card.GetListId(), asOneValue(card.GetLabelIds()), asOneValue(card.GetAssigneeIds()),
	} {
		cell[by] = uint16(u.values[by].number(value))
	}
	if today := dayOfEvent(event); len(u.runs) == 0 || u.runs[len(u.runs)-1].day != today {
		u.runs = append(u.runs, run{day: today})
	}
	today := &u.runs[len(u.runs)-1]
	first := len(u.cells) - int(today.cells)
	at := first + slices.Index(u.cells[first:], cell)
	if at < first {
		at, u.cells, u.counts = len(u.cells), append(u.cells, cell), append(u.counts, 0)
		today.cells++
	}
	u.counts[at]++
	today.events++
	if card.GetId() != "" {
		u.countForCard(uint16(u.cards.number(card.GetId())), uint16(at))
	}
}

func (u *unpacked) countForCard(card, cell uint16) {
	at := slices.IndexFunc(u.shares, func(s share) bool { return s.card == card && s.cell == cell })
	if at < 0 {
		at, u.shares = len(u.shares), append(u.shares, share{card: card, cell: cell})
	}
	u.shares[at].events++
}

func asOneValue(ids []string) string {
	if len(ids) > 1 {
		ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	}
	return strings.Join(ids, " ")
}

func (u *unpacked) close() *Page {
	page := &Page{Days: runs{}, Counts: pack(u.counts), Steps: u.steps}
	covered := days{lastDay, firstDay}
	for _, run := range u.runs {
		page.Days, page.Total = page.Days.with(run), page.Total+int(run.events)
		covered = days{min(covered.from, run.day), max(covered.to, run.day)}
	}
	if page.Total > 0 {
		page.From, page.To = covered.from.String(), covered.to.String()
	}
	numbers := make([]uint16, len(u.cells))
	for by, criterion := range page.criteria() {
		for i, cell := range u.cells {
			numbers[i] = cell[by]
		}
		*criterion = u.values[by].criterion(pack(numbers))
	}
	shares := make([]uint16, 0, 3*len(u.shares))
	for _, s := range u.shares {
		shares = append(shares, s.card, s.cell, s.events)
	}
	page.Card = u.cards.criterion(packWide(shares))
	return page
}
