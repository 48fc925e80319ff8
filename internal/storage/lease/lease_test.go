package lease_test

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/system/fault"
)

// The tests run in synctest bubbles. So they wait for no real time, and fail if a goroutine is left over.

var timing = lease.Timing{Renew: time.Second, Expiry: 3 * time.Second, Poll: 250 * time.Millisecond, Release: 2 * time.Second}

// counter is a record that a lease protects.
type counter struct {
	Lease lease.State
	Count int
}

func (c *counter) LeaseState() lease.State         { return c.Lease }
func (c *counter) SetLeaseState(state lease.State) { c.Lease = state }

func increment(c *counter) { c.Count++ }

// memory is a lease.Store for one counter.
type memory struct {
	mu     sync.Mutex
	newest lease.Version
	swaps  int
	// swapErr, if set, fails every Swap.
	swapErr error
}

func (m *memory) Load(ctx context.Context) (lease.Version, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newest, ctx.Err()
}

func (m *memory) Swap(_ context.Context, old lease.Version, record *counter) (lease.Version, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.swapErr != nil {
		return lease.Version{}, m.swapErr
	}
	if old.Revision != m.newest.Revision {
		return lease.Version{}, lease.ErrConflict
	}
	data, err := json.Marshal(record)
	m.swaps++
	m.newest = lease.Version{Revision: strconv.Itoa(m.swaps), Data: data}
	return m.newest, err
}

func (m *memory) Decode(version lease.Version) *counter {
	var decoded counter
	if json.Unmarshal(version.Data, &decoded) != nil {
		return &counter{}
	}
	return &decoded
}

func (m *memory) change(change func(*memory)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(m)
}

func (m *memory) stored() *counter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.Decode(m.newest)
}

func (m *memory) candidate(holder string) *lease.Candidate[*counter] {
	return lease.NewCandidate(m, lease.Config{Holder: holder, Timing: timing})
}

// slowLoads reads the record at once, but is slow to return it.
type slowLoads struct{ *memory }

func (s slowLoads) Load(ctx context.Context) (lease.Version, error) {
	defer time.Sleep(2 * timing.Expiry)
	return s.memory.Load(ctx)
}

// timed calls Acquire or Seize, and checks how long that took.
func timed(t *testing.T, take func(context.Context) (*lease.Term[*counter], error), want time.Duration) *lease.Term[*counter] {
	t.Helper()
	start := time.Now()
	term, err := take(t.Context())
	if took := time.Since(start); err != nil || took != want {
		t.Fatalf("taking the lease took %s, want %s: %v", took, want, err)
	}
	return term
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestALeaseThatIsNotRenewedExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory)
		old := timed(t, store.candidate("a").Acquire, 0)
		wantError(t, old.Save(t.Context(), increment), nil)

		next := timed(t, store.candidate("b").Acquire, timing.Expiry)
		wantError(t, old.Save(t.Context(), increment), lease.ErrLost)
		if next.Number() <= old.Number() || next.Record().Count != 1 || store.stored().Count != 1 {
			t.Fatalf("after term %d, the store has %+v", old.Number(), store.stored())
		}
	})
}

func TestARenewedLeaseIsNotTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, waits := new(memory), 0
		term := timed(t, store.candidate("a").Acquire, 0)
		rival := lease.NewCandidate(store, lease.Config{Holder: "b", Timing: timing, OnWait: func() { waits++ }})
		err := term.Run(t.Context(), func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, err := rival.Acquire(ctx)
			return err
		}, func() {})
		wantError(t, err, context.DeadlineExceeded)
		if waits == 0 || store.stored().Lease.Holder != "a" {
			t.Fatalf("after %d waits, the store has %+v", waits, store.stored())
		}
	})
}

func TestASlowReadDoesNotCountTowardsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory)
		timed(t, store.candidate("a").Acquire, 0)
		// The second read ends long after the expiry, but began before it. So only the third one counts.
		rival := lease.NewCandidate(slowLoads{store}, lease.Config{Holder: "b", Timing: timing})
		timed(t, rival.Acquire, 3*2*timing.Expiry+2*timing.Poll)
	})
}

func TestOnlyOneOfManyCandidatesWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, winners := new(memory), make(chan string, 10)
		ctx, cancel := context.WithTimeout(t.Context(), timing.Expiry/2)
		defer cancel()
		var racing sync.WaitGroup
		for range cap(winners) {
			racing.Go(func() {
				holder := lease.NewHolder()
				if _, err := store.candidate(holder).Acquire(ctx); err == nil {
					winners <- holder
				}
			})
		}
		racing.Wait()
		if count := len(winners); count != 1 || <-winners != store.stored().Lease.Holder {
			t.Fatalf("%d won, and the store has %+v", count, store.stored())
		}
	})
}

func TestOnlyTheHolderCanRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory)
		holder, other := store.candidate("a"), store.candidate("b")
		term := timed(t, holder.Acquire, 0)
		other.Release(t.Context())
		wantError(t, term.Renew(t.Context()), nil)

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		holder.Release(ended)
		timed(t, other.Acquire, 0)
	})
}

func TestANewTermEndsTheHoldersOwnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder := new(memory).candidate("a")
		first := timed(t, holder.Acquire, 0)
		second := timed(t, holder.Acquire, 0)
		wantError(t, first.Renew(t.Context()), lease.ErrLost)
		wantError(t, second.Renew(t.Context()), nil)
	})
}

func TestTermsKeepRisingAfterTheRecordIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory)
		old := timed(t, store.candidate("a").Acquire, 0)
		time.Sleep(time.Second)
		store.change(func(m *memory) { m.newest = lease.Version{} })
		wantError(t, old.Renew(t.Context()), lease.ErrLost)
		if next := timed(t, store.candidate("b").Acquire, 0); next.Number() <= old.Number() {
			t.Fatalf("term %d follows term %d", next.Number(), old.Number())
		}
	})
}

func TestRepeatedLossesLengthenTheWaitForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory)
		loser, rival := store.candidate("a"), store.candidate("b")
		for _, factor := range []int{1, 2, 4, 8, 16, 16} {
			timed(t, rival.Seize, 0)
			loser.NoteLoss()
			timed(t, loser.Acquire, time.Duration(factor)*timing.Expiry)
		}
		time.Sleep(time.Hour)
		timed(t, rival.Seize, 0)
		timed(t, loser.Acquire, timing.Expiry)
	})
}

func TestACandidateThatCannotWorkLeavesTheLeaseFree(t *testing.T) {
	store, unable := new(memory), errors.New("the log is unreachable")
	config := lease.Config{Holder: "a", Timing: timing, CanWork: func(context.Context) error { return unable }}
	_, err := lease.NewCandidate(store, config).Acquire(t.Context())
	wantError(t, err, unable)
	if holder := store.stored().Lease.Holder; holder != "" {
		t.Fatalf("%s holds the lease", holder)
	}
}

func TestRunStopsTheWorkWhenARenewalFails(t *testing.T) {
	down := errors.New("the store is down")
	for want, cause := range map[error]func(*testing.T, *memory){
		lease.ErrLost: func(t *testing.T, m *memory) { timed(t, m.candidate("b").Seize, 0) },
		down:          func(_ *testing.T, m *memory) { m.change(func(m *memory) { m.swapErr = down }) },
	} {
		synctest.Test(t, func(t *testing.T) {
			store, start := new(memory), time.Now()
			term := timed(t, store.candidate("a").Acquire, 0)
			cause(t, store)
			wantError(t, term.Run(t.Context(), untilCancelled, func() {}), want)
			if took := time.Since(start); took != timing.Renew {
				t.Fatalf("the work went on for %s", took)
			}
		})
	}
}

func TestRunReturnsAPanicAsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := timed(t, new(memory).candidate("a").Acquire, 0)
		err := term.Run(t.Context(), func(context.Context) error { panic("out of range") }, func() {})
		if _, panicked := errors.AsType[*fault.Panic](err); !panicked {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAChangeByAnotherProcessReachesTheHolderWithARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory)
		term := timed(t, store.candidate("a").Acquire, 0)
		// The version is out of date, so the first attempt conflicts.
		_, err := lease.Update(t.Context(), store, lease.Version{}, func(c *counter) error {
			increment(c)
			return nil
		})
		wantError(t, err, nil)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		wantError(t, term.Run(ctx, untilCancelled, cancel), context.Canceled)
		if record := term.Record(); record.Count != 1 || record.Lease.Holder != "a" {
			t.Fatalf("the holder sees %+v", record)
		}
	})
}

func TestUpdateGivesUpAfterManyConflicts(t *testing.T) {
	store := &memory{swapErr: lease.ErrConflict}
	_, err := lease.Update(t.Context(), store, lease.Version{}, func(*counter) error { return nil })
	wantError(t, err, lease.ErrConflict)
}
