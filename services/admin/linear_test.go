package admin_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// countedSite counts the server's requests to JetStream for one board's commits, and for one high-water mark.
type countedSite struct {
	site
	boardReads, markReads atomic.Int64
}

func newCountedSite(t *testing.T, more ...servertest.Option) *countedSite {
	s, nats := new(countedSite), testenv.StartNATS(t)
	url := nats.Proxy(t, func(subject, body string) (string, string) {
		if strings.HasPrefix(subject, "$JS.API.") && strings.Contains(subject+body, "boardlog.log.board.") {
			s.boardReads.Add(1)
		}
		if strings.HasSuffix(subject, "GET.BOARDLOG_HEADS") && !strings.Contains(body, "head.user.") {
			s.markReads.Add(1)
		}
		return subject, body
	})
	s.Server = servertest.Start(t, append(more, servertest.WithNATS(url))...)
	s.LogEnv = testenv.Join(t, testenv.Connect(t, natsconn.Config{URL: nats.URL()}), boardcache.Config{})
	return s
}

func TestVerifyAsksJetStreamOnlyAboutTheBoardThatLostItsEnd(t *testing.T) {
	t.Parallel()
	const boards = 40
	s, ctx := newCountedSite(t), t.Context()
	for i := range boards {
		s.Operator.NewBoard(t, fmt.Sprint("b", i))
	}
	s.snapshot(t, "b1", func(*boardlogv1.Record) {})
	testenv.Eventually(t, "every board has a high-water mark", func() bool {
		marks := servertest.Must(s.Conn.Info(ctx, "BOARDLOG_HEADS", "boardlog.head.board.*"))
		return len(marks.State.Subjects) == boards
	})
	allAgree(t, s.Operator)

	s.boardReads.Store(0)
	s.markReads.Store(0)
	last := allAgree(t, s.Operator)
	if last.GetHistoriesDone() != boards || last.GetSnapshots() != 1 || s.boardReads.Load()+s.markReads.Load() > 0 {
		t.Errorf("%v took %d reads of a board and %d of a mark", last, s.boardReads.Load(), s.markReads.Load())
	}

	lost := servertest.Must(s.Log.Head(ctx, eventlog.Board("b7")))
	must(t, servertest.Must(s.Conn.JetStream.Stream(ctx, "BOARDLOG")).DeleteMsg(ctx, lost.StreamSeq))
	if _, got := verify(t, s.Operator, false); len(got) != 1 || !strings.Contains(got[0], "LOG b7") ||
		!strings.Contains(got[0], "the store has lost that commit") {
		t.Errorf("verify found %q", got)
	}
}

func TestReplayLogLoadsEachBoardOnceAndStillErases(t *testing.T) {
	t.Parallel()
	const boards, edits = 3, 20
	s := newCountedSite(t, servertest.WithMongo(), servertest.With(func(config *services.Config) {
		config.Role, config.CacheBytes = services.RoleAPI, 1
	}))
	for i := range boards {
		s.Operator.NewBoard(t, fmt.Sprint("b", i))
	}
	for i := range boards * edits {
		n := i % boards
		s.Operator.Do(t, fmt.Sprint("b", n), `{"renameList":{"listId":"todo","name":"secret-%d-%d"}}`, n, i)
	}
	replay := func() (text string) {
		stream := servertest.Must(s.Operator.Replay.ReplayLog(t.Context(), &boardlogv1.ReplayLogRequest{}))
		defer stream.Close()
		for {
			frame, err := stream.Receive()
			if errors.Is(err, io.EOF) {
				return text
			}
			must(t, err)
			text += frame.String()
		}
	}
	s.boardReads.Store(0)
	if text := replay(); !strings.Contains(text, "secret-0") || s.boardReads.Load() >= boards*edits/2 {
		t.Errorf("%d reads of a board gave %d bytes", s.boardReads.Load(), len(text))
	}

	s.Operator.Do(t, "b0", `{"redact":{"key":"lists/todo"}}`)
	servertest.Must(s.Operator.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "b1"}))
	text := replay()
	for i, want := range []bool{false, false, true} {
		if strings.Contains(text, fmt.Sprint("secret-", i)) != want {
			t.Errorf("the text of board %d is replayed: %v", i, !want)
		}
	}
}
