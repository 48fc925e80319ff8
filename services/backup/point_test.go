package backup_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// randomHistory makes random changes to the boards a and b, with a copy, an import and a purge among them. It adds
// to the backup in dir now and then. It returns a time before, at and after each request.
func randomHistory(t *testing.T, server *servertest.Server, dir string, seed uint64) (times []time.Time) {
	ctx, user, random, generator := t.Context(), server.Operator, rand.New(rand.NewPCG(seed, 0)), boardtest.NewGenerator(seed)
	generator.Without = []string{"setRule"} // A rule would go on changing the restored boards.
	states := map[string]*board.State{"a": board.Empty(), "b": board.Empty()}
	for _, boardID := range []string{"a", "b", "purged"} {
		user.NewBoard(t, boardID)
		for i := range 3 {
			user.Do(t, boardID, `{"createCard":{"cardId":"%s%d","listId":"todo","title":"A card"}}`, boardID, i)
		}
	}
	writer := writerTo(t, server, storeAt(dir))
	for step := range 60 {
		for boardID, state := range states {
			states[boardID] = state.Apply(user.History(t, boardID, fmt.Sprint(state.Seq()))...)
		}
		times = append(times, time.Now())
		boardID, otherID := "ab"[step%2:][:1], "ba"[step%2:][:1]
		generator.Other = board.Other{ID: otherID, State: states[otherID]}
		switch step {
		case 0:
			moved := user.Do(t, "a", `{"moveCardToBoard":{"cardId":"a0","toBoardId":"b","listId":"todo"}}`).GetEvents()[0]
			times = append(times, moved.GetTime().AsTime().Add(-1), moved.GetTime().AsTime())
		case 20:
			servertest.Must(user.Board.CopyBoard(ctx, &boardlogv1.CopyBoardRequest{BoardId: "a", NewBoardId: "copy"}))
		case 30:
			file := servertest.Must(os.ReadFile("../../internal/formats/trello/testdata/garden.json"))
			servertest.Must(user.Import.ImportTrello(ctx, &boardlogv1.ImportTrelloRequest{BoardId: "import", File: file}))
		case 40:
			servertest.Must(user.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "purged"}))
		}
		times = append(times, time.Now())
		// Some random commands are refused.
		answer, _ := user.Board.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: boardID, Commands: generator.Commands(states[boardID])})
		if events := answer.GetEvents(); len(events) > 0 {
			times = append(times, events[0].GetTime().AsTime().Add(-1), events[0].GetTime().AsTime())
		}
		if random.IntN(5) == 0 {
			servertest.Must(writer.Add(ctx))
		}
	}
	user.Do(t, "a", `{"redact":{"key":"lists/todo"}}`)
	addTo(t, server, dir)
	return append(times, time.Now())
}

// boardsAt returns the boards as the server says they were at a time.
func boardsAt(t *testing.T, server *servertest.Server, at time.Time, madeAt map[string]time.Time) map[string]servertest.Records {
	boards := map[string]servertest.Records{}
	for boardID, made := range madeAt {
		if !made.After(at) {
			boards[boardID], _ = server.Operator.RecordsAt(t, &boardlogv1.GetBoardRequest{
				BoardId: boardID, At: &boardlogv1.GetBoardRequest_AtTime{AtTime: timestamppb.New(at)},
			})
		}
	}
	return boards
}

func TestARestoreToATimeEqualsTheBoardsAtThatTime(t *testing.T) {
	t.Parallel()
	const seed = 7
	server, dir := servertest.Start(t), t.TempDir()
	times := randomHistory(t, server, dir, seed)
	madeAt := map[string]time.Time{"a": {}, "b": {}}
	for _, boardID := range []string{"copy", "import"} {
		events := server.Operator.History(t, boardID, "")
		made := events[len(events)-1].GetTime().AsTime()
		madeAt[boardID], times = made, append(times, made.Add(-1), made)
	}
	random := rand.New(rand.NewPCG(seed, 1))
	for i, at := range times {
		if i > 2 && i < len(times)-5 && random.IntN(len(times)) >= 20 {
			continue
		}
		got, want := boardsIn(t, dir, &at), boardsAt(t, server, at, madeAt)
		want["purged"] = servertest.Records{}
		if len(got) != len(want) {
			t.Fatalf("at time %d there are %d boards, want %d", i, len(got), len(want))
		}
		for boardID, records := range want {
			got[boardID].MustEqual(t, records)
		}
	}

	at := times[len(times)*3/5]
	again := restoredFrom(t, dir, &at)
	for boardID, want := range boardsAt(t, server, at, madeAt) {
		got, _ := again.Operator.Records(t, boardID)
		got.MustEqual(t, want)
	}
	report := servertest.Must(again.Operator.Admin.Verify(t.Context(), new(boardlogv1.VerifyRequest)))
	defer report.Close()
	for done := false; !done; {
		part := servertest.Must(report.Receive())
		if done = part.GetDone(); len(part.GetDifferences()) > 0 {
			t.Errorf("verify finds %v", part.GetDifferences())
		}
	}
}

