package server

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// The contract that every transport keeps.

func boardFor(over transport) string { return strings.ReplaceAll(over.name, " ", "-") }

func TestRecordsPlusEventsEqualTheBoardUnderConstantWrites(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t, servertest.With(func(c *services.Config) { c.FrameBytes = 512 }))
	onEachTransport(t, func(t *testing.T, over transport) {
		writer, reader, id := a.Operator, b.Operator, boardFor(over)
		writer.NewBoard(t, id)
		writer.AddCards(t, id, 20)
		writing, stop := context.WithCancel(t.Context())
		var writes sync.WaitGroup
		writes.Go(func() {
			for writing.Err() == nil {
				if _, err := writer.Try(t, id, addCard); err != nil {
					t.Error(err)
				}
			}
		})
		records, cursor := reader.Records(t, id)
		writer.AddCards(t, id, 5)
		resumed := over.follow(t, reader, id, cursor)
		fresh, copied := over.follow(t, reader, id, ""), servertest.Records{}
		for fresh.cursor == "" {
			copied.Put(fresh.must().GetRecords())
		}
		stop()
		writes.Wait()

		final, end := writer.Records(t, id)
		records.Apply(resumed.upTo(end)...).MustEqual(t, final)
		copied.Apply(fresh.upTo(end)...).MustEqual(t, final)
	})
}

func TestACursorThatCannotResumeGetsATypedAnswer(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	user.NewBoard(t, "b")
	want, _ := user.Records(t, "b")
	onEachTransport(t, func(t *testing.T, over transport) {
		for _, malformed := range []string{"-1", "nonsense", "3-", "3-XYZ", "99999999999999999999"} {
			if reason := over.follow(t, user, "b", malformed).ending(); reason != refusal.CursorMalformed {
				t.Errorf("%q: %v", malformed, reason)
			}
		}
		mustReset(t, over, user, "4000", refusal.CursorAhead, want)
		mustReset(t, over, user, "2-0123456789abcdef", refusal.CursorDiverged, want)
		mustReset(t, over, user, "3-0123456789abcdef", refusal.CursorDiverged, want)
	})
}

func mustReset(t *testing.T, over transport, user *servertest.Client, after string, reason boardlogv1.Reason, want servertest.Records) {
	t.Helper()
	following := over.follow(t, user, "b", after)
	if !over.streams {
		if got := following.ending(); got != reason || len(following.events) > 0 {
			t.Fatalf("after %s: %v and %d events, want %v", after, got, len(following.events), reason)
		}
		return
	}
	if first := following.must(); first.GetReset_().GetReason() != reason {
		t.Fatalf("after %s: %v, want a reset for %v", after, first, reason)
	}
	chunk, records := following.must(), servertest.Records{}
	if records.Put(chunk.GetRecords()); !chunk.GetFirstRecords() || !chunk.GetCaughtUp() {
		t.Fatalf("after the reset came %v", chunk)
	}
	records.MustEqual(t, want)
}

func TestACursorFromAnEarlierLogIsReset(t *testing.T) {
	t.Parallel()
	old := servertest.Start(t).Operator
	old.NewBoard(t, "b")
	kept := old.AddCards(t, "b", 47)
	user := servertest.Start(t).Operator
	user.NewBoard(t, "b")
	user.AddCards(t, "b", 77)
	want, _ := user.Records(t, "b")
	onEachTransport(t, func(t *testing.T, over transport) {
		mustReset(t, over, user, kept.GetCursor(), refusal.CursorDiverged, want)
	})
	stream := servertest.Must(user.Replay.ReplayLog(t.Context(), &boardlogv1.ReplayLogRequest{AfterPosition: kept.GetPosition()}))
	defer stream.Close()
	_, err := stream.Receive()
	servertest.Refused(t, err, refusal.CursorDiverged)
}

func TestAQuietBoardGivesACursorThatResumes(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	onEachTransport(t, func(t *testing.T, over transport) {
		id := boardFor(over)
		user.NewBoard(t, id)
		quiet := over.follow(t, user, id, "")
		quiet.must()
		quiet.drop()
		var want []*boardlogv1.Event
		var last *boardlogv1.SubmitResponse
		for range 3 {
			last = user.Do(t, id, addCard)
			want = append(want, last.GetEvents()...)
		}
		for _, other := range transports {
			sameEvents(t, other.follow(t, user, id, quiet.cursor).upTo(last.GetCursor()), want)
		}
	})
}

