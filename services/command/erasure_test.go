package command

import (
	"context"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestAnErasureFinishesAfterItsCallerHasLeft(t *testing.T) {
	env := testenv.Log(t)
	s := node(t, env)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The caller leaves while the commit is flushed. That is a race, so there are several tries.
	for i := range 20 {
		id, purges := fmt.Sprint("b", i), i%2 == 0
		key := eventlog.Board(id)
		_, err := s.Submit(asUser(t), &boardlogv1.SubmitRequest{BoardId: id, Commands: boardtest.Parse(`{"createBoard":{"name":"Secret"}}`)})
		check(err)
		view, err := env.Boards.Current(t.Context(), key)
		check(err)
		check(env.Log.SaveSnapshot(t.Context(), key, eventlog.StateSnapshot(1), view.Head, []*stored.SnapshotPart{{}}))

		ctx, leave := context.WithCancel(asUser(t))
		_, err = env.Conn.JetStream.Conn().Subscribe("boardlog.log.board."+id, func(*nats.Msg) { leave() })
		check(err)
		if purges {
			_, _ = s.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: id})
		} else {
			_, _ = s.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: id, Commands: boardtest.Parse(`{"redact":{"key":"board"}}`)})
		}
		<-ctx.Done()

		snapshots, err := env.Log.StateSnapshots(t.Context(), key)
		check(err)
		history, err := env.Log.HoldsHistory(t.Context(), key)
		check(err)
		if len(snapshots) > 0 || purges && history {
			t.Errorf("%s (purged: %v) has the snapshots %v, and its history: %v", id, purges, snapshots, history)
		}
	}
}
