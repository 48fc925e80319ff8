package schema

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func TestAnAllDayDateSpansItsDayInTheBoardsZone(t *testing.T) {
	// Santiago and Beirut skip a midnight each year, and Havana repeats one.
	for _, name := range []string{"UTC", "Pacific/Kiritimati", "Asia/Kathmandu", "America/Santiago", "America/Havana", "Asia/Beirut"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for date := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC); date.Year() == 2025; date = date.AddDate(0, 0, 1) {
			day, card := date.Format(time.DateOnly), new(boardlogv1.Card)
			for field, outward := range map[DateField]time.Duration{Start: -time.Second, Due: time.Second} {
				allDay, _ := field.OnDay(day, zone)
				field.Set(card, allDay)
				at := allDay.At.AsTime().In(zone)
				if field.Get(card).Day != day || at.Format(time.DateOnly) != day || at.Add(outward).Day() == at.Day() {
					t.Fatalf("%s on %s in %s is %v, at %v", field, day, name, field.Get(card), at)
				}
			}
		}
	}
}

func TestADayIsIgnoredOnceAnOlderBuildHasChangedItsInstant(t *testing.T) {
	allDay, _ := Due.OnDay("2027-03-01", time.UTC)
	at := allDay.At.AsTime()
	for _, changed := range []*timestamppb.Timestamp{nil, timestamppb.New(at.AddDate(0, 0, 1)), timestamppb.New(at.Add(time.Millisecond))} {
		item := new(boardlogv1.ChecklistItem)
		Due.Set(item, allDay)
		item.Due = changed
		if got := Due.Get(item); got != (Date{At: changed}) {
			t.Errorf("with the instant %v, the date is %v", changed, got)
		}
	}
}
