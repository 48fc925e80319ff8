package query

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// These work reports out from events in the plainest way, and share no code with the counters.

func dateOf(event *boardlogv1.Event) string {
	return event.GetTime().AsTime().In(time.FixedZone("", int(event.GetUtcOffsetSeconds()))).Format(time.DateOnly)
}

// periodLength is how much of a date names each kind of period.
var periodLength = []int{0, len("2026-03-08"), len("2026-03"), len("2026")}

func plainCount(
	histories map[string][]*boardlogv1.Event, request *boardlogv1.CountEventsRequest,
) *boardlogv1.CountEventsResponse {
	passes := func(wanted string, values ...string) bool { return wanted == "" || slices.Contains(values, wanted) }
	response, counts := new(boardlogv1.CountEventsResponse), map[[3]string]uint64{}
	for boardID, events := range histories {
		for _, event := range events {
			card, date := event.GetCard(), dateOf(event)
			if event.GetHousekeeping() || date < request.GetFromDate() || date > cmp.Or(request.GetToDate(), "9999") ||
				!passes(request.GetBoardId(), boardID) || !passes(request.GetCardId(), card.GetId()) ||
				!passes(request.GetType(), event.GetType()) || !passes(request.GetActorId(), event.GetActorId()) ||
				!passes(request.GetListId(), card.GetListId()) || !passes(request.GetLabelId(), card.GetLabelIds()...) ||
				!passes(request.GetAssigneeId(), card.GetAssigneeIds()...) {
				continue
			}
			response.Total++
			by := request.GetGroupBy()
			keys := [][]string{
				nil,
				{event.GetType()},
				{event.GetActorId()},
				{card.GetListId()},
				card.GetLabelIds(),
				card.GetAssigneeIds(),
				{boardID},
			}[by]
			if len(keys) == 0 {
				keys = []string{""}
			}
			for _, key := range keys {
				bucket := [3]string{date[:periodLength[request.GetPeriod()]], key}
				if key != "" && (by == boardlogv1.GroupBy_GROUP_BY_LIST || by == boardlogv1.GroupBy_GROUP_BY_LABEL) {
					bucket[2] = boardID
				}
				counts[bucket]++
			}
		}
	}
	for _, b := range slices.SortedFunc(maps.Keys(counts), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		response.Buckets = append(response.Buckets, &boardlogv1.Bucket{Period: b[0], Key: b[1], BoardId: b[2], Count: counts[b]})
	}
	return response
}

// plainCards returns how many cards each list showed at the end of a day.
func plainCards(events []*boardlogv1.Event, date string) map[string]uint32 {
	records := map[string]*boardlogv1.Record{}
	for _, event := range events {
		for _, change := range event.GetChanges() {
			if dateOf(event) <= date {
				records[change.GetKey()] = change.GetAfter()
			}
		}
	}
	shown := map[string]uint32{}
	for _, record := range records {
		if card := record.GetCard(); card != nil && !card.GetArchived() &&
			!records[api.ListKey(card.GetListId())].GetList().GetArchived() {
			shown[card.GetListId()]++
		}
	}
	return shown
}

// plainTimes is what a history without undos says of cards in a request's range.
type plainTimes struct {
	stays    map[string][]time.Duration
	finished map[string]uint32
	cycles   []time.Duration
}

func timesOf(events []*boardlogv1.Event, request *boardlogv1.GetFlowRequest) plainTimes {
	type life struct{ entered, started, finished, startedBefore *boardlogv1.Event }
	inRange := func(e *boardlogv1.Event) bool {
		return request.GetFromDate() <= dateOf(e) && dateOf(e) <= request.GetToDate()
	}
	between := func(a, b *boardlogv1.Event) time.Duration { return b.GetTime().AsTime().Sub(a.GetTime().AsTime()) }
	done := func(card *boardlogv1.Card) bool {
		return slices.Contains(request.GetDoneListIds(), card.GetListId()) || len(request.GetDoneListIds()) == 0 && card.GetDone()
	}
	times := plainTimes{stays: map[string][]time.Duration{}, finished: map[string]uint32{}}
	var lives []*life
	living := map[string]*life{}
	for _, event := range events {
		for _, change := range event.GetChanges() {
			before, after := change.GetBefore().GetCard(), change.GetAfter().GetCard()
			if before == nil && after == nil {
				continue
			}
			if before == nil {
				living[change.GetKey()] = new(life)
				lives = append(lives, living[change.GetKey()])
			}
			card := living[change.GetKey()]
			if before.GetListId() != after.GetListId() || before.GetArchived() != after.GetArchived() {
				if before != nil && !before.GetArchived() && inRange(event) {
					times.stays[before.GetListId()] = append(times.stays[before.GetListId()], between(card.entered, event))
				}
				card.entered = event
			}
			if card.started == nil && (len(request.GetStartListIds()) == 0 ||
				slices.Contains(request.GetStartListIds(), after.GetListId())) {
				card.started = event
			}
			if before != nil && after != nil && done(before) != done(after) {
				card.finished, card.startedBefore = event, card.started
				if done(before) {
					card.finished = nil
				}
			}
		}
	}
	for _, card := range lives {
		if card.finished != nil && inRange(card.finished) {
			times.finished[dateOf(card.finished)[:periodLength[request.GetPeriod()]]]++
			if card.startedBefore != nil {
				times.cycles = append(times.cycles, between(card.startedBefore, card.finished))
			}
		}
	}
	return times
}

func plainDurations(all []time.Duration) *boardlogv1.Durations {
	slices.Sort(all)
	covering := func(percent int) *durationpb.Duration {
		for i, length := range all {
			if 100*(i+1) >= percent*len(all) {
				return durationpb.New(length)
			}
		}
		return nil
	}
	return &boardlogv1.Durations{
		Count: uint32(len(all)), P50: covering(50), P85: covering(85), P95: covering(95), Max: covering(100),
	}
}
