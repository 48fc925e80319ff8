package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Feed yields the events of every board that the user may see, in the log's order. Each frame comes once, and
// has the board, its workspace and a position. A frame may have no events: it then only moves the position on,
// or says that a board is unreadable. To resume in a later run, save each frame's position once the frame is
// handled, and pass it as AfterPosition. If that is set, FromNow is ignored.
//
// With Follow, the iteration waits for new events. Without it, it ends at the end of the log. An error also
// ends it, and is the context's error or a permanent refusal. Feed always uses a Connect stream.
func (c *Client) Feed(ctx context.Context, request *boardlogv1.ReplayLogRequest) iter.Seq2[*boardlogv1.ReplayLogResponse, error] {
	return func(yield func(*boardlogv1.ReplayLogResponse, error) bool) {
		f := feed{link: link{client: c, topic: func() topic { return topic{} }}, request: new(boardlogv1.ReplayLogRequest)}
		proto.Merge(f.request, request)
		f.request.WithWorkspace = true
		f.emit = func(next *boardlogv1.ReplayLogResponse) bool { return yield(next, nil) }
		if err := f.run(ctx); !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// feed reads ReplayLog. It uses a link only to decide when to reconnect, and to report the status.
type feed struct {
	link
	// request always has the position to resume from.
	request *boardlogv1.ReplayLogRequest
	emit    func(*boardlogv1.ReplayLogResponse) bool
}

func (f *feed) run(ctx context.Context) error {
	return f.keepConnecting(ctx, Connect, func(ctx context.Context) (result connection) {
		started, timeout := time.Now(), f.client.config.Timeout
		result.err = withWatchdog(ctx, timeout, func(ctx context.Context) error { return f.read(ctx, &result) })
		// A quiet feed sends nothing before its first heartbeat, so a stall may only mean that the guess was too short.
		if errors.Is(result.err, errStalled) && !result.heard {
			f.client.heartbeat.Store(0)
			f.guess = min(2*f.guess, longestHeartbeat)
		}
		result.useful = result.useful || result.worked && time.Since(started) > timeout
		return result
	})
}

// read makes one connection. It never returns nil.
func (f *feed) read(ctx context.Context, result *connection) error {
	c := f.client
	f.request.FromNow = f.request.GetFromNow() && f.request.GetAfterPosition() == ""
	stream, err := c.Replay.ReplayLog(ctx, proto.CloneOf(f.request))
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		watchdogOf(ctx).allow(cmp.Or(time.Duration(c.heartbeat.Load()), f.guess) + c.config.Timeout)
		next, err := stream.Receive()
		if errors.Is(err, io.EOF) && !f.request.GetFollow() {
			return errEnough
		}
		if err != nil {
			return err
		}
		result.worked, result.heard, result.useful = true, true, result.useful || next.GetHeartbeat() == nil
		if interval := next.GetHeartbeat().GetInterval().AsDuration(); interval > 0 {
			c.heartbeat.Store(int64(interval))
		}
		f.observe(current, nil)
		if next.GetPosition() == f.request.GetAfterPosition() {
			continue
		}
		f.request.AfterPosition = next.GetPosition()
		if !f.emit(next) {
			return errEnough
		}
	}
}
