package eventlog_test

import (
	"context"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
)

// lagging lists a stream's subjects as a replica would that has come only as far as info.
type lagging struct {
	jetstream.JetStream
	info *jetstream.StreamInfo
}

func (l lagging) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := l.JetStream.Stream(ctx, name)
	return laggingStream{stream, l.info}, err
}

type laggingStream struct {
	jetstream.Stream
	info *jetstream.StreamInfo
}

func (l laggingStream) Info(context.Context, ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	return l.info, nil
}

func TestAReplicaThatIsBehindCannotHideABoard(t *testing.T) {
	conn := testenv.Connect(t, natsconn.Config{Dir: t.TempDir()})
	log := must(eventlog.Open(t.Context(), conn, testenv.Logger(t)))
	grow(t, log, two, eventlog.Mark{}, 1)
	earlier := must(must(conn.JetStream.Stream(t.Context(), "BOARDLOG")).Info(t.Context(), jetstream.WithSubjectFilter(">")))
	grow(t, log, one, eventlog.Mark{}, 1)
	if keys := must(log.Histories(t.Context())); !slices.Equal(keys, []eventlog.Key{one, two}) {
		t.Errorf("the log has %v", keys)
	}
	conn.JetStream = lagging{conn.JetStream, earlier}
	if keys, err := log.Histories(t.Context()); refusal.ReasonOf(err) != refusal.Unavailable {
		t.Errorf("the replica's answer gave %v, %v", keys, err)
	}
}
