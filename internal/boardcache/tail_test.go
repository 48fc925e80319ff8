package boardcache_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestAQuietBoardIsReadFromItsTail(t *testing.T) {
	env := testenv.Log(t)
	quiet, busy := newHistory(t, env, "quiet", 5), newHistory(t, env, "busy", 5)
	var events []*boardlogv1.Event
	var third eventlog.Mark
	for i := range 14 {
		for range 20 {
			busy.commit(t, 1)
		}
		if i > 3 {
			env.Boards.Observe(&eventlog.Commit{Key: eventlog.Board("large"), Size: 8 << 20})
		}
		if events = append(events, quiet.commit(t, 1+i%2)...); i == 2 {
			third = quiet.view.Head
		}
	}
	snapshots := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG_SNAPSHOTS"))
	testenv.Eventually(t, "there is a tail", func() bool {
		_, err := snapshots.GetLastMsgForSubject(t.Context(), "boardlog.snapshot.board.quiet.tail.0")
		return err == nil
	})
	readAll := func() (read []*boardlogv1.Event, err error) {
		for commit, err := range env.Log.Read(t.Context(), quiet.key, eventlog.Mark{}, quiet.view.Head) {
			if err != nil {
				return nil, err
			}
			read = append(read, commit.Events...)
		}
		return read, nil
	}

	// With a commit gone from the log, only its copy can give the whole history.
	if err := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), third.StreamSeq); err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(must(readAll()), events, func(a, b *boardlogv1.Event) bool { return proto.Equal(a, b) }) {
		t.Error("the tail and the log after it differ from what was written")
	}
	for _, event := range events {
		if commit := must(env.Log.Locate(t.Context(), quiet.key, quiet.view.Head, event.GetSeq())); commit.Tag != event.GetTag() {
			t.Errorf("event %d was found in commit %v", event.GetSeq(), commit.Mark)
		}
	}
	if err := env.Log.DeleteSnapshots(t.Context(), quiet.key); err != nil {
		t.Fatal(err)
	}
	if _, err := readAll(); refusal.ReasonOf(err) != refusal.Quarantined {
		t.Errorf("without the tail, the read gave %v", err)
	}
}
