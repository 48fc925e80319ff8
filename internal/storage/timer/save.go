package timer

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/storage/statestore"
)

// A timer's entry is a timestamp. An empty one means that the timer has been cleared. It is stored before the entry is
// deleted, because only a write can be made conditional on the lease.
func isCleared(entry *timestamppb.Timestamp) bool { return entry.GetSeconds() == 0 }

// storable returns a wall-clock time that cannot be mistaken for a cleared timer.
func storable(at time.Time) time.Time {
	if at.Unix() < 1 {
		return time.Unix(1, 0)
	}
	return at.Round(0)
}

// save returns once every change made before the call is stored. Concurrent calls share a write.
func (s *Set) save(ctx context.Context) error {
	select {
	case s.saveTurn <- struct{}{}:
		defer func() { <-s.saveTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.saveFailure != nil {
		return s.saveFailure
	}
	writes, err := s.takeUnsaved()
	for err == nil && len(writes) > 0 {
		count := statestore.FirstBatch(writes)
		err = s.lease.Apply(ctx, writes[:count]...)
		writes = writes[count:]
	}
	s.saveFailure = err
	return err
}

func (s *Set) takeUnsaved() ([]statestore.Write, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var writes []statestore.Write
	for key := range s.unsaved {
		entry := new(timestamppb.Timestamp)
		if t := s.timers[key]; t != nil {
			entry = timestamppb.New(t.at)
		}
		write, err := s.table.Write(key, entry)
		if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}
	clear(s.unsaved)
	return writes, nil
}

// deleteCleared deletes a key's entry, unless the timer has been set again. If that fails, the next Load does it.
func (s *Set) deleteCleared(ctx context.Context, key string) {
	if entry, err := s.table.Get(ctx, key); err == nil && isCleared(entry.Value) {
		_ = s.table.DeleteAt(ctx, key, entry.Revision)
	}
}
