package server

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/rule"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/rules"
)

// The nodes have no MongoDB. The second finds the progress and the timer as a crash could have left them.
func TestARuleActsOnceAcrossDowntimeAndACrash(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), testenv.StartNATS(t).URL()
	first := servertest.Start(t, servertest.WithNATS(url), servertest.With(func(config *services.Config) {
		config.MongoURI, config.Role = fmt.Sprintf("mongodb://127.0.0.1:%d", testenv.FreePort(t)), services.RoleAPI
	}))
	owner, conn := first.NewUser(t, "owner"), testenv.Connect(t, natsconn.Config{URL: url})

	// This board's schedule was set ten days ago. Its next time is half a day away.
	now := time.Now().UTC()
	longAgo := board.Request{ID: "old", Target: "old", Caller: board.Caller{ID: owner.UserID}, Now: now.AddDate(0, 0, -10)}
	made := servertest.Must(board.Decide(board.Empty(), longAgo, boardtest.Parse(
		`{"createBoard":{"name":"Old"}}`, `{"createList":{"listId":"todo","name":"To do"}}`,
		fmt.Sprintf(`{"setRule":{"ruleId":"daily","schedule":"0 %d * * *","then":[%s]}}`, (now.Hour()+12)%24, addCard))))
	commit := servertest.Must(eventlog.NewCommit(eventlog.Board("old"), eventlog.Mark{}, made.Events, []*stored.Receipt{{FirstSeq: 1}}))
	if err := servertest.Must(eventlog.Open(ctx, conn, testenv.Logger(t))).Append(ctx, commit); err != nil {
		t.Fatal(err)
	}
	if at := awaitRuleEvents(t, owner, "old", api.EventCardCreated)[0].GetCause().GetTime().AsTime(); now.Sub(at) > 24*time.Hour {
		t.Errorf("the schedule ran for %v", at)
	}

	// The rule acts, changes nothing, and fails. Afterwards the board is such that each of those runs would act.
	owner.NewBoard(t, "b")
	const label, toggle = `{"createLabel":{"labelId":"x"}}`, `{"updateCard":{"cardId":"c","done":false}}, {"updateCard":{"cardId":"c","done":true}}`
	owner.Do(t, "b", cardC+","+label+`,{"setRule":{"ruleId":"r","on":["card.completed"],"then":[{"addCardLabel":{"labelId":"x"}}]}},`+toggle+","+toggle)
	awaitRuleEvents(t, owner, "b", api.EventCardLabelAdded, api.EventRuleSkipped)
	owner.Do(t, "b", `{"deleteLabel":{"labelId":"x"}},`+toggle)
	runs := []string{api.EventCardLabelAdded, api.EventRuleSkipped, api.EventRuleFailed}
	awaitRuleEvents(t, owner, "b", runs...)
	owner.Do(t, "b", label+`,{"removeCardLabel":{"cardId":"c","labelId":"x"}}`)
	first.Stop()

	state := servertest.Must(statestore.Open(ctx, conn))
	progress := statestore.NewTable[*stored.ConsumerProgress](state, statestore.Optional, statestore.ProgressTable)
	timers := statestore.NewTable[*timestamppb.Timestamp](state, statestore.Optional, "timer-"+rules.Name)
	servertest.Must(state.Apply(ctx, servertest.Must(progress.Write(rules.Name, new(stored.ConsumerProgress))),
		servertest.Must(timers.Write("old", timestamppb.New(longAgo.Now)))))
	owner = first.Another(t).As(t, owner)
	awaitRuleEvents(t, owner, "b", runs...)
	testenv.Eventually(t, "the timer has rung again", func() bool { return servertest.Must(timers.Get(ctx, "old")).Value.AsTime().After(now) })
	awaitRuleEvents(t, owner, "old", api.EventCardCreated)
}

// No node runs while the board is written, and none has stored any progress, as after a crash in the first second.
func TestRulesCatchUpWithoutStoredProgress(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), testenv.StartNATS(t).URL()
	first := servertest.Start(t, servertest.WithNATS(url))
	owner, conn := first.NewUser(t, "owner"), testenv.Connect(t, natsconn.Config{URL: url})
	first.Stop()
	if err := statestore.Discard(ctx, conn); err != nil {
		t.Fatal(err)
	}

	// The schedule failed half an hour ago, and each of its later times fails for the same reason.
	then := board.Request{ID: "r1", Target: "b", Caller: board.Caller{ID: owner.UserID}, Now: time.Now().Add(-time.Hour)}
	made := servertest.Must(board.Decide(board.Empty(), then, boardtest.Parse(
		`{"createBoard":{"name":"B"}}`, `{"createList":{"listId":"todo","name":"To do"}}`,
		`{"setRule":{"ruleId":"greet","on":["card.created"],"then":[{"addComment":{"text":"Hello"}}]}}`,
		`{"setRule":{"ruleId":"stuck","schedule":"* * * * *","then":[{"deleteCard":{"cardId":"gone"}}]}}`, cardC)))
	then.Now = then.Now.Add(30 * time.Minute)
	run := rule.SetOf("b", made.State).OnTime(made.State, then.Now.Add(-time.Minute), then.Now)[0].Run
	failed := servertest.Must(board.DecideRun(made.State, then, run)).Events
	receipts := []*stored.Receipt{{FirstSeq: 1}, {FirstSeq: failed[0].GetSeq()}}
	commit := servertest.Must(eventlog.NewCommit(eventlog.Board("b"), eventlog.Mark{}, slices.Concat(made.Events, failed), receipts))
	if err := servertest.Must(eventlog.Open(ctx, conn, testenv.Logger(t))).Append(ctx, commit); err != nil {
		t.Fatal(err)
	}

	started, second := time.Now(), first.Another(t)
	owner = second.As(t, owner)
	timers := statestore.NewTable[*timestamppb.Timestamp](servertest.Must(statestore.Open(ctx, conn)), statestore.Optional, "timer-"+rules.Name)
	testenv.Eventually(t, "the timer has rung", func() bool { return servertest.Must(timers.Get(ctx, "b")).Value.AsTime().After(started) })
	awaitRuleEvents(t, owner, "b", api.EventRuleFailed, api.EventCommentAdded)
}
