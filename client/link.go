package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	// strikesToSwitch is how many connections in a row must fail or stall before Auto switches between
	// streaming and polling.
	strikesToSwitch = 2
	// longestHeartbeat is the upper limit for link.guess, the estimated heartbeat interval.
	longestHeartbeat = 10 * time.Minute
)

var (
	errStreamsWork = errors.New("streams get through again")
	errEnough      = errors.New("no more frames are wanted")
)

// link receives the frames of one topic, and reconnects as often as needed.
type link struct {
	client *Client
	// topic is called before each connection, to get the cursor to resume from.
	topic func() topic
	// apply is called for each frame, on the goroutine that called run. An error ends the connection.
	apply    func(*frame) error
	onStatus func(Status)

	// choosing is true if the link may switch between streaming and polling.
	choosing  bool
	transport Transport
	strikes   int
	retry     retry
	health    health
	status    Status
	// guess is the assumed heartbeat interval until the server announces the real one. It doubles after each
	// stall that could have been caused by a longer interval.
	guess time.Duration
}

// connection is the outcome of one connection attempt.
type connection struct {
	err error
	// worked is true if a frame was applied. useful is true if, in addition, a frame had events or the
	// connection stayed open for longer than Config.Timeout.
	worked, useful bool
	// heard is true if events or a heartbeat came.
	heard bool
}

// run connects and reconnects until ctx ends, a refusal is permanent, or apply returns errEnough.
func (l *link) run(ctx context.Context) error {
	l.choosing = l.client.config.Transport == Auto
	return l.keepConnecting(ctx, cmp.Or(l.client.config.Transport, Connect), l.connect)
}

// keepConnecting is run, with the first transport and the function that makes one connection.
func (l *link) keepConnecting(ctx context.Context, first Transport, connect func(context.Context) connection) error {
	l.transport, l.guess, l.retry = first, l.client.config.Timeout, retry{client: l.client}
	l.report(CatchingUp, nil)
	for {
		if err := l.recoverFrom(ctx, connect(ctx)); err != nil {
			if errors.Is(err, errEnough) {
				l.report(Stopped, nil)
			} else {
				l.report(Stopped, err)
			}
			return err
		}
	}
}

// recoverFrom handles the end of a connection. It waits for the backoff and returns nil if the link should
// reconnect. Otherwise it returns the error that stops the link.
func (l *link) recoverFrom(ctx context.Context, ended connection) error {
	if ended.worked {
		l.retry.tokenRefused, l.retry.rejections = false, 0
	}
	if ended.useful {
		l.retry.ceiling = 0
	}
	switch {
	case errors.Is(ended.err, errEnough):
		return errEnough
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(ended.err, errStreamsWork):
		l.transport, l.strikes = Connect, 0
		return nil
	}
	if err := l.retry.final(ended.err); err != nil {
		return err
	}
	what := failed
	if l.client.offline(ended.err) {
		what = noNetwork
	} else if ended.worked {
		what = dropped
	}
	l.observe(what, ended.err)
	if what == dropped && !ended.heard && errors.Is(ended.err, errStalled) {
		// Forget the announced heartbeat interval, because it may have come from a server with other settings.
		l.client.heartbeat.Store(0)
		l.guess = min(2*l.guess, longestHeartbeat)
	}
	if l.choosing {
		l.chooseTransport(what, ended.err)
	}
	return sleep(ctx, l.retry.delay(what == noNetwork))
}

// chooseTransport switches between streaming and polling when the current transport keeps failing. A refusal
// does not count as a failure, because it shows that the transport reached the server.
func (l *link) chooseTransport(what linkEvent, err error) {
	if what == noNetwork || api.RefusalOf(err) != nil || what == dropped && !errors.Is(err, errStalled) {
		l.strikes = 0
		return
	}
	l.strikes++
	if l.strikes < strikesToSwitch {
		return
	}
	l.strikes = 0
	if l.transport == Connect {
		l.transport = LongPoll
	} else {
		l.transport = Connect
	}
}

// connect makes one connection. Another goroutine receives and decodes, at most two frames ahead.
func (l *link) connect(ctx context.Context) (result connection) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	topic, frames := l.topic(), make(chan *frame, 1)
	var receiveErr error
	helpers.Go(func() {
		defer close(frames)
		receiveErr = l.receive(ctx, topic, frames)
	})
	var first time.Time
	for next := range frames {
		if result.err = l.take(ctx, topic, next); result.err != nil {
			break
		}
		if !result.worked {
			result.worked, first = true, time.Now()
			if l.choosing && l.transport == LongPoll {
				followed := l.topic()
				helpers.Go(func() { cancel(l.client.awaitStreams(ctx, followed)) })
			}
		}
		result.useful = result.useful || len(next.GetEvents()) > 0
		result.heard = result.heard || result.useful || next.GetHeartbeat() != nil
	}
	if result.err == nil {
		result.err = receiveErr
	}
	result.useful = result.useful || result.worked && time.Since(first) > l.client.config.Timeout
	return result
}

func (l *link) receive(ctx context.Context, topic topic, frames chan<- *frame) error {
	c := l.client
	return withWatchdog(ctx, c.config.Timeout, func(ctx context.Context) error {
		return c.receive(ctx, l.transport, topic, func(next *frame) error {
			if interval := next.GetHeartbeat().GetInterval().AsDuration(); interval > 0 {
				c.heartbeat.Store(int64(interval))
				l.guess = c.config.Timeout
			}
			watchdogOf(ctx).allow(cmp.Or(time.Duration(c.heartbeat.Load()), l.guess) + c.config.Timeout)
			select {
			case frames <- next:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
}

func (l *link) take(ctx context.Context, topic topic, next *frame) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if next.GetClosed() != nil {
		return closedError(topic.boardID, next.GetClosed())
	}
	if err := l.apply(next); err != nil {
		return err
	}
	switch {
	case next.GetCaughtUp(), next.GetHome() != nil, next.GetHeartbeat() != nil:
		l.observe(current, nil)
	case next.GetCursor() != "", next.GetReset_() != nil, len(next.GetRecords()) > 0:
		l.observe(behind, nil)
	}
	return nil
}

func (l *link) observe(what linkEvent, err error) {
	l.health = l.health.after(what, time.Now())
	l.report(l.health.state, err)
}

func (l *link) report(state State, err error) {
	if state == l.status.State && l.transport == l.status.Transport && err == nil {
		return
	}
	l.status = Status{State: state, Transport: l.transport, Err: err}
	if l.onStatus != nil {
		l.onStatus(l.status)
	}
	if hear := l.client.config.OnStatus; hear != nil {
		hear(l.topic().boardID, l.status)
	}
}

// awaitStreams periodically tries to open a stream, and returns errStreamsWork once a frame arrives. It runs
// concurrently with polling, so it does not delay events.
func (c *Client) awaitStreams(ctx context.Context, followed topic) error {
	var probe topic // The zero topic is the home channel, whose first frame is small.
	for {
		if err := sleep(ctx, jitter(c.config.MaxBackoff)); err != nil {
			return err
		}
		err := withWatchdog(ctx, c.config.Timeout, func(ctx context.Context) error {
			return c.receiveConnect(ctx, probe, func(*frame) error { return errStreamsWork })
		})
		if errors.Is(err, errStreamsWork) {
			return err
		}
		// A token that is limited to some boards cannot open the home channel, so try the followed board
		// instead. The refusal does not prove that streams work, because it would also get through a buffering
		// proxy.
		if api.RefusalOf(err).GetReason() == boardlogv1.Reason_REASON_FORBIDDEN {
			probe = followed
		}
	}
}
