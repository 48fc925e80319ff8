package command

import (
	"fmt"
	"sync"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board/boardtest"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/testenv"
)

// The tries start a little further apart each time, so that the first lands among the second's reads.
func TestAMoveThatIsRetriedWhileItLandsGetsItsAnswer(t *testing.T) {
	env := testenv.Log(t)
	nodes := []Service{node(t, env), node(t, testenv.Join(t, env.Conn, boardcache.Config{}))}
	submit := func(through Service, boardID, requestID string, commands ...string) {
		request := &boardlogv1.SubmitRequest{BoardId: boardID, RequestId: requestID, Commands: boardtest.Parse(commands...)}
		if _, err := through.Submit(asUser(t), request); err != nil {
			t.Errorf("%s: %v", requestID, err)
		}
	}
	boards := []string{"b", "other"}
	for _, boardID := range boards {
		submit(nodes[0], boardID, "", `{"createBoard":{"name":"b"}}`, `{"createList":{"listId":"l","name":"List"}}`)
	}
	submit(nodes[0], "b", "", `{"createCard":{"cardId":"c","listId":"l","title":"Card"}}`)
	for i := range 100 {
		var tries sync.WaitGroup
		for try, through := range nodes {
			tries.Go(func() {
				time.Sleep(time.Duration(try*i) * 20 * time.Microsecond)
				submit(through, boards[i%2], fmt.Sprint("move", i), fmt.Sprintf(`{"moveCardToBoard":{"cardId":"c","toBoardId":%q,"listId":"l"}}`, boards[1-i%2]))
			})
		}
		tries.Wait()
	}
}