func TestAStalledSubscriberHoldsNobodyUpAndLaterGetsEverything(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t, servertest.WithoutProjectors(),
		servertest.With(func(c *services.Config) { c.RingBytes = 1 << 20 })).Operator
	stall := func(t *testing.T, id string, over []transport, requests, perRequest int, padding string) {
		start := user.NewBoard(t, id)
		end := lastSeq(start) + uint64(requests*perRequest)
		var stalled []*follower
		var readers sync.WaitGroup
		for _, each := range over {
			stalled = append(stalled, each.follow(t, user, id, start.GetCursor()))
			stalled[len(stalled)-1].must()
			reading := each.follow(t, user, id, start.GetCursor())
			readers.Go(func() {
				for !strings.HasPrefix(reading.cursor, fmt.Sprint(end, "-")) {
					if _, err := reading.frame(); err != nil {
						t.Error(each.name, err)
						return
					}
					reading.events = nil
				}
			})
		}
		request := servertest.Request(id, "%s", strings.Repeat(
			`,{"renameList":{"listId":"todo","name":"a`+padding+`"}},{"renameList":{"listId":"todo","name":"b`+padding+`"}}`, perRequest/2)[1:])
		var last *boardlogv1.SubmitResponse
		for range requests {
			last = servertest.Must(user.Board.Submit(t.Context(), request))
		}
		readers.Wait()
		for _, late := range stalled {
			if got := len(late.upTo(last.GetCursor())); got != requests*perRequest {
				t.Errorf("the stalled subscriber got %d events", got)
			}
		}
	}
	// Large events fill the sockets' buffers and the ring soon.
	t.Run("8 MB on every transport", func(t *testing.T) { stall(t, "large", transports, 32, 8, strings.Repeat("x", 16_000)) })
	t.Run("50,000 events", func(t *testing.T) { stall(t, "many", transports[:1], 100, 500, "") })
}

