package reports

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

// Needs says which pages of counters a report must read, and which of their fields it does not use. Reading more
// pages or more fields does not change the result.
type Needs struct {
	// From and To, unless empty, are the dates that a page must overlap.
	From, To string
	// Containing maps a field name to text. Only the pages whose field contains that text are needed.
	Containing map[string]string
	Without    []string
}

// Count answers a CountEventsRequest from the pages that it is given, in any order.
type Count struct {
	request  *boardlogv1.CountEventsRequest
	days     days
	calendar calendar
	filters  [criteriaCount]string
	// by is the criterion to group by, if the request groups by type, actor, list, label or assignee.
	by int
	// idsOf is the argument of FollowMerges, or nil. aliases holds all ids of the users that filters name.
	idsOf   func(userID string) ([]string, error)
	aliases [criteriaCount][]string

	total  uint64
	groups map[group]int
	// rows holds the counts of each period, by the group's number.
	rows map[int][]uint64

	// These buffers are for the current page, and are reused for the next.
	weights, numbers []uint16
}

// group is what a bucket counts. Only lists and labels have a boardID.
type group struct{ key, boardID string }

// NewCount refuses a request whose dates are wrong.
func NewCount(request *boardlogv1.CountEventsRequest) (*Count, error) {
	days, err := parseDays(request.GetFromDate(), request.GetToDate())
	return &Count{
		request: request, days: days, calendar: calendar(request.GetPeriod()),
		filters: [...]string{
			request.GetType(), request.GetActorId(), request.GetListId(), request.GetLabelId(), request.GetAssigneeId(),
		},
		by:     int(request.GetGroupBy() - boardlogv1.GroupBy_GROUP_BY_TYPE),
		groups: map[group]int{}, rows: map[int][]uint64{},
	}, err
}

// FollowMerges makes the count treat all ids of a person as one, in filters and in groups. idsOf returns those ids,
// with the present one first. Call it before Add.
func (c *Count) FollowMerges(idsOf func(userID string) ([]string, error)) (err error) {
	c.idsOf = idsOf
	for _, by := range []int{byActor, byAssignee} {
		if c.filters[by] == "" {
			continue
		}
		if c.aliases[by], err = idsOf(c.filters[by]); err != nil {
			return err
		}
	}
	return nil
}

func (c *Count) groupsByCriterion() bool { return 0 <= c.by && c.by < criteriaCount }

// needsCells is false if each day's total is enough to answer the request.
func (c *Count) needsCells() bool {
	return c.groupsByCriterion() || c.filters != [criteriaCount]string{} || c.request.GetCardId() != ""
}

// Needs says what to read.
func (c *Count) Needs() Needs {
	needs := Needs{
		From: c.request.GetFromDate(), To: c.request.GetToDate(), Containing: map[string]string{}, Without: []string{"steps"},
	}
	for by, field := range criterionFields {
		if c.filters[by] == "" && by != c.by {
			needs.Without = append(needs.Without, field)
		}
	}
	// Filtering pages by a card, a list or a label skips most of them. Filtering by a type or a user would skip
	// few.
	for field, id := range map[string]string{
		"card": c.request.GetCardId(), "list": c.filters[byList], "label": c.filters[byLabel],
	} {
		if id != "" && (field == "card" || c.request.GetWorkspaceId() != "") {
			needs.Containing[field+".values"] = id
		}
	}
	if c.request.GetCardId() == "" {
		needs.Without = append(needs.Without, "card")
	}
	if !c.needsCells() {
		needs.Without = append(needs.Without, "counts")
	}
	return needs
}

// Add counts a page's events. It refuses a report that grows too large.
func (c *Count) Add(page *Page) error {
	weighed := c.needsCells()
	if weighed {
		if err := c.weigh(page); err != nil {
			return err
		}
	}
	if c.groupsByCriterion() {
		return c.addGroups(page)
	}
	var all group
	if c.request.GetGroupBy() == boardlogv1.GroupBy_GROUP_BY_BOARD {
		all.key = page.BoardID
	}
	// Events are gathered until the period changes, since most pages have few periods.
	var period int
	var gathered uint64
	flush := func() {
		if gathered > 0 {
			number := c.numberOf(all)
			c.row(period)[number] += gathered
			c.total, gathered = c.total+gathered, 0
		}
	}
	c.eachDay(page, func(today run, first int) {
		events := uint64(today.events)
		if weighed {
			events = sum(c.weights[first:][:today.cells])
		}
		if events == 0 {
			return
		}
		if next := c.calendar.number(today.day); next != period {
			flush()
			period = next
		}
		gathered += events
	})
	flush()
	return c.checkSize()
}

func sum(weights []uint16) (total uint64) {
	for _, weight := range weights {
		total += uint64(weight)
	}
	return total
}

// eachDay visits the runs in the range, each with the number of its first cell.
func (c *Count) eachDay(page *Page, visit func(today run, first int)) {
	first := 0
	for i := range page.Days.len() {
		today := page.Days.at(i)
		if c.days.hold(today.day) {
			visit(today, first)
		}
		first += int(today.cells)
	}
}

