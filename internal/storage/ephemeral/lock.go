package ephemeral

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	// lockHeldFor bounds the work under a lock. It is shorter than lockExpiry, so the work has stopped before
	// another node takes over the lock.
	lockHeldFor = 8 * time.Second
	lockExpiry  = 12 * time.Second
	lockWait    = 20 * time.Second
	lockPoll    = 10 * time.Millisecond
)

// Exclusively runs a short piece of work while no other node or goroutine runs any under the same name.
func (s *Store) Exclusively(ctx context.Context, name string, work func(context.Context) error) error {
	candidate := lease.NewCandidate(lockStore{s, "lock." + name}, lease.Config{
		Holder: lease.NewHolder(), Timing: lease.Timing{Expiry: lockExpiry, Poll: lockPoll, Release: natsconn.Timeout},
	})
	defer candidate.Release(natsconn.Essential(ctx))
	waiting, stopWaiting := context.WithTimeout(ctx, lockWait)
	defer stopWaiting()
	if _, err := candidate.Acquire(waiting); err != nil {
		if waiting.Err() != nil && ctx.Err() == nil {
			return refusal.New(refusal.Busy, "too many changes to users at once; try again shortly")
		}
		return err
	}
	working, stopWorking := context.WithTimeout(ctx, lockHeldFor)
	defer stopWorking()
	err := work(working)
	if err != nil && working.Err() != nil {
		return natsconn.Unavailable(ctx, err)
	}
	return err
}

// lock is a lease that protects no data of its own.
type lock struct{ lease.State }

func (l *lock) LeaseState() lease.State         { return l.State }
func (l *lock) SetLeaseState(state lease.State) { l.State = state }

// lockStore implements lease.Store for one lock.
type lockStore struct {
	store *Store
	name  string
}

func (l lockStore) Load(ctx context.Context) (lease.Version, error) {
	entry, err := l.store.bucket.Get(ctx, keyOf(l.name))
	if errors.Is(err, jetstream.ErrStreamNotFound) || natsconn.IsDamaged(err) {
		// The bucket is disposable, so a lost lock counts as free.
		if err := l.store.Put(ctx, l.name, new(emptypb.Empty)); err != nil {
			return lease.Version{}, err
		}
		entry, err = l.store.bucket.Get(ctx, keyOf(l.name))
	}
	return lease.Version{Revision: strconv.FormatUint(entry.Revision, 10), Data: entry.Value}, err
}

func (l lockStore) Swap(ctx context.Context, old lease.Version, record *lock) (lease.Version, error) {
	value, err := json.Marshal(record)
	if err != nil {
		return old, err
	}
	revision, err := strconv.ParseUint(old.Revision, 10, 64)
	if err != nil {
		return old, err
	}
	revision, err = l.store.bucket.Update(ctx, keyOf(l.name), value, revision)
	if natsconn.IsSequenceConflict(err) {
		return old, lease.ErrConflict
	}
	return lease.Version{Revision: strconv.FormatUint(revision, 10), Data: value}, err
}

func (lockStore) Decode(version lease.Version) *lock {
	record := new(lock)
	_ = json.Unmarshal(version.Data, record) // An empty entry is a free lock.
	return record
}
