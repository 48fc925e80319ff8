package client_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestReplicaFollowsAndResumesFromASavedCopy(t *testing.T) {
	user := servertest.Start(t).NewUser(t, "user")
	onEachTransport(t, func(t *testing.T, transport client.Transport, boardID string) {
		c := dial(t, user.URL, user.Token, client.Config{Transport: transport})
		user.NewBoard(t, boardID)
		replica := follow(t, c, boardID, client.FollowOptions{})
		before := reach(t, replica, "")
		after := reach(t, replica, user.Do(t, boardID, `{"createCard":{"cardId":"a","listId":"todo","title":"A"}},
			{"createCard":{"cardId":"z","listId":"todo","title":"Z","first":true}}`).GetCursor())
		if got := slices.Concat(idsOf(before.Cards("todo")), idsOf(after.Lists()), idsOf(after.Cards("todo"))); !slices.Equal(got, []string{"todo", "done", "z", "a"}) {
			t.Errorf("the earlier cards, then the lists and the cards, are %v", got)
		}
		replica.Close()
		if _, err := replica.Wait(t.Context(), ""); !errors.Is(err, client.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}

		user.Do(t, boardID, `{"deleteCard":{"cardId":"a"}}`)
		resumed := follow(t, c, boardID, client.FollowOptions{Saved: after.Save()})
		mustMatch(t, resumed, user)
		if resumed.Board().Get(api.CardKey("z")) != after.Get(api.CardKey("z")) {
			t.Error("a record that was saved was fetched again")
		}
	})
}

func TestCursorsFromAnotherHistory(t *testing.T) {
	user := servertest.Start(t).NewUser(t, "user")
	user.NewBoard(t, "b")
	onEachTransport(t, func(t *testing.T, transport client.Transport, _ string) {
		c := dial(t, user.URL, user.Token, client.Config{Transport: transport})
		for cursor, reason := range map[string]boardlogv1.Reason{
			"2-0123456789abcdef": boardlogv1.Reason_REASON_CURSOR_DIVERGED,
			"50":                 boardlogv1.Reason_REASON_CURSOR_AHEAD,
		} {
			saved := &boardlogv1.GetBoardResponse{Cursor: cursor, Records: []*boardlogv1.Record{{Key: "cards/stale"}}}
			mustMatch(t, follow(t, c, "b", client.FollowOptions{Saved: saved}), user)
			for event, err := range c.Events(patient(t), "b", cursor) {
				if servertest.Refused(t, err, reason); event != nil || !errors.Is(err, client.ErrReset) {
					t.Errorf("after %s: %v, %v", cursor, event, err)
				}
			}
		}
	})
}

func TestLostAccessEndsWithATypedError(t *testing.T) {
	server := servertest.Start(t)
	owner := server.NewUser(t, "owner")
	onEachTransport(t, func(t *testing.T, transport client.Transport, boardID string) {
		owner.NewBoard(t, boardID)
		for want, lose := range map[error]func(*servertest.Client){
			client.ErrUnauthenticated: func(user *servertest.Client) { revoke(t, server, user) },
			client.ErrBoardNotFound: func(user *servertest.Client) {
				owner.Do(t, boardID, `{"removeMember":{"userId":%q}}`, user.UserID)
			},
		} {
			user := server.NewUser(t, "user")
			owner.Do(t, boardID, `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, user.UserID)
			c := dial(t, user.URL, user.Token, client.Config{Transport: transport})
			replica := follow(t, c, boardID, client.FollowOptions{})
			reach(t, replica, "")
			lose(user)
			if err := untilState(t, replica, client.Stopped).Err; !errors.Is(err, want) || replica.Board().Get(api.BoardKey) == nil {
				t.Errorf("stopped with %v, want %v and the last board", err, want)
			}
			if _, err := follow(t, c, boardID, client.FollowOptions{}).Wait(patient(t), ""); !errors.Is(err, want) {
				t.Errorf("a new replica stopped with %v, want %v", err, want)
			}
		}
	})
}

// Control characters take six bytes each in JSON, so the request's frame passes every default limit.
func TestLargeFramesAndChunkedRecords(t *testing.T) {
	user := servertest.Start(t).NewUser(t, "user")
	start := user.NewBoard(t, "b").GetCursor()
	request := &boardlogv1.SubmitRequest{BoardId: "b"}
	for i := range 24 {
		card := &boardlogv1.CreateCard{ListId: "todo", Title: "Long", Description: strings.Repeat([]string{"\x01", "x"}[i%2], 65_536)}
		request.Commands = append(request.Commands, &boardlogv1.Command{Kind: &boardlogv1.Command_CreateCard{CreateCard: card}})
	}
	empty, _ := user.Records(t, "b")
	end := servertest.Must(user.Board.Submit(t.Context(), request)).GetCursor()
	want, _ := user.Records(t, "b")
	saved := &boardlogv1.GetBoardResponse{Cursor: start}
	for _, record := range empty {
		saved.Records = append(saved.Records, record)
	}
	for _, test := range []struct {
		transport client.Transport
		saved     *boardlogv1.GetBoardResponse
	}{{client.Connect, nil}, {client.LongPoll, nil}, {client.WebSocket, saved}, {client.SSE, saved}} {
		c := dial(t, user.URL, user.Token, client.Config{Transport: test.transport})
		recordsOf(reach(t, follow(t, c, "b", client.FollowOptions{Saved: test.saved}), end)).MustEqual(t, want)
	}
}

func TestPresence(t *testing.T) {
	user := servertest.Start(t).NewUser(t, "user")
	onEachTransport(t, func(t *testing.T, transport client.Transport, boardID string) {
		user.NewBoard(t, boardID)
		c := dial(t, user.URL, user.Token, client.Config{Transport: transport})
		watcher, visitor := follow(t, c, boardID, client.FollowOptions{Presence: true}), follow(t, c, boardID, client.FollowOptions{})
		if visitor.SetPresence(boardlogv1.PresenceState_PRESENCE_STATE_IDLE, "a/b") == nil || visitor.SetPresence(99, "") == nil {
			t.Error("a bad card id or state was taken")
		}
		if err := visitor.SetPresence(boardlogv1.PresenceState_PRESENCE_STATE_IDLE, "c1"); err != nil {
			t.Fatal(err)
		}
		until(t, watcher, "the visitor is on the card", func() bool {
			visitors := watcher.Presence().GetVisitors()
			return len(visitors) == 1 && visitors[0].GetCardId() == "c1" && visitors[0].GetUserId() == user.UserID
		})
		visitor.Close()
		until(t, watcher, "the visitor has left", func() bool { return watcher.Presence() != nil && watcher.Presence().GetTotal() == 0 })
	})
}