func TestARemovedMemberGetsNothingAfterTheRemoval(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t, servertest.WithMongo())
	owner, member := a.Operator, b.NewUser(t, "member")
	onEachTransport(t, func(t *testing.T, over transport) {
		id := boardFor(over)
		owner.NewBoard(t, id)
		joined := owner.Do(t, id, `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, member.UserID)
		following := over.follow(t, member, id, "0")
		following.upTo(joined.GetCursor())
		owner.Do(t, id, `{"removeMember":{"userId":%q}}`, member.UserID)
		after := owner.Do(t, id, addCard)
		if reason := following.ending(); reason != refusal.BoardNotFound || following.cursor != joined.GetCursor() {
			t.Fatalf("ended for %v at %s, want not found at %s", reason, following.cursor, joined.GetCursor())
		}
		_, err := member.Replay.Replay(t.Context(), &boardlogv1.ReplayRequest{BoardId: id})
		servertest.Refused(t, err, refusal.BoardNotFound)
		_, err = member.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{BoardId: id})
		servertest.Refused(t, err, refusal.BoardNotFound)
		found := servertest.Must(member.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{MinPosition: after.GetPosition()}))
		if len(found.GetCards()) > 0 {
			t.Fatalf("search gave %v", found)
		}
	})
}

func TestLeavingAWorkspaceEndsAccessToItsBoards(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	owner, member := a.Operator, b.NewUser(t, "member")
	change := func(commands string, args ...any) {
		servertest.Must(owner.Workspace.SubmitWorkspace(t.Context(),
			servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"workspaceId":"w","commands":[`+commands+`]}`, args...)))
	}
	change(`{"createWorkspace":{"name":"Team"}}`)
	made := owner.Do(t, "b", `{"createBoard":{"name":"b","workspaceId":"w","visibility":"VISIBILITY_WORKSPACE"}}`)
	onEachTransport(t, func(t *testing.T, over transport) {
		change(`{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, member.UserID)
		following := over.follow(t, member, "b", "0")
		following.upTo(made.GetCursor())
		change(`{"removeMember":{"userId":%q}}`, member.UserID)
		before := made.GetCursor()
		made = owner.Do(t, "b", `{"createList":{"name":"After"}}`)
		if reason := following.ending(); reason != refusal.BoardNotFound || following.cursor != before {
			t.Fatalf("ended for %v at %s, want not found at %s", reason, following.cursor, before)
		}
	})
}

func TestLeavingAWorkspaceEndsWritesAtOnceOnANodeThatIsAlone(t *testing.T) {
	t.Parallel()
	node := servertest.Start(t)
	owner, member := node.Operator, node.NewUser(t, "member")
	change := func(commands string, args ...any) {
		servertest.Must(owner.Workspace.SubmitWorkspace(t.Context(),
			servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"workspaceId":"w","commands":[`+commands+`]}`, args...)))
	}
	change(`{"createWorkspace":{"name":"Team"}}`)
	owner.Do(t, "b", `{"createBoard":{"name":"b","workspaceId":"w","visibility":"VISIBILITY_WORKSPACE"}}`)
	for range 5 {
		change(`{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, member.UserID)
		member.Do(t, "b", `{"createList":{"name":"Allowed"}}`)
		change(`{"removeMember":{"userId":%q}}`, member.UserID)
		_, err := member.Try(t, "b", `{"createList":{"name":"Refused"}}`)
		servertest.Refused(t, err, refusal.BoardNotFound)
	}
}

func TestDisablingAUserOrRevokingATokenEndsTheirStreams(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	a.Operator.NewBoard(t, "b")
	endings := map[string]func(userID string){
		"disable": func(userID string) {
			servertest.Must(a.Operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: userID, Disabled: new(true)}))
		},
		"erase": func(userID string) {
			servertest.Must(a.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: userID}))
		},
		"revoke": func(userID string) {
			tokens := servertest.Must(a.Operator.User.ListTokens(t.Context(), &boardlogv1.ListTokensRequest{UserId: userID}))
			servertest.Must(a.Operator.User.RevokeToken(t.Context(), &boardlogv1.RevokeTokenRequest{
				UserId: userID, TokenId: tokens.GetTokens()[0].GetId(),
			}))
		},
	}
	onEachTransport(t, func(t *testing.T, over transport) {
		for name, end := range endings {
			user := b.Operator.NewUser(t, "reader", boardlogv1.ServerRole_SERVER_ROLE_AUDITOR)
			following := over.follow(t, user, "b", "0")
			following.must()
			end(user.UserID)
			if reason := following.ending(); reason != refusal.Unauthenticated {
				t.Errorf("%s: ended for %v", name, reason)
			}
		}
	})
}

func testANodeThatLostTheLogNeverSaysNothingNew(t *testing.T) {
	a, _, nats := twoNodes(t, servertest.With(func(c *services.Config) { c.Heartbeat = 100 * time.Millisecond }))
	user := a.Operator
	start := user.NewBoard(t, "b")
	var followers []*follower
	for _, over := range transports {
		followers = append(followers, over.follow(t, user, "b", start.GetCursor()))
		followers[len(followers)-1].must()
	}
	nats.Stop()
	_, err := user.Try(t, "b", addCard)
	servertest.Refused(t, err, refusal.Unavailable)
	for i, following := range followers {
		if reason := following.ending(); reason != refusal.Unavailable {
			t.Errorf("%s ended for %v", transports[i].name, reason)
		}
	}
	testenv.Eventually(t, "readiness fails", func() bool { return status(t, user, "/readyz") == 503 })

	nats.Start()
	testenv.Eventually(t, "the node is ready again", func() bool { return status(t, user, "/readyz") == 200 })
	added := user.Do(t, "b", addCard)
	for _, over := range transports {
		sameEvents(t, over.follow(t, user, "b", start.GetCursor()).upTo(added.GetCursor()), added.GetEvents())
	}
}

func TestShutdownTellsStreamsToConnectAgain(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	start := server.Operator.NewBoard(t, "b")
	var followers []*follower
	held := transports[:len(transports)-1] // A short poll holds nothing open.
	for _, over := range held {
		followers = append(followers, over.follow(t, server.Operator, "b", start.GetCursor()))
		followers[len(followers)-1].must()
	}
	server.Drain(t.Context())
	for i, over := range held {
		open, late := followers[i].ending(), over.follow(t, server.Operator, "b", "").ending()
		if open != refusal.Unavailable || late != refusal.Unavailable {
			t.Errorf("%s: the open stream ended for %v, and a new one for %v", over.name, open, late)
		}
	}
	if got := status(t, server.Operator, "/readyz"); got != 503 {
		t.Errorf("/readyz gave %d", got)
	}
}
