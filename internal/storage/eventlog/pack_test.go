package eventlog_test

import (
	"context"
	"testing"
	"time"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestAPackOfOldCommitsWaitsWithTheColdReads(t *testing.T) {
	log := must(eventlog.Open(t.Context(), testenv.Connect(t, natsconn.Config{Dir: t.TempDir()}), testenv.Logger(t)))
	head := grow(t, log, one, eventlog.Mark{}, 200)
	for commit, err := range log.ReadEncoded(t.Context(), one, head, 1, head.Seq) {
		if err := log.SavePack(t.Context(), []*eventlog.Commit{must(commit, err)}); err != nil {
			t.Fatal(err)
		}
	}
	head.Seq, head.StreamSeq = head.Seq+1, 1_000_000
	must(log.Locate(t.Context(), one, head, 1))

	log.LimitColdReads(0)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := log.Locate(ctx, one, head, 1); err == nil {
		t.Error("a pack was read though no cold read may run")
	}
}
