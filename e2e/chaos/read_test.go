//go:build cluster

package chaos_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
)

// reader asks for what has existed since the load began. A call may fail, but must never say that
// the thing is missing or damaged.
type reader struct {
	mu            sync.Mutex
	calls, failed int
	denials       []string
}

// Reads of a board's beginning are the likeliest to go to the store.
var reads = []struct {
	name string
	call func(ctx context.Context, sdk *client.Client, board, position string) error
}{
	{"GetBoard", func(ctx context.Context, sdk *client.Client, board, _ string) error {
		_, err := sdk.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{BoardId: board})
		return err
	}},
	{"GetBoard atSeq", func(ctx context.Context, sdk *client.Client, board, _ string) error {
		_, err := sdk.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{BoardId: board, At: &boardlogv1.GetBoardRequest_AtSeq{AtSeq: setUpEvents}})
		return err
	}},
	{"Replay", func(ctx context.Context, sdk *client.Client, board, _ string) error {
		_, err := sdk.Replay.Replay(ctx, &boardlogv1.ReplayRequest{BoardId: board, Limit: setUpEvents})
		return err
	}},
	{"GetCard", func(ctx context.Context, sdk *client.Client, board, position string) error {
		_, err := sdk.Query.GetCard(ctx, &boardlogv1.GetCardRequest{BoardId: board, CardId: board, MinPosition: position})
		return err
	}},
}

func denies(err error) bool {
	code := connect.CodeOf(err)
	return err != nil && (code == connect.CodeNotFound || code == connect.CodeDataLoss)
}

// keepReading reads until the load stops. position is the log's end after the boards were made.
func (l *load) keepReading(seed uint64, position string) *reader {
	r := new(reader)
	sdk, random := l.dial(0, client.Config{}), rand.New(rand.NewPCG(seed, math.MaxUint64))
	testenv.Background(l.t, func(ctx context.Context) {
		for {
			select {
			case <-time.After(pace):
			case <-l.stopping:
				return
			case <-ctx.Done():
				return
			}
			read, board := reads[random.IntN(len(reads))], registers[random.IntN(len(registers))]
			bounded, cancel := context.WithTimeout(ctx, 3*time.Second)
			r.note(read.name+" of "+board, read.call(bounded, sdk, board, position))
			cancel()
		}
	})
	return r
}

func (r *reader) note(call string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls++
	if err != nil {
		r.failed++
	}
	if denies(err) {
		r.denials = append(r.denials, fmt.Sprintf("%s %s: %v", time.Now().Format(time.TimeOnly), call, err))
	}
}

func (r *reader) check(found findings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, denial := range r.denials {
		found.add(deniedWrongly, "%s", denial)
	}
	if r.calls > 0 && r.failed == r.calls {
		found.add(unreadable, "all %d reads failed", r.calls)
	}
}

func (r *reader) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprintf("%d reads, of which %d failed", r.calls, r.failed)
}
