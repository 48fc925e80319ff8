package replay

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sharingNode passes each commit to its Service itself, in place of the feed, so that a test can count wake-ups.
type sharingNode struct {
	*Service
	env      *testenv.LogEnv
	commands command.Service
}

// newSharingNode has the workspaces "w1" and "w2", which usr_a owns and usr_b may see.
func newSharingNode(t *testing.T) sharingNode {
	env := testenv.Log(t)
	writer := command.NewWriter(env.Log, env.Boards, testenv.Logger(t))
	t.Cleanup(writer.Close)
	n := sharingNode{env: env, commands: command.Service{Writer: writer}, Service: New(Config{
		Log: env.Log, Feed: env.Feed, Boards: env.Boards, Metrics: prometheus.NewRegistry(), Logger: testenv.Logger(t),
	})}
	for _, id := range []string{"w1", "w2"} {
		n.onWorkspace(t, id, `{"createWorkspace":{"name":"Team"}},{"setMember":{"userId":"usr_b","role":"ROLE_VIEWER"}}`)
	}
	return n
}

func (n sharingNode) onWorkspace(t *testing.T, id, commands string) {
	parsed, key := new(boardlogv1.SubmitWorkspaceRequest), eventlog.Workspace(id)
	if err := protojson.Unmarshal([]byte(`{"commands":[`+commands+`]}`), parsed); err != nil {
		t.Fatal(err)
	}
	view := must(n.env.Boards.Current(t.Context(), key))
	request := board.Request{
		ID: ids.New(), Target: id, Now: time.Now(), NewID: ids.New, Caller: board.Caller{ID: "usr_a"},
	}
	events := must(board.DecideWorkspace(view.State, request, parsed.GetCommands())).Events
	commit := must(eventlog.NewCommit(key, view.Head, events, []*stored.Receipt{{FirstSeq: events[0].GetSeq()}}))
	if err := n.env.Log.Append(t.Context(), commit); err != nil {
		t.Fatal(err)
	}
	n.env.Boards.Observe(commit)
	n.Observe(commit)
}

func (n sharingNode) onBoard(t *testing.T, id string, commands ...string) {
	request := &boardlogv1.SubmitRequest{BoardId: id, Commands: boardtest.Parse(commands...)}
	position := must(api.ParseCursor(must(n.commands.Submit(as(t, "usr_a"), request)).GetPosition()))
	n.Observe(must(n.env.Log.CommitAt(t.Context(), eventlog.Board(id), position.Seq)))
}

func (n sharingNode) newBoard(t *testing.T, id, workspaceID, visibility string) {
	n.onBoard(t, id, fmt.Sprintf(`{"createBoard":{"name":"b","workspaceId":%q}}`, workspaceID),
		fmt.Sprintf(`{"updateBoard":{"visibility":%q}}`, visibility))
}

type watcher struct {
	*Session
	wakes int
}

func (n sharingNode) watch(t *testing.T, userID, boardID string) *watcher {
	w := &watcher{Session: n.newSession(auth.WithUser(t.Context(), &boardlogv1.User{Id: userID}))}
	w.notify = func() { w.wakes++ }
	t.Cleanup(w.Close)
	if err := w.Subscribe(&boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: boardID}}}); err != nil {
		t.Fatal(err)
	}
	w.catchUp(t)
	return w
}

func (w *watcher) catchUp(t *testing.T) {
	for frame := new(Frame); frame != nil; {
		frame = must(w.Poll(t.Context()))
	}
	w.wakes = 0
}

func TestAWorkspaceWakesOnlyTheSubscribersOfItsSharedBoards(t *testing.T) {
	n := newSharingNode(t)
	n.newBoard(t, "shared", "w1", "VISIBILITY_WORKSPACE")
	n.newBoard(t, "private", "w1", "VISIBILITY_PRIVATE")
	n.newBoard(t, "moved", "w1", "VISIBILITY_WORKSPACE")
	shared, private, moved := n.watch(t, "usr_b", "shared"), n.watch(t, "usr_a", "private"), n.watch(t, "usr_b", "moved")
	n.onBoard(t, "moved", `{"transferBoard":{"workspaceId":"w2"}}`,
		`{"updateBoard":{"visibility":"VISIBILITY_WORKSPACE"}}`)
	moved.catchUp(t)

	for workspaceID, removed := range map[string]*watcher{"w1": shared, "w2": moved} {
		n.onWorkspace(t, workspaceID, `{"removeMember":{"userId":"usr_b"}}`)
		if removed.wakes != 1 || shared.wakes+private.wakes+moved.wakes != 1 {
			t.Errorf("%s woke shared %d, private %d and moved %d times", workspaceID, shared.wakes, private.wakes, moved.wakes)
		}
		if frame, err := removed.Poll(t.Context()); refusal.ReasonOf(err) != refusal.BoardNotFound {
			t.Errorf("a member removed from %s got %v, %v", workspaceID, frame, err)
		}
		removed.Close()
		removed.wakes = 0
	}
	if left := n.hub.workspaces.byWorkspace; len(left) > 0 {
		t.Errorf("ended subscriptions still follow %v", left)
	}
}

func TestARemovalDuringTheAccessCheckIsNotMissed(t *testing.T) {
	n := newSharingNode(t)
	n.newBoard(t, "b", "w1", "VISIBILITY_WORKSPACE")
	session := n.newSession(auth.WithUser(t.Context(), &boardlogv1.User{Id: "usr_b"}))
	defer session.Close()
	request := &boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: "b"}}}
	if err := session.Subscribe(request); err != nil {
		t.Fatal(err)
	}
	subscriber := session.subscriptions[eventlog.Board("b")]
	must(subscriber.authorize(t.Context(), func(ctx context.Context, key eventlog.Key) (boardcache.View, error) {
		view, err := n.env.Boards.Current(ctx, key)
		if key.WorkspaceID() != "" {
			n.onWorkspace(t, "w1", `{"removeMember":{"userId":"usr_b"}}`)
		}
		return view, err
	}))
	if !subscriber.workspaceChanged.Load() {
		t.Error("the subscription will not check its access again")
	}
}
