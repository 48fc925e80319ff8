package reports

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// crowded returns events whose cards have so many labels each, of the longest ids, none of them twice.
func crowded(count, labels int) (events []*boardlogv1.Event) {
	for i := range count {
		card := &boardlogv1.CardContext{Id: fmt.Sprint("c", i), ListId: "l"}
		for label := range labels {
			card.LabelIds = append(card.LabelIds, fmt.Sprintf("%064d", i*labels+label))
		}
		events = append(events, &boardlogv1.Event{
			Seq: uint64(i + 1), Type: "card.created", Card: card, Time: timestamppb.New(time.Unix(int64(i)*3600, 0)),
			Changes: []*boardlogv1.Change{{Key: "cards/" + card.GetId(), After: &boardlogv1.Record{
				Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{ListId: "l"}},
			}}},
		})
	}
	return events
}

// stored holds pages as a store does.
type stored map[string][]byte

func (s stored) add(events []*boardlogv1.Event) error {
	for addition := range Additions("b", events) {
		page, err := ReadPage(s[addition.PageID])
		if err == nil {
			page, err = addition.To(page)
		}
		if err != nil {
			return err
		}
		s[addition.PageID] = must(bson.Marshal(page))
	}
	return nil
}

func (s stored) each(visit func(*Page) error) error {
	for _, document := range s {
		page, err := ReadPage(document)
		if err == nil {
			err = visit(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s stored) count(request *boardlogv1.CountEventsRequest) (*boardlogv1.CountEventsResponse, error) {
	count := must(NewCount(request))
	err := s.each(count.Add)
	return count.Result(), err
}

func TestPagesStaySmallAndExactHoweverManyLabelsCardsHave(t *testing.T) {
	for _, labels := range []int{sharedIDs - 1, 130} {
		events, pages := crowded(PageEvents, labels), stored{}
		for _, batch := range [][]*boardlogv1.Event{events[:300], events[:20], events[200:]} {
			if err := pages.add(batch); err != nil {
				t.Fatal(err)
			}
		}
		for id, document := range pages {
			if len(document) > 4<<20 {
				t.Fatalf("page %s has %d bytes", id, len(document))
			}
		}
		label := events[400].GetCard().GetLabelIds()[7]
		for request, want := range map[*boardlogv1.CountEventsRequest]uint64{
			{}: PageEvents, {LabelId: label}: 1, {LabelId: label[1:]}: 0, {LabelId: label, CardId: "c400"}: 1,
			{CardId: "c40", LabelId: label}: 0,
		} {
			if got := must(pages.count(request)).GetTotal(); got != want {
				t.Errorf("with %d labels, %v counts %d, want %d", labels, request, got, want)
			}
		}
		_, err := pages.count(&boardlogv1.CountEventsRequest{
			GroupBy: boardlogv1.GroupBy_GROUP_BY_LABEL, Period: boardlogv1.Period_PERIOD_DAY,
		})
		if refusal.ReasonOf(err) != refusal.TooLarge {
			t.Errorf("a report of every label and day gives %v", err)
		}
	}
}

func TestALostPageIsNotStartedAgainInTheMiddle(t *testing.T) {
	if err := (stored{}).add(crowded(10, 0)[4:]); err == nil || !strings.Contains(err.Error(), "1 to 4 are missing") {
		t.Fatal(err)
	}
}

func TestADamagedPageIsRefusedOrReadButNeverPanics(t *testing.T) {
	events, whole, random := crowded(6, 1), stored{}, rand.New(rand.NewPCG(1, 1))
	if err := whole.add(events[:5]); err != nil {
		t.Fatal(err)
	}
	refused := 0
	for range 2000 {
		page := must(ReadPage(append([]byte{}, whole["b/0"]...)))
		field := [][]byte{page.Days, page.Counts, page.Steps, page.Card.Cells, page.Label.Cells, page.List.Cells}[random.IntN(6)]
		field[random.IntN(len(field))] = byte(random.Uint32())
		damaged := stored{"b/0": must(bson.Marshal(page))}
		_, err := damaged.count(&boardlogv1.CountEventsRequest{
			CardId: "c1", ListId: "l", GroupBy: boardlogv1.GroupBy_GROUP_BY_LABEL,
		})
		flow := must(NewFlow(&boardlogv1.GetFlowRequest{FromDate: "1970-01-01", ToDate: "1970-01-03"}))
		if damaged.each(flow.Add) == nil {
			must(flow.Result(time.Time{}, nil))
		}
		if damaged.add(events) != nil || err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Fatal("no damage was noticed")
	}
}
