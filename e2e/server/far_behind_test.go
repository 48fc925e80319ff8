package server

import (
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// The ring of a board that has had no write since it was first watched doesn't know where it ends.
func TestAResumeManyFramesBehindOnAQuietBoardGetsEverything(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t, servertest.With(func(c *services.Config) { c.FrameBytes = 512 })).Operator
	onEachTransport(t, func(t *testing.T, over transport) {
		id := boardFor(over)
		start, end := user.NewBoard(t, id).GetCursor(), ""
		for range 10 {
			end = user.AddCards(t, id, 2).GetCursor()
		}
		if got := over.follow(t, user, id, start).upTo(end); len(got) != 20 {
			t.Errorf("got %d events, want 20", len(got))
		}
	})
}
