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

// notBefore returns the moment, put off until a time if it was earlier.
func (m moment) notBefore(at time.Time) moment {
	if m.at.Before(at) {
		m.at = at
	}
	return m
}

// step is one event to be. Its records are made only when it is played.
type step struct {
	moment
	eventType string
	key       string
	// edit changes a copy of the record at key, which has no value if there is none yet.
	// Leaving it with none removes it.
	edit func(*boardlogv1.Record)
	// also is a second record to put, or nil.
	also *boardlogv1.Record
}

// shared is a list, a label or a field: something that must exist before a card refers to it.
type shared struct {
	id      string
	created *step
}

// neededAt brings the creation forward to a time, if it was later, and returns the id.
func (s *shared) neededAt(at time.Time) string {
	if at.Before(s.created.at) {
		s.created.at = at
	}
	return s.id
}

// timeline is steps in any order, but for the board's creation, which is the first.
type timeline []*step

func (t *timeline) add(when moment, eventType, key string, edit func(*boardlogv1.Record)) *step {
	added := &step{moment: when, eventType: eventType, key: key, edit: edit}
	*t = append(*t, added)
	return added
}

func (t *timeline) create(when moment, eventType string, record *boardlogv1.Record) *step {
	return t.add(when, eventType, record.GetKey(), func(made *boardlogv1.Record) { made.Value = record.GetValue() })
}

// sort puts the steps in order of time, and those of one time in the order that they were added,
// except that what cards share comes first. Steps of unknown time go at the start.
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

// play returns the events of the steps that change something, and then the last one.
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
		// A short action can repeat a large card, so the file's size alone doesn't bound the events'.
		bytes += proto.Size(before) + proto.Size(after) + proto.Size(records[api.CardKey(imported.CardID)])
		if err := limits.NewBoardEventBytes.Check(bytes); err != nil {
			return nil, err
		}
		history.Add(imported)
	}
	history.Add(last)
	return history.Events(), nil
}
