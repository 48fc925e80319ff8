package checkpoint

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/system/broadcast"
	"github.com/boardlog/boardlog/projections/store"
)

// Store reads and writes one checkpoint, and remembers the last version that it saw.
// It is a lease.Store, and is safe for concurrent use.
type Store struct {
	database store.Store
	id       string
	last     atomic.Pointer[observation]
	changed  broadcast.Notifier
}

// observation is a checkpoint, and a time at which it was the newest.
type observation struct {
	checkpoint *Checkpoint
	at         time.Time
}

// NewStore returns the Store of the checkpoint with an id.
func NewStore(database store.Store, id string) *Store { return &Store{database: database, id: id} }

// Read returns the newest checkpoint. It is shared, so don't change it.
func (s *Store) Read(ctx context.Context) (*Checkpoint, error) {
	_, current, err := s.load(ctx)
	return current, err
}

// Cached returns the checkpoint that this process last read or wrote, and its age. It is shared, so
// don't change it. It is nil before the first read.
func (s *Store) Cached() (_ *Checkpoint, age time.Duration) {
	last := s.last.Load()
	if last == nil {
		return nil, 0
	}
	return last.checkpoint, time.Since(last.at)
}

// Changed returns a channel that is closed when this process next writes the checkpoint. Writes by
// other processes don't close it, so also poll.
func (s *Store) Changed() <-chan struct{} { return s.changed.Next() }

// Update changes the checkpoint without holding the lease. It may call change more than once.
func (s *Store) Update(ctx context.Context, change func(*Checkpoint) error) error {
	version, err := s.Load(ctx)
	if err != nil {
		return err
	}
	_, err = lease.Update(ctx, s, version, change)
	return err
}

// Load implements lease.Store.
func (s *Store) Load(ctx context.Context) (lease.Version, error) {
	version, _, err := s.load(ctx)
	return version, err
}

func (s *Store) load(ctx context.Context) (lease.Version, *Checkpoint, error) {
	askedAt := time.Now()
	stored, err := s.database.Checkpoint(ctx, s.id)
	if err != nil {
		return lease.Version{}, nil, err
	}
	version := lease.Version{Revision: stored.Revision, Data: stored.State}
	current := s.Decode(version)
	s.last.Store(&observation{current, askedAt})
	return version, current, nil
}

// Swap implements lease.Store.
func (s *Store) Swap(ctx context.Context, old lease.Version, next *Checkpoint) (lease.Version, error) {
	state, err := bson.Marshal(next)
	if err != nil {
		return lease.Version{}, err
	}
	stored, err := s.database.Swap(ctx, store.Checkpoint{ID: s.id, Revision: old.Revision, State: old.Data}, state)
	if errors.Is(err, store.ErrConflict) {
		return lease.Version{}, lease.ErrConflict
	}
	if err != nil {
		return lease.Version{}, err
	}
	version := lease.Version{Revision: stored.Revision, Data: stored.State}
	s.last.Store(&observation{s.Decode(version), time.Now()})
	s.changed.Notify()
	return version, nil
}

// Decode implements lease.Store. A missing or damaged checkpoint decodes as an empty one, which leads to a rebuild.
func (s *Store) Decode(version lease.Version) *Checkpoint {
	var decoded Checkpoint
	if version.Data == nil || bson.Unmarshal(version.Data, &decoded) != nil {
		return &Checkpoint{}
	}
	return &decoded
}
