package eventlog_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

type resetCounter struct{ resets atomic.Int32 }

func (*resetCounter) Observe(*eventlog.Commit) {}
func (c *resetCounter) Reset()                 { c.resets.Add(1) }

func TestAFeedNoticesThatTheLogsEndWasLostAndWrittenAgain(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t)
	var paused sync.RWMutex
	url := nats.Proxy(t, func(subject, body string) (string, string) {
		paused.RLock()
		defer paused.RUnlock()
		return subject, body
	})
	open := func(url string) *eventlog.Log {
		return must(eventlog.Open(t.Context(), testenv.Connect(t, natsconn.Config{URL: url}), testenv.Logger(t)))
	}
	log, observer := open(url), new(resetCounter)
	feed := must(log.Follow(t.Context()))
	testenv.Background(t, func(ctx context.Context) { feed.Run(ctx, observer) })
	grow(t, log, one, eventlog.Mark{}, 1)
	grow(t, log, two, eventlog.Mark{}, 1)
	must(feed.Wait(t.Context(), 1))

	paused.Lock()
	nats.Stop()
	nats.Files("BOARDLOG").CutOff(t, string(two))
	nats.Files("BOARDLOG").RemoveIndex(t)
	nats.Start()
	grow(t, open(nats.URL()), eventlog.Board("three"), eventlog.Mark{}, 1)
	paused.Unlock()
	testenv.Eventually(t, "the feed starts over", func() bool { return observer.resets.Load() > 0 })
}