// weigh finds how many of each cell's events pass the filters.
func (c *Count) weigh(page *Page) (err error) {
	cells := page.Days.cells()
	if c.weights, err = page.Counts.unpack(c.weights, cells, PageEvents+1); err != nil {
		return err
	}
	if cardID := c.request.GetCardId(); cardID != "" {
		cards := page.Card.values()
		shares, err := page.shares(len(cards), cells)
		if err != nil {
			return err
		}
		clear(c.weights)
		for _, share := range shares {
			if cards[share.card] == cardID {
				c.weights[share.cell] = share.events
			}
		}
	}
	for by, criterion := range page.criteria() {
		if c.filters[by] == "" {
			continue
		}
		passes := c.passes(by, criterion)
		if len(criterion.Cells) == cells { // The usual case needs no unpacking.
			var passing [256]uint16
			copy(passing[:], passes)
			for cell, number := range criterion.Cells {
				c.weights[cell] *= passing[number]
			}
			continue
		}
		if c.numbers, err = criterion.Cells.unpack(c.numbers, cells, len(passes)); err != nil {
			return err
		}
		for cell, number := range c.numbers {
			c.weights[cell] *= passes[number]
		}
	}
	return nil
}

// passes returns 1 for each of a criterion's values that passes its filter, and 0 for the others.
func (c *Count) passes(by int, criterion *Criterion) []uint16 {
	passes := criterion.having(c.filters[by])
	for _, alias := range c.aliases[by] {
		if alias == c.filters[by] {
			continue
		}
		for value, has := range criterion.having(alias) {
			passes[value] |= has
		}
	}
	return passes
}

// having returns 1 for each value that is or includes id, and 0 for the others.
func (c *Criterion) having(id string) []uint16 {
	passes := make([]uint16, strings.Count(c.Values, ",")+1)
	separates := func(at int) bool { return at < 0 || at == len(c.Values) || c.Values[at] == ',' || c.Values[at] == ' ' }
	for value, from := 0, 0; !strings.ContainsAny(id, ", "); {
		found := strings.Index(c.Values[from:], id)
		if found < 0 {
			break
		}
		value += strings.Count(c.Values[from:from+found], ",")
		if separates(from+found-1) && separates(from+found+len(id)) {
			passes[value] = 1
		}
		from += found + len(id)
	}
	return passes
}

func (c *Count) addGroups(page *Page) (err error) {
	criterion := page.criteria()[c.by]
	values := criterion.values()
	if c.numbers, err = criterion.Cells.unpack(c.numbers, len(c.weights), len(values)); err != nil {
		return err
	}
	// A value's groups are looked up when an event first needs them.
	groupsOf := make([][]int, len(values))
	c.eachDay(page, func(today run, first int) {
		var row []uint64
		for cell := first; cell < first+int(today.cells) && err == nil; cell++ {
			events, value := uint64(c.weights[cell]), c.numbers[cell]
			if events == 0 {
				continue
			}
			if groupsOf[value] == nil {
				if groupsOf[value], err = c.groupsOf(values[value], page.BoardID); err != nil {
					return
				}
			}
			if len(row) < len(c.groups) {
				row, err = c.row(c.calendar.number(today.day)), c.checkSize()
			}
			c.total += events
			for _, number := range groupsOf[value] {
				row[number] += events
			}
		}
	})
	return err
}

func (c *Count) groupsOf(value, boardID string) (numbers []int, _ error) {
	if value == "" || c.by != byList && c.by != byLabel {
		boardID = ""
	}
	ofUsers := value != "" && c.idsOf != nil && (c.by == byActor || c.by == byAssignee)
	for key := range strings.SplitSeq(value, " ") {
		if ofUsers {
			userIDs, err := c.idsOf(key)
			if err != nil {
				return nil, err
			}
			key = userIDs[0]
		}
		numbers = append(numbers, c.numberOf(group{key, boardID}))
	}
	// A card may have been assigned to two ids of one person. Its events count once.
	slices.Sort(numbers)
	return slices.Compact(numbers), nil
}

func (c *Count) numberOf(g group) int {
	number, known := c.groups[g]
	if !known {
		number = len(c.groups)
		c.groups[group{strings.Clone(g.key), g.boardID}] = number
	}
	return number
}

// row returns a period's counts, with room for every group so far.
func (c *Count) row(period int) []uint64 {
	row := c.rows[period]
	if missing := len(c.groups) - len(row); missing > 0 {
		row = append(row, make([]uint64, missing)...)
		c.rows[period] = row
	}
	return row
}

func (c *Count) checkSize() error {
	if len(c.rows)*len(c.groups) > limits.ReportBuckets.Max {
		return tooLarge(limits.ReportBuckets)
	}
	return nil
}

// Result returns the counts, without names.
func (c *Count) Result() *boardlogv1.CountEventsResponse {
	groups := slices.SortedFunc(maps.Keys(c.groups), func(a, b group) int {
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.boardID, b.boardID))
	})
	response := &boardlogv1.CountEventsResponse{Total: c.total}
	for _, period := range slices.Sorted(maps.Keys(c.rows)) {
		row, name := c.row(period), c.calendar.name(period)
		for _, g := range groups {
			if count := row[c.groups[g]]; count > 0 {
				response.Buckets = append(response.Buckets, &boardlogv1.Bucket{
					Period: name, Key: g.key, BoardId: g.boardID, Count: count,
				})
			}
		}
	}
	return response
}
