// Package reports counts a board's events into documents called pages, and computes reports from those pages. It
// does no I/O.
//
// A page depends only on its events. It does not matter how they were split into batches, or whether some were
// delivered twice. A page's size is bounded, whatever the board holds.
package reports

import (
	"encoding/binary"
	"strings"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const (
	// PageEvents is how many consecutive events of a board share a page. Every batch rewrites a board's newest
	// page, so larger pages make writes slower. Smaller pages make reports slower.
	PageEvents = 512
	// sharedIDs is the most labels, assignees and steps that one event may add to a page that it shares with other
	// events. This keeps the page below 4 MiB. An event with more gets a page of its own.
	sharedIDs = 48
)

// Page is the stored document that counts some of a board's events.
//
// Events are counted in cells. A cell holds the events of one day that have the same five criteria: type, actor,
// list, labels and assignees. Each criterion is stored as a separate column, so that a report reads only those that
// it needs.
type Page struct {
	BoardID string `bson:"boardId"`
	// Seq is the last event that the page has seen.
	Seq int64 `bson:"seq"`
	// From and To are the first and the last date on which the page has counted an event.
	From  string `bson:"from"`
	To    string `bson:"to"`
	Total int    `bson:"total"`
	// Days divides the cells into runs of consecutive cells, one run for each day. A day has two runs if a change
	// of time zone moved the date back to it.
	Days runs `bson:"days"`
	// Counts holds the number of events in each cell.
	Counts column `bson:"counts"`

	Type     Criterion `bson:"type"`
	Actor    Criterion `bson:"actor"`
	List     Criterion `bson:"list"`
	Label    Criterion `bson:"label"`
	Assignee Criterion `bson:"assignee"`
	// Card's Cells holds triples of two-byte numbers: a card, a cell, and the card's number of events in that
	// cell.
	Card Criterion `bson:"card"`
	// Steps records the movements of cards, for flow reports.
	Steps []byte `bson:"steps"`
}

// Criterion is one column of a page, such as the event type. It lists the distinct values that occur in the page,
// and says which value each cell has.
type Criterion struct {
	// Values is separated by commas, and starts with the empty value. A card's labels or
	// assignees make one value, separated by spaces, so its events are in one cell only.
	Values string `bson:"values"`
	Cells  column `bson:"cells"`
}

// The criteria, in the order of GroupBy and of Page.criteria.
const (
	byType = iota
	byActor
	byList
	byLabel
	byAssignee
	criteriaCount
)

var criterionFields = [criteriaCount]string{"type", "actor", "list", "label", "assignee"}

func (p *Page) criteria() [criteriaCount]*Criterion {
	return [...]*Criterion{&p.Type, &p.Actor, &p.List, &p.Label, &p.Assignee}
}

func (c *Criterion) values() []string { return strings.Split(c.Values, ",") }

func errDamaged() error {
	return refusal.New(refusal.Unavailable, "stored counters are damaged; an operator must rebuild the stats projection")
}

// column holds a number for each cell: one byte each if all fit, and otherwise two, little-endian.
type column []byte

func pack(numbers []uint16) column {
	packed := make(column, len(numbers))
	for i, number := range numbers {
		if number > 0xff {
			return packWide(numbers)
		}
		packed[i] = byte(number)
	}
	return packed
}

func packWide(numbers []uint16) column {
	packed := make(column, 0, 2*len(numbers))
	for _, number := range numbers {
		packed = binary.LittleEndian.AppendUint16(packed, number)
	}
	return packed
}

// unpack returns count numbers, each below limit. It reuses the memory of into.
func (c column) unpack(into []uint16, count, limit int) ([]uint16, error) {
	if cap(into) < count {
		into = make([]uint16, count)
	}
	into = into[:count]
	var highest uint16
	switch len(c) {
	case count:
		for i, number := range c {
			into[i], highest = uint16(number), max(highest, uint16(number))
		}
	case 2 * count:
		for i := range into {
			into[i] = binary.LittleEndian.Uint16(c[2*i:])
			highest = max(highest, into[i])
		}
	default:
		return nil, errDamaged()
	}
	if int(highest) >= limit {
		return nil, errDamaged()
	}
	return into, nil
}

// share is the number of events that one card has in one cell.
type share struct{ card, cell, events uint16 }

func (p *Page) shares(cards, cells int) ([]share, error) {
	numbers, err := p.Card.Cells.unpack(nil, len(p.Card.Cells)/6*3, max(cards, PageEvents+1))
	shares := make([]share, len(numbers)/3)
	for i := range shares {
		shares[i] = share{numbers[3*i], numbers[3*i+1], numbers[3*i+2]}
		if int(shares[i].card) >= cards || int(shares[i].cell) >= cells {
			return nil, errDamaged()
		}
	}
	return shares, err
}

// run is consecutive cells of one day, and their sum.
type run struct {
	day           day
	cells, events uint16
}

// runs holds each run in eight bytes, little-endian.
type runs []byte

func (r runs) len() int { return len(r) / 8 }

func (r runs) at(i int) run {
	bits := binary.LittleEndian.Uint64(r[8*i:])
	return run{day(bits), uint16(bits >> 32), uint16(bits >> 48)}
}

func (r runs) with(next run) runs {
	return binary.LittleEndian.AppendUint64(r, uint64(uint32(next.day))|uint64(next.cells)<<32|uint64(next.events)<<48)
}

func (r runs) cells() (count int) {
	for i := range r.len() {
		count += int(r.at(i).cells)
	}
	return count
}
