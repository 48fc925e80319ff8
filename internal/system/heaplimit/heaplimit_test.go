package heaplimit

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLimitRisesOnlyWhileMoreThanTheBudgetIsInUse(t *testing.T) {
	const budget = 64 << 20
	before := debug.SetMemoryLimit(-1)
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go Keep(ctx, budget)
		afterACollection := func() int64 {
			runtime.GC()
			time.Sleep(interval)
			synctest.Wait()
			return debug.SetMemoryLimit(-1)
		}
		held := make([]byte, 2*budget)
		if got := afterACollection(); got < 2*budget*5/4 || got > 3*budget {
			t.Errorf("with twice the budget in use, the limit is %d", got)
		}
		runtime.KeepAlive(held)
		if got := afterACollection(); got != budget {
			t.Errorf("with little in use, the limit is %d", got)
		}
	})
	if got := debug.SetMemoryLimit(-1); got != before {
		t.Errorf("afterwards, the limit is %d", got)
	}
}
