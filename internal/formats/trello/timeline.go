package trello

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

// moment is when something happened and who did it. Either may be unknown, and is then zero.
type moment struct {
	at      time.Time
	actorID string
}

// notBefore returns the moment with its time raised to at, if it was earlier.
func (m moment) notBefore(at time.Time) moment {
	if m.at.Before(at) {
		m.at = at
	}
	return m
}

// step is a planned event. Its records are built only when timeline.play runs.
type step struct {
	moment
	eventType string
	key       string
	// edit modifies a copy of the record at key. If the record doesn't exist yet, the copy has no
	// value. If edit leaves the copy without a value, the record is removed.
	edit func(*boardlogv1.Record)
	// also is a second record that the event stores, such as a new card's description. It is nil if there is none.
	also *boardlogv1.Record
}

// shared is a list, a label or a field: something that must exist before a card refers to it.
type shared struct {
	id      string
	created *step
}

// neededAt makes sure that s is created no later than at, and returns the id of s.
func (s *shared) neededAt(at time.Time) string {
	if at.Before(s.created.at) {
		s.created.at = at
	}
	return s.id
}

// timeline holds the planned steps. The first creates the board, and the others may be in any order.
type timeline []*step

func (t *timeline) add(when moment, eventType, key string, edit func(*boardlogv1.Record)) *step {
	added := &step{moment: when, eventType: eventType, key: key, edit: edit}
	*t = append(*t, added)
	return added
}

func (t *timeline) create(when moment, eventType string, record *boardlogv1.Record) *step {
	return t.add(when, eventType, record.GetKey(), func(made *boardlogv1.Record) { made.Value = record.GetValue() })
}

// sort orders the steps by time. Among steps with the same time, steps on cards come last, and
// otherwise the order is kept. Steps with an unknown time get the earliest time.
func (t timeline) sort(now time.Time) {
	start := now
	for _, step := range t {
		if !step.at.IsZero() && step.at.Before(start) {
			start = step.at
		}
	}
	t[0].at = start
	for _, step := range t {
		step.moment = step.notBefore(start)
	}
	onCard := func(s *step) int { return min(len(api.CardIDOf(s.key)), 1) }
	slices.SortStableFunc(t, func(a, b *step) int { return cmp.Or(a.at.Compare(b.at), onCard(a)-onCard(b)) })
}

// play turns the steps into events, and appends last. It skips steps that change nothing.
func (t timeline) play(now time.Time, last board.ImportedEvent) ([]*boardlogv1.Event, error) {
	t.sort(now)
	history, records, bytes := board.NewHistory(), map[string]*boardlogv1.Record{}, 0
	for i, step := range t {
		before := records[step.key]
		after := &boardlogv1.Record{Key: step.key}
		if before != nil {
			after = proto.CloneOf(before)
		}
		step.edit(after)
		imported := board.ImportedEvent{
			Type: step.eventType, Time: step.at, ActorID: step.actorID,
			RequestID: "trello-" + strconv.Itoa(i+1), CardID: api.CardIDOf(step.key),
		}
		if after.GetValue() == nil {
			after, imported.Remove = nil, []string{step.key}
		} else {
			imported.Put = []*boardlogv1.Record{after}
		}
		if proto.Equal(before, after) {
			continue
		}
		records[step.key] = after
		if step.also != nil {
			records[step.also.GetKey()], imported.Put = step.also, append(imported.Put, step.also)
		}
		// A short action can produce an event that holds a large card, so limiting the file's size is not enough.
		bytes += proto.Size(before) + proto.Size(after) + proto.Size(records[api.CardKey(imported.CardID)])
		if err := limits.NewBoardEventBytes.Check(bytes); err != nil {
			return nil, err
		}
		history.Add(imported)
	}
	history.Add(last)
	return history.Events(), nil
}
