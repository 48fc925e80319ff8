package query

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
)

// zonesApart is the most that the clocks of two time zones differ.
const zonesApart = 26 * time.Hour

// dueRange is the range of due dates that a search asks for, with the reader's zone for all-day dates.
//
// The index holds the end of an all-day date in its board's zone. For another zone, the query reads a wider range,
// and keep then selects the cards.
type dueRange struct {
	from, before *timestamppb.Timestamp
	// zone is nil if the indexed instants apply as they are.
	zone *time.Location
}

func parseDueRange(request *boardlogv1.SearchCardsRequest) (dueRange, error) {
	due, name := dueRange{from: request.GetDueFrom(), before: request.GetDueBefore()}, request.GetAllDayZone()
	if name == "" {
		return due, nil
	}
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		if seconds < -12*60*60 || seconds > 14*60*60 {
			return due, refusal.New(refusal.Invalid, "allDayZone is %q, and a UTC offset must lie from -12:00 to +14:00", name)
		}
		due.zone = time.FixedZone(name, seconds)
		return due, nil
	}
	zone, err := time.LoadLocation(board.ZoneName(name))
	if err != nil || name == "Local" {
		return due, refusal.New(refusal.Invalid, "allDayZone is %q, and must be an IANA name such as Europe/Berlin", name)
	}
	due.zone = zone
	return due, nil
}

// dueMargin returns how far beyond each end of a request's range the query must read.
func dueMargin(request *boardlogv1.SearchCardsRequest) time.Duration {
	if request.GetAllDayZone() == "" {
		return 0
	}
	return zonesApart
}

func (r dueRange) keep(card *documents.Card) bool {
	if r.zone == nil || card.Due == nil {
		return true
	}
	at := *card.Due
	if date, ok := schema.Due.OnDay(card.DueDay, r.zone); ok {
		at = date.At.AsTime()
	}
	return (r.from == nil || !at.Before(r.from.AsTime())) && (r.before == nil || at.Before(r.before.AsTime()))
}
