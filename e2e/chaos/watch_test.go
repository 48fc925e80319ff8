//go:build cluster

package chaos_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
)

// watcher is what one follower of a board was given, in order.
type watcher struct {
	name, board string

	mu     sync.Mutex
	events []string
	faults []string
}

func describe(event *boardlogv1.Event) string {
	return fmt.Sprintf("%s by %s", api.CursorAfter(event), event.GetRequestId())
}

func (w *watcher) saw(event *boardlogv1.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, describe(event))
}

func (w *watcher) fail(fault any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, fmt.Sprint(time.Now().Format(time.TimeOnly), " ", fault))
}

func (w *watcher) seen() (events, faults []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.events, w.faults
}

// watchFrames takes the server's frames as they come. The SDK would repair a gap or a repeat.
func (l *load) watchFrames(board string) *watcher {
	w := &watcher{name: "the bare stream of " + board, board: board}
	sdk, cursor := l.dial(len(l.watchers), client.Config{}), "0"
	follow := func(ctx context.Context) {
		// It moves on to another node now and then, and so never stays on a frozen one.
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		stream, err := sdk.Replay.Watch(ctx, &boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: board, After: cursor}}})
		if err != nil {
			return
		}
		defer stream.Close()
		for {
			frame, err := stream.Receive()
			if err != nil {
				return
			}
			if frame.GetReset_() != nil || frame.GetClosed() != nil {
				w.fail(frame)
				return
			}
			for _, event := range frame.GetEvents() {
				w.saw(event)
				cursor = api.CursorAfter(event).String()
			}
		}
	}
	testenv.Background(l.t, func(ctx context.Context) {
		for ctx.Err() == nil {
			follow(ctx)
			time.Sleep(pace)
		}
	})
	return w
}

func (l *load) watchThroughSDK(board string, transport client.Transport) *watcher {
	w := &watcher{name: fmt.Sprintf("the SDK on %s over %s", board, transport), board: board}
	sdk := l.dial(len(l.watchers)+1, client.Config{Transport: transport, OnStatus: func(_ string, status client.Status) {
		if status.Err != nil && strings.Contains(status.Err.Error(), "events are missing") {
			w.fail(status.Err)
		}
	}})
	testenv.Background(l.t, func(ctx context.Context) {
		for event, err := range sdk.Events(ctx, board, "") {
			if err == nil {
				w.saw(event)
			} else if ctx.Err() == nil {
				w.fail(err)
			}
		}
	})
	return w
}