func TestARestoreToAnEarlierTimeUndoesNoErasureAndMissesNoNewEvent(t *testing.T) {
	t.Parallel()
	ctx, old, dir := t.Context(), servertest.Start(t), t.TempDir()
	user := old.Operator
	erased := servertest.Must(user.User.CreateUser(ctx, &boardlogv1.CreateUserRequest{Name: "swordfish", Email: "swordfish@example.com"}))
	revoked, merged, kept := old.NewUser(t, "revoked"), old.NewUser(t, "merged"), old.NewUser(t, "kept")
	user.NewBoard(t, "gone")
	user.Do(t, "gone", `{"createCard":{"listId":"todo","title":"swordfish"}}`)
	user.NewBoard(t, "b")
	user.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"swordfish"}}`)
	user.Do(t, "b", `{"createCard":{"cardId":"plain","listId":"todo","title":"Plain"}}`)
	user.Attach(t, "b", "c", "a", "swordfish in a file")
	fileID, emptyID := user.Attach(t, "b", "plain", "a", "a file"), user.Attach(t, "b", "plain", "empty", "")
	before := user.Do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, merged.UserID)
	servertest.Must(user.Invitation.CreateInvitation(ctx,
		&boardlogv1.CreateInvitationRequest{BoardId: "b", Email: "swordfish@example.com"}))
	if addTo(t, old, dir); !holds(dir, "swordfish") {
		t.Fatal("the backup lacks the text")
	}
	at := time.Now()

	servertest.Must(user.Subscription.CreateSubscription(ctx,
		&boardlogv1.CreateSubscriptionRequest{SubscriptionId: "s", BoardId: "b", Types: []string{api.EventCardCreated}}))
	lost := user.AddCards(t, "b", 1)
	pull := servertest.Parse[boardlogv1.PullRequest](`{"subscriptionId":"s","wait":"50s"}`)
	delivered := servertest.Must(user.Subscription.Pull(ctx, pull)).GetDeliveries()
	servertest.Must(user.Subscription.Ack(ctx, &boardlogv1.AckRequest{SubscriptionId: "s", Ids: []string{delivered[0].GetId()}}))
	user.Do(t, "b", `{"redact":{"key":"cards/c"}}`)
	servertest.Must(user.Board.PurgeBoard(ctx, &boardlogv1.PurgeBoardRequest{BoardId: "gone"}))
	servertest.Must(user.User.EraseUser(ctx, &boardlogv1.EraseUserRequest{UserId: erased.GetUser().GetId()}))
	servertest.Must(user.User.MergeUsers(ctx, &boardlogv1.MergeUsersRequest{FromUserId: merged.UserID, IntoUserId: kept.UserID}))
	token := servertest.Must(user.User.ListTokens(ctx, &boardlogv1.ListTokensRequest{UserId: revoked.UserID})).GetTokens()[0]
	servertest.Must(user.User.RevokeToken(ctx, &boardlogv1.RevokeTokenRequest{UserId: revoked.UserID, TokenId: token.GetId()}))
	if addTo(t, old, dir); holds(dir, "swordfish") || holds(dir, "email.") {
		t.Fatal("the backup still has what was erased")
	}

	mustWarn(t, dir, &at, "imported: cards/c")
	server := restoredFrom(t, dir, &at)
	user = server.As(t, user)
	_, err := server.As(t, revoked).User.GetCaller(ctx, new(boardlogv1.GetCallerRequest))
	servertest.Refused(t, err, refusal.Unauthenticated)
	_, err = user.Try(t, "gone", `{"createBoard":{"name":"Again"}}`)
	servertest.Refused(t, err, refusal.IDTaken)
	testenv.Eventually(t, "the merge has reached the board again", func() bool {
		records, _ := user.Records(t, "b")
		return records[api.MemberKey(kept.UserID)] != nil
	})
	if records, _ := user.Records(t, "b"); records["cards/c"] == nil || records["cards/c"].GetCard().GetTitle() != "" {
		t.Errorf("the redacted card is %v", records["cards/c"])
	}
	if !servertest.Must(user.Subscription.GetOutbound(ctx, new(boardlogv1.GetOutboundRequest))).GetPaused() {
		t.Error("outbound delivery is not paused")
	}
	user.MustServe(t, "b", fileID, "a file")
	user.MustServe(t, "b", emptyID, "")
	added := user.AddCards(t, "b", 1).GetEvents()[0]
	mustMatch(t, servertest.Must(user.Subscription.Pull(ctx, pull)).GetDeliveries()[0].GetEvent(), added)
	mustMatch(t, user.History(t, "b", before.GetCursor())[0].GetSeq(), before.GetEvents()[0].GetSeq()+1)
	_, err = user.Replay.Replay(ctx, &boardlogv1.ReplayRequest{BoardId: "b", After: lost.GetCursor()})
	servertest.Refused(t, err, refusal.CursorDiverged)

	// A trial restore must not add its own history to the real backup.
	_, err = writerTo(t, server, storeAt(dir)).Add(ctx)
	servertest.Refused(t, err, refusal.Invalid)
}
