package reports

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Flow answers a GetFlowRequest from a board's pages, given in any order. It needs all of them: earlier pages
// say where each card was when the range began, and later ones say what was undone.
type Flow struct {
	request  *boardlogv1.GetFlowRequest
	days     days
	calendar calendar
	// cards and archivings hold the steps of each card and of each list.
	cards, archivings map[string][]step
	stepped           days

	periods int
	lists   map[string]*listFlow
}

type listFlow struct {
	// changes holds, for each period, the change in the list's number of cards since the end of the previous
	// period.
	changes map[int]int
	// kept is like changes, for the finished cards that stay in the list even if they or the list are archived.
	kept  map[int]int
	stays []int64
}

// NewFlow refuses a request whose dates are wrong.
func NewFlow(request *boardlogv1.GetFlowRequest) (*Flow, error) {
	asked, err := parseDays(request.GetFromDate(), request.GetToDate())
	return &Flow{
		request: request, days: asked, calendar: calendar(cmp.Or(request.GetPeriod(), boardlogv1.Period_PERIOD_DAY)),
		cards: map[string][]step{}, archivings: map[string][]step{}, stepped: days{lastDay, firstDay},
		lists: map[string]*listFlow{},
	}, err
}

// Needs says what to read.
func (f *Flow) Needs() Needs {
	return Needs{Without: []string{"days", "counts", "type", "actor", "label", "assignee"}}
}

// Add takes in a page's steps.
func (f *Flow) Add(page *Page) error {
	only := f.request.GetCardId()
	return page.eachStep(func(next step) {
		if next.cardID == "" {
			f.archivings[next.listID] = append(f.archivings[next.listID], next)
		} else if only == "" || only == next.cardID {
			f.cards[next.cardID] = append(f.cards[next.cardID], next)
			f.stepped = days{min(f.stepped.from, next.day), max(f.stepped.to, next.day)}
		}
	})
}

// Result returns the flow, without names. Call it once. now is in the board's time zone, and
// openListIDs are the lists that are not archived, in order.
func (f *Flow) Result(now time.Time, openListIDs []string) (*boardlogv1.GetFlowResponse, error) {
	if f.request.GetToDate() == "" {
		_, offset := now.Zone()
		f.days.to = max(dayOf(now.Unix(), offset), f.stepped.to, f.days.from)
	}
	if f.request.GetFromDate() == "" {
		f.days.from = min(f.stepped.from, f.days.to)
	}
	f.periods = f.period(f.days.to) + 1
	if f.periods > limits.FlowPeriods.Max {
		return nil, tooLarge(limits.FlowPeriods)
	}
	response := &boardlogv1.GetFlowResponse{Throughput: make([]uint32, f.periods)}
	for period := range f.periods {
		response.Periods = append(response.Periods, f.calendar.name(f.calendar.number(f.days.from)+period))
	}
	var cycles []int64
	team := workflow{f.request.GetStartListIds(), f.request.GetDoneListIds()}
	for _, steps := range f.cards {
		f.follow(inOrder(steps), team)
		steps = withoutUndone(steps)
		eachStay(steps, func(listID string, stay span) {
			if f.days.hold(stay.day) {
				f.list(listID).stays = append(f.list(listID).stays, stay.micros)
			}
		})
		team.eachFinish(steps, func(finished finish) {
			if f.days.hold(finished.day) {
				response.Throughput[f.period(finished.day)]++
				if finished.started {
					cycles = append(cycles, finished.micros)
				}
			}
		})
	}
	response.CycleTime = summarize(cycles)
	var err error
	response.Lists, err = f.listFlows(openListIDs)
	return response, err
}

// inOrder sorts steps by seq. It also keeps their days from going backward after a change of time zone, or a
// card could leave a list before it arrived.
func inOrder(steps []step) []step {
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.seq, b.seq) })
	for i := 1; i < len(steps); i++ {
		steps[i].day = max(steps[i].day, steps[i-1].day)
	}
	return steps
}

// period returns the index of a day's period. Days before the range fall in the first.
func (f *Flow) period(d day) int {
	return f.calendar.number(max(d, f.days.from)) - f.calendar.number(f.days.from)
}

func (f *Flow) list(listID string) *listFlow {
	if f.lists[listID] == nil {
		f.lists[listID] = &listFlow{changes: map[int]int{}, kept: map[int]int{}}
	}
	return f.lists[listID]
}

// follow counts a card in the lists that showed it at the time, even if those moves were undone later.
func (f *Flow) follow(steps []step, team workflow) {
	var from map[int]int
	for _, next := range steps {
		if next.day > f.days.to {
			return
		}
		var to map[int]int
		switch {
		case f.request.GetKeepFinished() && team.finished(next.place):
			to = f.list(next.listID).kept
		case next.shownIn() != "":
			to = f.list(next.listID).changes
		}
		period := f.period(next.day)
		if from != nil {
			from[period]--
		}
		if to != nil {
			to[period]++
		}
		from = to
	}
}

func (f *Flow) listFlows(openListIDs []string) ([]*boardlogv1.ListFlow, error) {
	others := maps.Clone(f.lists)
	for _, listID := range openListIDs {
		delete(others, listID)
	}
	var flows []*boardlogv1.ListFlow
	for i, listID := range slices.Concat(openListIDs, slices.Sorted(maps.Keys(others))) {
		flow := &boardlogv1.ListFlow{ListId: listID, Cards: f.cardsIn(listID), TimeInList: summarize(f.list(listID).stays)}
		if i < len(openListIDs) || slices.Max(flow.GetCards()) > 0 || flow.GetTimeInList().GetCount() > 0 {
			flows = append(flows, flow)
		}
		if len(flows)*f.periods > limits.FlowPoints.Max {
			return nil, tooLarge(limits.FlowPoints)
		}
	}
	return flows, nil
}

func (f *Flow) cardsIn(listID string) []uint32 {
	cards, changes, archivings := make([]uint32, f.periods), f.list(listID).changes, inOrder(f.archivings[listID])
	held, kept, hidden := 0, 0, false
	for period := range cards {
		for len(archivings) > 0 && archivings[0].day <= f.days.to && f.period(archivings[0].day) <= period {
			hidden, archivings = archivings[0].is(archived), archivings[1:]
		}
		held += changes[period]
		kept += f.list(listID).kept[period]
		cards[period] = uint32(kept)
		if !hidden {
			cards[period] += uint32(held)
		}
	}
	return cards
}

func summarize(micros []int64) *boardlogv1.Durations {
	if len(micros) == 0 {
		return &boardlogv1.Durations{}
	}
	slices.Sort(micros)
	percentile := func(percent int) *durationpb.Duration {
		length := micros[(percent*len(micros)+99)/100-1]
		return &durationpb.Duration{Seconds: length / 1e6, Nanos: int32(length % 1e6 * 1e3)}
	}
	return &boardlogv1.Durations{
		Count: uint32(len(micros)), P50: percentile(50), P85: percentile(85), P95: percentile(95), Max: percentile(100),
	}
}

func tooLarge(limit limits.Limit) error {
	err := limit.Passed()
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		refused.Message += "; ask for fewer days, or for months or years"
	}
	return err
}
