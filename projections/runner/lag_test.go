package runner

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

// The store is allowed one batch for every two that are written, and then runs freely.
func TestLagGrowsWhileWritesOutrunTheStoreAndThenRecovers(t *testing.T) {
	t.Parallel()
	const batch, rounds = 10, 3
	var slow atomic.Bool
	w, turns := mongoWorld(t), make(chan struct{}, rounds)
	n := w.start(titles{}, batchesOf(batch), tapping(func(ctx context.Context, step string) error {
		if step == "apply" && slow.Load() {
			select {
			case <-turns:
			case <-ctx.Done():
			}
		}
		return nil
	}))
	w.put("first", "card", "First")
	n.agrees()
	w.put("first", "card", "Second")
	n.agrees()

	slow.Store(true)
	for round := 1; round <= rounds; round++ {
		var commits []*eventlog.Commit
		for number := range 2 * batch {
			boardID := fmt.Sprint("board", number)
			commits = append(commits, w.commit(boardID, w.titled(boardID, "card", fmt.Sprint("Round ", round))))
		}
		w.append(commits...)
		turns <- struct{}{}
		// A batch that starts while the commits are being appended may be short.
		written := uint64(2 * batch * round)
		least, most := written/2, written-uint64(round)
		testenv.Eventually(t, "the status and the metrics show the lag", func() bool {
			live := n.described().GetLive()
			return len(turns) == 0 && least <= live.GetLag() && live.GetLag() <= most && live.GetLagSeconds() > 0 &&
				n.gauge("lag_commits") == float64(live.GetLag()) && n.gauge("lag_seconds") > 0
		})
	}

	close(turns)
	n.agrees()
	testenv.Eventually(t, "the lag is gone", func() bool {
		return n.described().GetLive().GetLag() == 0 && n.gauge("lag_commits") == 0 && n.gauge("lag_seconds") == 0
	})
}
