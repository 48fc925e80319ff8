package eventlog_test

import (
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestACommitThatAReadSkipsIsNoBreakInTheLog(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).Proxy(t, func(subject, body string) (string, string) {
		if strings.Contains(subject, "DIRECT.GET") {
			body = strings.Replace(body, `"seq":1,`, `"seq":2,`, 1)
		}
		return subject, body
	})
	log := must(eventlog.Open(t.Context(), testenv.Connect(t, natsconn.Config{URL: url}), testenv.Logger(t)))
	head := grow(t, log, one, grow(t, log, one, eventlog.Mark{}, 1), 1)

	_, readErr := readAll(t, log, one, head)
	_, scanErr := log.Scan(0).Next(t.Context(), head.StreamSeq)
	if refusal.ReasonOf(readErr) != refusal.Unavailable || refusal.ReasonOf(scanErr) != refusal.Unavailable {
		t.Errorf("a read gives %v, and a scan %v", readErr, scanErr)
	}
}
