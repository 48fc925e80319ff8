package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func describe(presence *boardlogv1.Presence) string {
	var visitors []string
	for _, visitor := range presence.GetVisitors() {
		visitors = append(visitors, fmt.Sprint(visitor.GetClientId(), " ",
			strings.TrimPrefix(visitor.GetState().String(), "PRESENCE_STATE_"), " ", visitor.GetCardId()))
	}
	return strings.Join(visitors, ", ")
}

func awaitPresence(t *testing.T, user *servertest.Client, want string) {
	t.Helper()
	testenv.Eventually(t, "presence is "+want, func() bool {
		answer, err := user.Presence.GetPresence(t.Context(), &boardlogv1.GetPresenceRequest{BoardId: "b"})
		return err == nil && describe(answer.GetPresence()) == want
	})
}

func TestPresenceCrossesNodesAndStaysOutOfTheLog(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	start := a.Operator.NewBoard(t, "b")
	request := watchOf("b", start.GetCursor())
	request.Presence = true
	stream := servertest.Must(b.Operator.Replay.Watch(patient(t), request))
	defer stream.Close()
	await := func(want string) {
		for {
			if presence := servertest.Must(stream.Receive()).GetPresence(); presence != nil && describe(presence) == want {
				return
			}
		}
	}
	await("")
	open := openSocket(t, a.Operator)
	open.do(t, `"setPresence":{"boardId":"b","clientId":"laptop","cardId":"c1"}`)
	await("laptop ACTIVE c1")
	open.do(t, `"setPresence":{"boardId":"b","clientId":"laptop","state":"PRESENCE_STATE_IDLE"}`)
	servertest.Must(b.Operator.Presence.SetPresence(t.Context(), &boardlogv1.SetPresenceRequest{BoardId: "b", ClientId: "phone"}))
	await("phone ACTIVE , laptop IDLE ")
	_ = open.conn.CloseNow()
	await("phone ACTIVE ")
	if events := a.Operator.History(t, "b", start.GetCursor()); len(events) > 0 {
		t.Fatalf("the log got %v", events)
	}
}

func testPresenceExpiresUnlessItsSocketIsAlive(t *testing.T) {
	a, b, _ := twoNodes(t, servertest.With(func(c *services.Config) { c.PresenceLifetime = 1500 * time.Millisecond }))
	a.Operator.NewBoard(t, "b")
	alive, frozen := openSocket(t, a.Operator), openSocket(t, a.Operator)
	alive.do(t, `"setPresence":{"boardId":"b","clientId":"alive"}`)
	alive.conn.CloseRead(alive.ctx) // It answers pings from here on, and the other doesn't.
	frozen.do(t, `"setPresence":{"boardId":"b","clientId":"frozen"}`)
	servertest.Must(a.Operator.Presence.SetPresence(t.Context(), &boardlogv1.SetPresenceRequest{BoardId: "b", ClientId: "once"}))
	awaitPresence(t, b.Operator, "alive ACTIVE ")
}

func TestANodeThatLostItsPresenceGetsItBack(t *testing.T) {
	t.Parallel()
	a, b, nats := twoNodes(t, servertest.With(func(c *services.Config) { c.PresenceLifetime = time.Hour }))
	a.Operator.NewBoard(t, "b")
	servertest.Must(a.Operator.Presence.SetPresence(t.Context(), &boardlogv1.SetPresenceRequest{BoardId: "b", ClientId: "before"}))
	b.Stop()
	b = b.Another(t)
	awaitPresence(t, b.Operator, "before ACTIVE ")

	nats.Stop()
	_, _ = a.Operator.Presence.SetPresence(t.Context(), &boardlogv1.SetPresenceRequest{BoardId: "b", ClientId: "before", CardId: "c"})
	nats.Start()
	want := servertest.Must(a.Operator.Presence.GetPresence(t.Context(), &boardlogv1.GetPresenceRequest{BoardId: "b"}))
	awaitPresence(t, b.Operator, describe(want.GetPresence()))
}
