package client_test

import (
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// BenchmarkCatchUp reads missed events with the generated Watch stream alone, and then with the SDK.
func BenchmarkCatchUp(b *testing.B) {
	const missed = 50_000
	user := servertest.Start(b).NewUser(b, "user")
	user.NewBoard(b, "b")
	c := dial(b, user.URL, user.Token, client.Config{})
	early := follow(b, c, "b", client.FollowOptions{})
	saved := reach(b, early, "").Save()
	early.Close()
	end := user.AddCards(b, "b", missed).GetCursor()
	run := func(name string, catchUp func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				catchUp(b)
			}
			b.ReportMetric(float64(missed*b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
	run("bare stream", func(b *testing.B) {
		watched := &boardlogv1.WatchedBoard{BoardId: "b", After: saved.GetCursor()}
		stream := servertest.Must(c.Replay.Watch(b.Context(), &boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{watched}}))
		defer stream.Close()
		for cursor := ""; cursor != end; {
			cursor = servertest.Must(stream.Receive()).GetCursor()
		}
	})
	run("replica", func(b *testing.B) {
		replica := follow(b, c, "b", client.FollowOptions{Saved: saved})
		defer replica.Close()
		reach(b, replica, end)
	})
	for _, transport := range []client.Transport{client.Connect, client.WebSocket, client.SSE, client.LongPoll} {
		c := dial(b, user.URL, user.Token, client.Config{Transport: transport})
		run("events by "+transport.String(), func(b *testing.B) {
			left := missed
			for _, err := range c.Events(b.Context(), "b", saved.GetCursor()) {
				if err != nil {
					b.Fatal(err)
				}
				left--
				if left == 0 {
					break
				}
			}
		})
	}
}
