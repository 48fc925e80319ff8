package board

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// respreadRankBytes is the longest rank that respread assigns. It is below maxRankBytes, so that
// another respread is not needed soon.
const respreadRankBytes = maxRankBytes - 8

// placement is where a command wants a record among its siblings. The zero value is the end.
type placement struct {
	afterID, beforeID string
	first             bool
}

type cardPlacer interface {
	GetAfterCardId() string
	GetBeforeCardId() string
	GetFirst() bool
}

func amongCards(command cardPlacer) placement {
	return placement{command.GetAfterCardId(), command.GetBeforeCardId(), command.GetFirst()}
}

// gap is a position between two siblings in one scope. The record that is being placed is ignored.
type gap struct {
	state      *State
	scope, key string
	// pivot is an order key that sorts between the siblings on the two sides of the gap.
	pivot string
}

// place sets the rank of record so that it sorts at the requested position. A record that is
// already there keeps its rank. record is modified, so it must not be shared yet.
func (tx *transaction) place(record *boardlogv1.Record, where placement) error {
	if where.afterID != "" && where.beforeID != "" || where.first && where.afterID+where.beforeID != "" {
		return invalid("give at most one of after, before and first")
	}
	spot := tx.state.gapFor(record, where)
	low, high := spot.bounds(0)
	scope, rank := placeOf(spot.key, tx.state.Get(spot.key))
	if scope != spot.scope || rank <= low || high != "" && rank >= high {
		rank = RankBetween(low, high)
		if rank == "" || len(rank) > maxRankBytes {
			return tx.respread(spot, record)
		}
	}
	schema.SetRank(record, rank)
	return nil
}

// placeAgain positions a record that an undo restores. The record keeps its old rank, unless a
// sibling now has that rank. In that case the record goes just after the sibling.
func (tx *transaction) placeAgain(record *boardlogv1.Record) error {
	scope, rank := placeOf(record.GetKey(), record)
	if scope == "" {
		return nil
	}
	spot := gap{tx.state, scope, record.GetKey(), orderKey(scope, rank, "")}
	for _, next := range spot.side(tx.state.order.Ascend, 1) {
		if rankOf(next) == rank {
			return tx.place(record, placement{afterID: api.IDOf(next.GetKey())})
		}
	}
	return nil
}

func (s *State) gapFor(record *boardlogv1.Record, where placement) gap {
	key := record.GetKey()
	scope, _ := placeOf(key, record)
	spot := gap{state: s, scope: scope, key: key, pivot: scope + orderSeparator}
	if where.first {
		return spot
	}
	neighbourID := cmp.Or(where.afterID, where.beforeID)
	neighbourKey := strings.TrimSuffix(key, api.IDOf(key)) + neighbourID
	switch neighbourScope, rank := placeOf(neighbourKey, s.Get(neighbourKey)); {
	case neighbourScope != scope:
		spot.pivot += "\xff"
	case where.afterID != "":
		spot.pivot = orderKey(scope, rank, neighbourID) + orderSeparator
	default:
		spot.pivot = orderKey(scope, rank, "")
	}
	return spot
}

// side returns up to n siblings in one direction, nearest first.
func (g gap) side(walk func(string, func(place, key string) bool), n int) []*boardlogv1.Record {
	var siblings []*boardlogv1.Record
	prefix := g.scope + orderSeparator
	walk(g.pivot, func(place, key string) bool {
		if !strings.HasPrefix(place, prefix) {
			return false
		}
		if key != g.key {
			siblings = append(siblings, g.state.Get(key))
		}
		return len(siblings) < n
	})
	return siblings
}

// bounds returns the nearest rank below and above the gap, after skipping skip siblings on each
// side. A rank is "" if that side has no more siblings.
func (g gap) bounds(skip int) (low, high string) {
	if below := g.side(g.state.order.Descend, skip+1); len(below) > skip {
		low = rankOf(below[skip])
	}
	if above := g.side(g.state.order.Ascend, skip+1); len(above) > skip {
		high = rankOf(above[skip])
	}
	return low, high
}

// respread makes room for record by giving new ranks to nearby siblings. It starts with one
// sibling on each side, and doubles that number until the new ranks are short enough.
func (tx *transaction) respread(spot gap, record *boardlogv1.Record) error {
	for reach := 1; ; reach *= 2 {
		low, high := spot.bounds(reach)
		if !isGap(low, high) {
			continue
		}
		below, above := spot.side(tx.state.order.Descend, reach), spot.side(tx.state.order.Ascend, reach)
		ranks := spread(nil, low, high, len(below)+1+len(above))
		if slices.ContainsFunc(ranks, func(rank string) bool { return len(rank) > respreadRankBytes }) {
			continue
		}
		schema.SetRank(record, ranks[len(below)])
		ranks = slices.Delete(ranks, len(below), len(below)+1)
		slices.Reverse(below)
		var changes []*boardlogv1.Change
		for i, neighbour := range slices.Concat(below, above) {
			neighbour = proto.CloneOf(neighbour)
			schema.SetRank(neighbour, ranks[i])
			changes = append(changes, tx.state.putting(neighbour)...)
		}
		return tx.emitEvent(&boardlogv1.Event{Type: api.EventRanksRespread, Changes: changes, Housekeeping: true}, "")
	}
}

func rankOf(record *boardlogv1.Record) string {
	_, rank := placeOf(record.GetKey(), record)
	return rank
}

func scopeOf(record *boardlogv1.Record) string {
	scope, _ := placeOf(record.GetKey(), record)
	return scope
}

func samePlace(a, b *boardlogv1.Record) bool {
	return scopeOf(a) == scopeOf(b) && rankOf(a) == rankOf(b)
}
