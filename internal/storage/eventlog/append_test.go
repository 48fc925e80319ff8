package eventlog_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

// The log has no Monitor here, so nothing checks for room before the batch.
func TestABatchThatAFullStoreCutsInTwoIsNotRetriedAsAConflict(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t, func(options *server.Options) { options.JetStreamMaxStore = 100_000 })
	log, err := eventlog.Open(t.Context(), testenv.Connect(t, natsconn.Config{URL: nats.URL()}), testenv.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	var commits []*eventlog.Commit
	for _, boardID := range []string{"first", "second"} {
		event := &boardlogv1.Event{Seq: 1, Time: timestamppb.Now(), Type: strings.Repeat("x", 150_000)}
		commit, err := eventlog.NewCommit(eventlog.Board(boardID), eventlog.Mark{}, []*boardlogv1.Event{event}, nil)
		if err != nil {
			t.Fatal(err)
		}
		commits = append(commits, commit)
	}
	err = log.Append(t.Context(), commits...)
	if errors.Is(err, eventlog.ErrAppendUnconfirmed) || refusal.ReasonOf(err) != refusal.Quarantined {
		t.Errorf("the append gives %v", err)
	}
}
