package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func TestConnectionsAndSubscriptionsOfAUserAreBounded(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.ConnectionsPerUser, c.SubscriptionsPerUser = 1, 2 }))
	user := server.NewUser(t, "user")
	for _, id := range []string{"a", "b", "c"} {
		user.NewBoard(t, id)
	}
	open := openSocket(t, user)
	open.refuses(t, refusal.Busy, `"subscribe":{"boards":[{"boardId":"a"},{"boardId":"b"},{"boardId":"c"}]}`)
	open.do(t, `"subscribe":{"boards":[{"boardId":"a"},{"boardId":"b"}]}`)
	for _, over := range transports[:len(transports)-1] {
		if reason := over.follow(t, user, "c", "0").ending(); reason != refusal.Busy {
			t.Errorf("%s past the limit: %v", over.name, reason)
		}
		over.follow(t, server.Operator, "c", "0").must()
	}
	if response, _ := get(t, user, eventsPath("c",
		"0")+"&wait=1s"); response.StatusCode != http.StatusTooManyRequests ||
		response.Header.Get("Retry-After") == "" {
		t.Errorf("a poll past the limit: %d %v", response.StatusCode, response.Header)
	}
	_ = open.conn.CloseNow()
	awaitConnections(t, user, "websocket", 2)
	transports[0].follow(t, user, "c", "0").must()
}

func TestAWatchTakesAtMost200Boards(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	request := new(boardlogv1.WatchRequest)
	for i := range 201 {
		request.Boards = append(request.Boards, &boardlogv1.WatchedBoard{BoardId: strings.Repeat("a", 1+i/26) + string(rune('a'+i%26))})
	}
	stream := servertest.Must(user.Replay.Watch(t.Context(), request))
	defer stream.Close()
	_, err := stream.Receive()
	if limit := servertest.Refused(t, err, refusal.TooLarge).GetLimit(); limit.GetMax() != 200 || limit.GetActual() != 201 {
		t.Fatal(limit)
	}
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t, servertest.WithoutProjectors(),
		servertest.With(func(c *services.Config) { c.SendTimeout = 2 * time.Second })).Operator
	user.Do(t, "b", `{"createBoard":{"name":"b"}}, {"createList":{"listId":"todo","name":"To do"}}`)
	large := strings.Repeat(`,{"createCard":{"listId":"todo","title":"A card","description":"`+strings.Repeat("x", 65_000)+`"}}`, 8)[1:]
	for range 40 {
		user.Do(t, "b", "%s", large)
	}
	for name, over := range map[string]transport{"connect": transports[0], "websocket": transports[1], "sse": transports[3]} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			over.follow(t, user, "b", "")
			awaitConnections(t, user, name, 1)
			awaitConnections(t, user, name, 0)
		})
	}
}
