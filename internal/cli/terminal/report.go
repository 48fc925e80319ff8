package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// longestGap is the maximum number of consecutive empty periods that a chart lists. A longer gap becomes one row.
const longestGap = 31

// Counts is a report of events, with the request that it answers.
type Counts struct {
	Request *boardlogv1.CountEventsRequest
	Buckets []*boardlogv1.Bucket
}

// Draw returns a bar for each bucket, sorted by period and then by count, largest first.
func (c Counts) Draw(width int) string {
	divided, grouped := c.Request.GetPeriod() != 0, c.Request.GetGroupBy() != 0
	buckets := slices.Clone(c.Buckets)
	slices.SortStableFunc(buckets, func(a, b *boardlogv1.Bucket) int {
		return cmp.Or(cmp.Compare(a.GetPeriod(), b.GetPeriod()), cmp.Compare(b.GetCount(), a.GetCount()))
	})
	if divided && !grouped {
		buckets = withGaps(buckets)
	}
	onBoards := c.Request.GetWorkspaceId() != "" &&
		slices.ContainsFunc(buckets, func(b *boardlogv1.Bucket) bool { return b.GetBoardId() != "" })
	cells := func(period, group, board, count string) []string {
		return slices.Concat(cellIf(divided, period), cellIf(grouped, group), cellIf(onBoards, board), []string{count})
	}
	var rows [][]string
	var parts [][]uint64
	for _, bucket := range buckets {
		name := Fit(cmp.Or(bucket.GetName(), bucket.GetKey(), "(none)"), nameWidth)
		rows = append(rows, cells(bucket.GetPeriod(), name, bucket.GetBoardId(), under("EVENTS", bucket.GetCount())))
		parts = append(parts, []uint64{bucket.GetCount()})
	}
	header := cells(strings.ToUpper(Word(c.Request.GetPeriod())), strings.ToUpper(Word(c.Request.GetGroupBy())), "BOARD", "EVENTS")
	return chart(header, rows, parts, width)
}

func cellIf(shown bool, cell string) []string {
	if !shown {
		return nil
	}
	return []string{cell}
}

// withGaps inserts buckets for the periods that have no events, so that the chart does not hide them.
func withGaps(buckets []*boardlogv1.Bucket) (all []*boardlogv1.Bucket) {
	for i, bucket := range buckets {
		var gap []*boardlogv1.Bucket
		for period := periodAfter(buckets[max(i-1, 0)].GetPeriod()); i > 0 && period < bucket.GetPeriod(); period = periodAfter(period) {
			gap = append(gap, &boardlogv1.Bucket{Period: period})
			if len(gap) > longestGap {
				gap = []*boardlogv1.Bucket{{Period: "…"}}
				break
			}
		}
		all = append(append(all, gap...), bucket)
	}
	return all
}

// Rows returns a table for a spreadsheet, with its header.
func (c Counts) Rows() [][]string {
	rows := [][]string{{"period", "key", "name", "boardId", "count"}}
	for _, b := range c.Buckets {
		rows = append(rows, []string{b.GetPeriod(), b.GetKey(), b.GetName(), b.GetBoardId(), strconv.FormatUint(b.GetCount(), 10)})
	}
	return rows
}

// Flow is a report of cards in each list, and of throughput.
type Flow struct{ *boardlogv1.GetFlowResponse }

// Draw returns a stacked bar for each period, and a legend of the lists.
func (f Flow) Draw(width int) string {
	var rows, key [][]string
	var parts [][]uint64
	for i, period := range f.GetPeriods() {
		var cards []uint64
		for _, list := range f.GetLists() {
			cards = append(cards, uint64(list.GetCards()[i]))
		}
		rows, parts = append(
			rows,
			[]string{period, under("FINISHED", f.GetThroughput()[i]), under("CARDS", sumOf(cards))},
		), append(
			parts,
			cards,
		)
	}
	for i, list := range f.GetLists() {
		key = append(key, []string{shade(i), Fit(nameOfList(list), nameWidth), under("CARDS AT THE END", list.GetCards()[len(rows)-1])})
	}
	return chart([]string{"PERIOD", "FINISHED", "CARDS"}, rows, parts, width) + "\n" + Table([]string{"", "LIST", "CARDS AT THE END"}, key)
}

// Finished returns how many cards were finished in all periods.
func (f Flow) Finished() uint64 { return sumOf(f.GetThroughput()) }

// Rows returns a table for a spreadsheet, with a column for each list.
func (f Flow) Rows() [][]string {
	rows := [][]string{{"period", "finished"}}
	for i, period := range f.GetPeriods() {
		rows = append(rows, []string{period, fmt.Sprint(f.GetThroughput()[i])})
	}
	for _, list := range f.GetLists() {
		rows[0] = append(rows[0], nameOfList(list))
		for i, cards := range list.GetCards() {
			rows[i+1] = append(rows[i+1], fmt.Sprint(cards))
		}
	}
	return rows
}

func nameOfList(list *boardlogv1.ListFlow) string { return cmp.Or(list.GetName(), list.GetListId()) }

// Times is a report of time in each list, and of cycle time.
type Times struct{ *boardlogv1.GetFlowResponse }

// Draw returns a row for each list and one for cycle time, each with its median as a bar.
func (t Times) Draw(width int) string {
	var rows [][]string
	var parts [][]uint64
	add := func(name string, d *boardlogv1.Durations) {
		rows = append(
			rows,
			[]string{name, under("CARDS", d.GetCount()), length(d.GetP50()), length(d.GetP85()), length(d.GetP95()), length(d.GetMax())},
		)
		parts = append(parts, []uint64{uint64(d.GetP50().GetSeconds())})
	}
	for _, list := range t.GetLists() {
		add("in "+Fit(nameOfList(list), nameWidth), list.GetTimeInList())
	}
	add("from start to finish", t.GetCycleTime())
	return chart([]string{"TIME", "CARDS", "MEDIAN", "85%", "95%", "LONGEST"}, rows, parts, width)
}

// Rows returns a table for a spreadsheet, in whole seconds.
func (t Times) Rows() [][]string {
	rows := [][]string{{"measure", "listId", "name", "count", "p50Seconds", "p85Seconds", "p95Seconds", "maxSeconds"}}
	add := func(measure string, list *boardlogv1.ListFlow, d *boardlogv1.Durations) {
		row := []string{measure, list.GetListId(), list.GetName(), fmt.Sprint(d.GetCount())}
		for _, duration := range []*durationpb.Duration{d.GetP50(), d.GetP85(), d.GetP95(), d.GetMax()} {
			row = append(row, "")
			if duration != nil {
				row[len(row)-1] = fmt.Sprint(duration.GetSeconds())
			}
		}
		rows = append(rows, row)
	}
	for _, list := range t.GetLists() {
		add("timeInList", list, list.GetTimeInList())
	}
	add("cycleTime", nil, t.GetCycleTime())
	return rows
}
