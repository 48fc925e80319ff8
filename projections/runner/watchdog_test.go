package runner

import (
	"testing"
	"time"

	"github.com/boardlog/boardlog/projections/internal/checkpoint"
)

func TestACallerWaitsForAsLongAsTheIndexFills(t *testing.T) {
	var filled uint64
	now, current := time.Now(), new(checkpoint.Checkpoint)
	w := &watchdog{timing: defaultTiming, indexFill: func() uint64 { return filled }, startedAt: now, movedAt: now}
	checkLater := func() error {
		now = now.Add(defaultTiming.stalled + time.Second)
		current.Lease.Beat++
		return w.check(current, now)
	}
	for filled = 1; filled < 4; filled++ {
		if err := checkLater(); err != nil {
			t.Fatal(err)
		}
	}
	filled--
	if checkLater() == nil {
		t.Error("the caller goes on waiting, though nothing moves")
	}
}
