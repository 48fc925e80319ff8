package migrationsfree

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// message is a line of messages.jsonl: a stream's settings, or the next message of that stream.
type message struct {
	Stream  *jetstream.StreamConfig `json:"stream,omitempty"`
	Seq     uint64                  `json:"seq,omitempty"`
	Subject string                  `json:"subject,omitempty"`
	Header  nats.Header             `json:"header,omitempty"`
	Data    []byte                  `json:"data,omitempty"`
}

// expectation is a line of expected.jsonl. Messages of the API are in its JSON.
type expectation struct {
	// Token is that of User.
	Token string          `json:"token,omitempty"`
	User  json.RawMessage `json:"user,omitempty"`
	// Of is the key of a history, such as "board.main", which has the Event or ends with the Record.
	Of     string          `json:"of,omitempty"`
	Event  json.RawMessage `json:"event,omitempty"`
	Record json.RawMessage `json:"record,omitempty"`
	// Request was made with Token, and given Cursor.
	Request json.RawMessage `json:"request,omitempty"`
	Cursor  string          `json:"cursor,omitempty"`
	// Invitation is the code of an invitation that the user of Token can accept.
	Invitation string `json:"invitation,omitempty"`
	// OperatorInvitation is the code of an invitation that an operator made, for someone who has no account.
	OperatorInvitation string `json:"operatorInvitation,omitempty"`
	// Audit is an entry of the audit log.
	Audit json.RawMessage `json:"audit,omitempty"`
	// Inbox, Watches and Settings are what NotificationService answered to Token.
	Inbox    json.RawMessage `json:"inbox,omitempty"`
	Watches  json.RawMessage `json:"watches,omitempty"`
	Settings json.RawMessage `json:"settings,omitempty"`
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeLines[Line any](t *testing.T, path string, lines []Line) {
	var text bytes.Buffer
	for _, line := range lines {
		must(t, json.NewEncoder(&text).Encode(line))
	}
	must(t, os.WriteFile(path, text.Bytes(), 0o644))
}

func readLines[Line any](t *testing.T, path string) (lines []Line) {
	for decoder := json.NewDecoder(bytes.NewReader(servertest.Must(os.ReadFile(path)))); ; {
		var line Line
		err := decoder.Decode(&line)
		if errors.Is(err, io.EOF) {
			return lines
		}
		must(t, err)
		lines = append(lines, line)
	}
}

// dump returns every stream whose messages don't expire, without what NATS itself adds.
func dump(t *testing.T, from jetstream.JetStream) (messages []message) {
	var names []string
	for name := range from.StreamNames(t.Context()).Name() {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		stream := servertest.Must(from.Stream(t.Context(), name))
		info := stream.CachedInfo()
		if info.Config.MaxAge > 0 {
			continue
		}
		maps.DeleteFunc(info.Config.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, "_nats.") })
		messages = append(messages, message{Stream: &info.Config})
		for seq := uint64(1); seq <= info.State.LastSeq; seq++ {
			stored, err := stream.GetMsg(t.Context(), seq)
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				continue
			}
			must(t, err)
			if stored.Subject == "boardlog.snapshot.reserve" { // It only takes up room.
				continue
			}
			maps.DeleteFunc(stored.Header, func(key string, _ []string) bool { return strings.HasPrefix(key, "Nats-") })
			messages = append(messages, message{Seq: seq, Subject: stored.Subject, Header: stored.Header, Data: stored.Data})
		}
	}
	return messages
}

// thaw stores messages again. Snapshots name commits by stream sequence, so it keeps the gaps
// that purges have left.
func thaw(t *testing.T, into jetstream.JetStream, messages []message) {
	var stream jetstream.Stream
	for _, line := range messages {
		if line.Stream != nil {
			stream = servertest.Must(into.CreateStream(t.Context(), *line.Stream))
			continue
		}
		for {
			ack := servertest.Must(into.PublishMsg(t.Context(), &nats.Msg{Subject: line.Subject, Header: line.Header, Data: line.Data}))
			if ack.Sequence >= line.Seq {
				break
			}
			// Elsewhere, a subject's next message takes the place of its last.
			if stream.CachedInfo().Config.MaxMsgsPerSubject != 1 {
				must(t, stream.DeleteMsg(t.Context(), ack.Sequence))
			}
		}
	}
}
