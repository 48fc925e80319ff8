package replay

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// node serves a board "b" of five cards, one record to a page.
type node struct {
	*Service
	boards   *boardcache.Cache
	commands command.Service
}

func newNode(t *testing.T, cache boardcache.Config) node {
	env := testenv.Join(t, testenv.Log(t).Conn, cache)
	writer := command.NewWriter(env.Log, env.Boards, testenv.Logger(t))
	t.Cleanup(writer.Close)
	n := node{boards: env.Boards, commands: command.Service{Writer: writer}, Service: New(Config{
		Log: env.Log, Feed: env.Feed, Boards: env.Boards, Metrics: prometheus.NewRegistry(), Logger: testenv.Logger(t), FrameBytes: 1,
	})}
	n.do(t, `{"createBoard":{"name":"b"}}`, `{"createList":{"listId":"l","name":"List"}}`)
	for i := range 5 {
		n.do(t, fmt.Sprintf(`{"createCard":{"cardId":"c%d","listId":"l","title":"Card"}}`, i))
	}
	return n
}

// as returns the context of a call by an operator, who may read every board.
func as(t *testing.T, userID string) context.Context {
	ctx, request := telemetry.Shared(t.Context(), nil)
	request.SetUser(userID)
	return auth.WithUser(ctx, &boardlogv1.User{Id: userID, Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR})
}

func (n node) do(t *testing.T, commands ...string) {
	t.Helper()
	if _, err := n.commands.Submit(as(t, "usr_a"),
		&boardlogv1.SubmitRequest{BoardId: "b", Commands: boardtest.Parse(commands...)}); err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestOneUsersWorkIsRefusedWhileAnothersGoesOn(t *testing.T) {
	const share = 8 << 20
	n := newNode(t, boardcache.Config{WorkBytes: 6 * share, WorkWait: time.Nanosecond})
	for _, bytes := range []int{share, 1 << 40} {
		_, release, err := n.boards.Reserve(as(t, "usr_flood"), bytes)
		if err != nil {
			t.Fatal(err)
		}
		defer release()
	}
	for name, call := range map[string]func(context.Context) error{
		"a past": func(ctx context.Context) error {
			return errorOf(n.history.GetBoard(ctx, &boardlogv1.GetBoardRequest{
				BoardId: "b", At: &boardlogv1.GetBoardRequest_AtSeq{AtSeq: 3},
			}))
		},
		"a diff": func(ctx context.Context) error {
			return errorOf(n.history.DiffBoard(ctx, &boardlogv1.DiffBoardRequest{
				BoardId: "b", From: &boardlogv1.DiffBoardRequest_FromSeq{FromSeq: 4},
			}))
		},
		"a copy": func(ctx context.Context) error {
			return errorOf(n.commands.CopyBoard(ctx, &boardlogv1.CopyBoardRequest{BoardId: "b"}))
		},
		"an undo": func(ctx context.Context) error {
			return errorOf(n.commands.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: "b", Commands: boardtest.Parse(`{"undo":{"seq":7}}`)}))
		},
	} {
		if err := call(as(t, "usr_flood")); refusal.ReasonOf(err) != refusal.Busy {
			t.Errorf("%s past the user's share gave %v", name, err)
		}
		if err := call(as(t, "usr_a")); err != nil {
			t.Errorf("%s of another user gave %v", name, err)
		}
	}
	for name, request := range map[string]*boardlogv1.GetBoardRequest{
		"the present":         {BoardId: "b"},
		"the present by time": {BoardId: "b", At: &boardlogv1.GetBoardRequest_AtTime{AtTime: timestamppb.New(time.Now().Add(time.Hour))}},
		"a cached past":       {BoardId: "b", At: &boardlogv1.GetBoardRequest_AtSeq{AtSeq: 3}},
	} {
		if _, err := n.history.GetBoard(as(t, "usr_flood"), request); err != nil {
			t.Errorf("%s needs no memory, but gave %v", name, err)
		}
	}
}

func TestASlowSubscriberKeepsNoBoardAliveAndStillGetsOneState(t *testing.T) {
	n := newNode(t, boardcache.Config{})
	ctx, key := as(t, "usr_a"), eventlog.Board("b")
	view, err := n.boards.Current(ctx, key)
	if err != nil {
		t.Fatal(err)
	}
	want, cursor, state := slices.Collect(view.State.WithPrefix("")), view.Head.Cursor().String(), weak.Make(view.State)
	session := n.newSession(ctx)
	defer session.Close()
	if err := session.Subscribe(&boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: "b"}}}); err != nil {
		t.Fatal(err)
	}
	var got []*boardlogv1.Record
	for last := new(boardlogv1.WatchResponse); last.GetCursor() == ""; {
		frame, err := session.Poll(ctx)
		if frame == nil || frame.message.GetFirstRecords() != (got == nil) {
			t.Fatalf("after %d records came %v, %v", len(got), frame, err)
		}
		last, got = frame.message, append(got, frame.message.GetRecords()...)
		switch len(got) {
		case 1:
			n.do(t, `{"deleteCard":{"cardId":"c0"}}`, `{"deleteCard":{"cardId":"c4"}}`)
		case 2:
			n.boards.Forget(key)
			testenv.Eventually(t, "the board is collected", func() bool {
				runtime.GC()
				return state.Value() == nil
			})
		case len(want):
			if last.GetCursor() != cursor || last.GetCaughtUp() {
				t.Errorf("the records of %s end with %v", cursor, last)
			}
		}
	}
	if !slices.EqualFunc(got, want, func(a, b *boardlogv1.Record) bool { return proto.Equal(a, b) }) {
		t.Errorf("got %v, want %v", got, want)
	}
}
