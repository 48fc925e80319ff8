package eventlog_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestAReplicaThatIsBehindCannotHideABoard(t *testing.T) {
	var lagging atomic.Bool
	conn := testenv.Connect(t, natsconn.Config{URL: testenv.StartNATS(t).Proxy(t, func(subject, body string) (string, string) {
		if lagging.Load() && strings.Contains(body, `"subjects_filter":"\u003e"`) {
			return "replica", body
		}
		return subject, body
	})})
	log, client := must(eventlog.Open(t.Context(), conn, testenv.Logger(t))), conn.JetStream.Conn()
	grow(t, log, two, eventlog.Mark{}, 1)
	earlier := must(client.RequestWithContext(t.Context(), "$JS.API.STREAM.INFO.BOARDLOG", []byte(`{"subjects_filter":">"}`)))
	must(client.Subscribe("replica", func(request *nats.Msg) { _ = request.Respond(earlier.Data) }))
	grow(t, log, one, eventlog.Mark{}, 1)
	if keys := must(log.Histories(t.Context())); !slices.Equal(keys, []eventlog.Key{one, two}) {
		t.Errorf("the log has %v", keys)
	}
	lagging.Store(true)
	if keys, err := log.Histories(t.Context()); refusal.ReasonOf(err) != refusal.Unavailable {
		t.Errorf("the replica's answer gave %v, %v", keys, err)
	}
}
