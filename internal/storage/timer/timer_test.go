package timer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/storage/timer"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// soleNode is a lease that is never lost.
type soleNode struct{ *statestore.Store }

func (n soleNode) Apply(ctx context.Context, writes ...statestore.Write) error {
	_, err := n.Store.Apply(ctx, writes...)
	return err
}

// ring is one call of Ring, which waits for the test's answer.
type ring struct {
	key    string
	at     time.Time
	answer chan error
}

func TestTimers(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := statestore.Open(t.Context(), testenv.Connect(t, natsconn.Config{URL: testenv.StartNATS(t).URL()}))
	must(err)
	rings := make(chan ring)
	load := func() *timer.Set {
		set, err := timer.Load(t.Context(), soleNode{store}, store, timer.Spec{
			Name: "test", Logger: testenv.Logger(t), FirstRetry: time.Millisecond,
			Ring: func(_ context.Context, key string, at, now time.Time) (time.Time, error) {
				if now.Before(at) {
					t.Errorf("%s rang early", key)
				}
				call := ring{key, at, make(chan error)}
				rings <- call
				return time.Time{}, <-call.answer
			},
		})
		must(err)
		return set
	}
	expect := func(key string, at time.Time) ring {
		t.Helper()
		call := <-rings
		if call.key != key || !call.at.Equal(at) {
			t.Errorf("%s rang for %v, want %s for %v", call.key, call.at, key, at)
		}
		return call
	}

	// The earliest time wins, and outlives the node that set it.
	now, crashed := time.Now(), load()
	for _, offset := range []time.Duration{time.Hour, -2 * time.Hour, -time.Hour} {
		must(crashed.NoLaterThan(t.Context(), "a", now.Add(offset)))
	}
	must(crashed.NoLaterThan(t.Context(), "later", now.Add(time.Hour)))
	timers := load()
	testenv.Background(t, func(ctx context.Context) { _ = timers.Run(ctx) })
	expect("a", now.Add(-2*time.Hour)).answer <- errors.New("not now")

	// A timer that is ringing holds up no other, and a time that is set meanwhile is kept.
	again := expect("a", now.Add(-2*time.Hour))
	soon := time.Now().Add(20 * time.Millisecond)
	must(timers.NoLaterThan(t.Context(), "a", soon))
	must(timers.NoLaterThan(t.Context(), "b", soon))
	expect("b", soon).answer <- nil
	again.answer <- nil
	expect("a", soon).answer <- nil

	testenv.Eventually(t, "only the timer that has not rung is stored", func() bool {
		keys, err := statestore.NewTable[*timestamppb.Timestamp](store, statestore.Optional, "timer-test").Keys(t.Context(), ">")
		return err == nil && len(keys) == 1 && keys[0] == "later"
	})
}
