// Package board is the domain model. It defines a board's state, the commands that a board accepts,
// and the events that they produce. It does no I/O and has no clock or randomness of its own.
//
// Records and events are shared between states and goroutines, and never changed in place.
package board

import (
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// State is the records of a board or a workspace after some event. It never changes, so any
// number of goroutines may read it; Apply gives a new State that shares most of its memory.
type State struct {
	// copying serialises calls of fork, because copying a B-tree writes to the original to mark it as shared.
	copying sync.Mutex

	entries *btree.Map[string, Entry]
	// order maps orderKey(scope, rank, id) to the key of each ranked record.
	order *btree.Map[string, string]
	// tallies holds the size in bytes of each card and the number of unarchived cards in each list, by key.
	tallies *btree.Map[string, int]
	totals  totals
	// settings caches the board record, because every access check reads it.
	settings *boardlogv1.Board

	seq  uint64
	time time.Time
}

// Entry is a record and when it last changed. A card also counts as changed when a record under it changes.
type Entry struct {
	Record *boardlogv1.Record
	Seq    uint64
	// UnixMicro is the time of the last change that was not housekeeping.
	UnixMicro int64
}

// treeDegree is low to keep B-tree nodes small, because a request copies every node on the paths that it changes.
const treeDegree = 8

// Empty returns the state before the first event.
func Empty() *State {
	return &State{
		entries: btree.NewMap[string, Entry](treeDegree),
		order:   btree.NewMap[string, string](treeDegree),
		tallies: btree.NewMap[string, int](treeDegree),
	}
}

// Seq returns the number of the last event applied.
func (s *State) Seq() uint64 { return s.seq }

// Time returns the time of the last event applied.
func (s *State) Time() time.Time { return s.time }

// Len returns the number of records.
func (s *State) Len() int { return s.entries.Len() }

// Get returns the record at key, or nil.
func (s *State) Get(key string) *boardlogv1.Record { return s.Entry(key).Record }

// Entry returns the entry at key, or the zero Entry.
func (s *State) Entry(key string) Entry {
	entry, _ := s.entries.Get(key)
	return entry
}

// Board returns the board's settings, or nil if the board doesn't exist.
func (s *State) Board() *boardlogv1.Board { return s.settings }

// From yields the entries whose keys sort at or after key, in key order.
func (s *State) From(key string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		s.entries.Ascend(key, func(_ string, entry Entry) bool { return yield(entry) })
	}
}

// WithPrefix yields the records whose keys start with prefix, in key order.
func (s *State) WithPrefix(prefix string) iter.Seq[*boardlogv1.Record] {
	return func(yield func(*boardlogv1.Record) bool) {
		s.entries.Ascend(prefix, func(key string, entry Entry) bool {
			return strings.HasPrefix(key, prefix) && yield(entry.Record)
		})
	}
}

// Under yields every record that lies under key, at any depth, in key order.
func (s *State) Under(key string) iter.Seq[*boardlogv1.Record] { return s.WithPrefix(key + "/") }
