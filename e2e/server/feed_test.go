package server

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// feedOf describes each event that a request gets as "workspace/board type", and returns the last position.
func feedOf(t *testing.T, user *servertest.Client, request string, args ...any) (events []string, position string) {
	t.Helper()
	stream := servertest.Must(user.Replay.ReplayLog(patient(t), servertest.Parse[boardlogv1.ReplayLogRequest](request, args...)))
	defer stream.Close()
	for {
		frame, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return events, position
		} else if err != nil {
			t.Fatal(err)
		}
		position = frame.GetPosition()
		for _, event := range frame.GetEvents() {
			events = append(events, fmt.Sprintf("%s/%s %s", frame.GetWorkspaceId(), frame.GetBoardId(), event.GetType()))
		}
	}
}

func TestTheFeed(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.Heartbeat = 100 * time.Millisecond }))
	owner, bot := server.NewUser(t, "owner"), server.NewUser(t, "bot")
	onTeam := func(commands string, args ...any) {
		request := servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"workspaceId":"team","commands":[`+commands+`]}`, args...)
		servertest.Must(owner.Workspace.SubmitWorkspace(t.Context(), request))
	}
	onTeam(`{"createWorkspace":{"name":"Team"}}, {"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bot.UserID)
	for _, id := range []string{"shared", "invited", "hidden"} {
		owner.NewBoard(t, id)
	}
	owner.Do(t, "shared", `{"transferBoard":{"workspaceId":"team"}}, {"updateBoard":{"visibility":"VISIBILITY_WORKSPACE"}}`)
	owner.Do(t, "invited", `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bot.UserID)
	last := owner.Do(t, "hidden", `{"transferBoard":{"workspaceId":"team"}}`).GetPosition()
	expect := func(t *testing.T, user *servertest.Client, request string, want ...string) {
		t.Helper()
		if got, _ := feedOf(t, user, "%s", request); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", request, got, want)
		}
	}
	shared, invited := "team/shared board.created", owner.UserID+"/invited board.created"

	t.Run("has only the boards that the caller may see", func(t *testing.T) {
		expect(t, bot, `{"types":["board.created","workspace.*"]}`, shared, invited)
		expect(t, bot, `{"types":["board.created"],"workspaceId":"team"}`, shared)
		expect(t, tokenOf(t, bot, `"scope":{"boardIds":["invited","hidden"]}`), `{"types":["board.created"]}`, invited)
		expect(t, server.NewUser(t, "stranger"), `{"workspaceId":"team"}`)
		expect(t, server.Operator, `{"types":["workspace"]}`, "team/ workspace.created")
		if _, position := feedOf(t, bot, `{}`); position != last {
			t.Errorf("the feed ends at %s, and the log at %s", position, last)
		}
	})
	t.Run("keeps its first form for an auditor's plain call", func(t *testing.T) {
		if events, _ := feedOf(t, server.Operator, `{}`); !slices.Contains(events, "/shared board.created") {
			t.Errorf("got %q", events)
		}
	})
	t.Run("refuses bad requests", func(t *testing.T) {
		for _, request := range []string{`{"types":["card.mvoed"]}`, `{"fromNow":true,"afterPosition":"1"}`, `{"workspaceId":"a.>"}`} {
			stream := servertest.Must(bot.Replay.ReplayLog(t.Context(), servertest.Parse[boardlogv1.ReplayLogRequest]("%s", request)))
			_, err := stream.Receive()
			servertest.Refused(t, err, refusal.Invalid)
			_ = stream.Close()
		}
	})
	t.Run("tells a copy from a move between boards", func(t *testing.T) {
		owner.Do(t, "hidden", `{"createCard":{"cardId":"c","listId":"todo","title":"Moving"}},
			{"moveCardToBoard":{"cardId":"c","toBoardId":"shared","listId":"todo"}}`)
		servertest.Must(bot.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "shared", NewBoardId: "copy"}))
		expect(t, bot, fmt.Sprintf(`{"afterPosition":%q,"skipImported":true}`, last), "team/shared card.moved_in")
		expect(t, bot, `{"types":["board.copied"]}`, bot.UserID+"/copy board.copied")
	})
	t.Run("follows from now, and judges access as it goes", func(t *testing.T) {
		c := servertest.Must(client.New(client.Config{URL: server.URL, Token: client.StaticToken(bot.Token)}))
		defer c.Close()
		steps := []func() string{
			func() string { return owner.Do(t, "shared", addCard).GetPosition() },
			func() string {
				onTeam(`{"removeMember":{"userId":%q}}`, bot.UserID)
				return owner.Do(t, "shared", addCard).GetPosition()
			},
			func() string { return owner.Do(t, "invited", addCard).GetPosition() },
			func() string {
				for _, id := range []string{"hidden", "shared", "invited"} {
					servertest.Must(owner.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: id}))
				}
				return owner.NewBoard(t, "last").GetPosition()
			},
		}
		var boards []string
		awaited := ""
		for frame, err := range c.Feed(patient(t), &boardlogv1.ReplayLogRequest{FromNow: true, Follow: true}) {
			if err != nil {
				t.Fatal(err)
			}
			if len(frame.GetEvents()) > 0 {
				boards = append(boards, frame.GetBoardId()+" "+frame.GetEvents()[0].GetType())
			}
			if awaited != "" && frame.GetPosition() != awaited {
				continue
			}
			if len(steps) == 0 {
				break
			}
			awaited, steps = steps[0](), steps[1:]
		}
		if !slices.Equal(boards, []string{"shared card.created", "invited card.created", "invited board.purged"}) {
			t.Errorf("got events of %q", boards)
		}
	})
}
