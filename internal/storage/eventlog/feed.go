package eventlog

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/system/broadcast"
	"github.com/boardlog/boardlog/internal/system/fault"
)

const (
	probeInterval = time.Second
	// staleAfter is how long a feed may go without being seen to have reached the end of the log.
	staleAfter = 5 * time.Second
	feedBuffer = 16 << 20
)

// Observer is told what a Feed reads, on the feed's goroutine. It must not block.
type Observer interface {
	// Observe gets each new commit, in order and not yet decoded.
	Observe(commit *Commit)
	// Reset says that the log was replaced or lost commits, so nothing read from it still holds.
	Reset()
}

// Feed follows the end of the log with one consumer, for everything in this process.
type Feed struct {
	log   *Log
	logID string
	// lastTag is that of the commit at at, if the feed has read it, and reconnects the count by then.
	lastTag    string
	reconnects uint64
	// reading runs ahead of at while the observers have a commit.
	reading atomic.Uint64

	mu    sync.Mutex
	at    uint64
	grown broadcast.Notifier
	// currentAt is the last time at which the feed is known to have had all of the log.
	currentAt time.Time
}

// Follow returns a Feed that starts at the present end of the log. Call its Run.
func (l *Log) Follow(ctx context.Context) (*Feed, error) {
	now := time.Now()
	end, err := l.End(ctx)
	if err != nil {
		return nil, err
	}
	feed := &Feed{log: l, logID: l.ID(), reconnects: l.Reconnects(), currentAt: now}
	feed.advance(end)
	return feed, nil
}

// Wait blocks until the feed has passed a stream sequence, and returns where it is.
func (f *Feed) Wait(ctx context.Context, afterStreamSeq uint64) (uint64, error) {
	for {
		f.mu.Lock()
		at, grown := f.at, f.grown.Next()
		f.mu.Unlock()
		if at > afterStreamSeq {
			return at, nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// Reading returns the stream sequence of the last commit that any observer may have been given.
func (f *Feed) Reading() uint64 { return f.reading.Load() }

// Check refuses if the feed may have missed commits for some seconds, so that silence from it
// is never passed on as "nothing new".
func (f *Feed) Check() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.currentAt) > staleAfter {
		return refusal.New(refusal.Unavailable, "this server has lost sight of the log; try again")
	}
	return nil
}

// Run passes new commits to the observers, in their order, until ctx ends.
func (f *Feed) Run(ctx context.Context, observers ...Observer) {
	for failing := false; ; {
		err := f.consume(ctx, observers, func() { failing = false })
		if ctx.Err() != nil {
			return
		}
		if !failing {
			f.log.logger.Warn("the feed from the log broke off, and will resume", "error", err)
		}
		failing = true
		select {
		case <-time.After(probeInterval / 4):
		case <-ctx.Done():
			return
		}
	}
}

// probe is where the log ended at some moment.
type probe struct {
	end uint64
	at  time.Time
}

// consume runs one consumer until it fails or stalls.
func (f *Feed) consume(ctx context.Context, observers []Observer, working func()) error {
	pending, err := f.probe(ctx, observers)
	if err != nil {
		return err
	}
	messages, stop, err := f.subscribe(ctx)
	if err != nil {
		return err
	}
	defer stop()
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for atLastTick := f.at; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case message := <-messages:
			if f.log.Reconnects() != f.reconnects {
				return errors.New("the connection was made anew") // The next probe must come first.
			}
			if err := f.deliver(ctx, message, observers); err != nil {
				return err
			}
		case <-ticker.C:
			if f.at >= pending.end {
				working()
				f.confirm(pending.at)
				if pending, err = f.probe(ctx, observers); err != nil {
					return err
				}
			} else if f.at == atLastTick && len(messages) == 0 {
				return errors.New("the consumer stalled")
			}
			atLastTick = f.at
		}
	}
}

// probe asks where the log ends, and starts over there if it is no longer the log that was read.
func (f *Feed) probe(ctx context.Context, observers []Observer) (probe, error) {
	now := time.Now()
	end, err := f.log.endAfter(ctx, f.at)
	if err != nil {
		return probe{}, err
	}
	rewritten, err := f.wasRewritten(ctx, end)
	if err != nil {
		return probe{}, err
	}
	if id := f.log.ID(); id != f.logID || end < f.at || rewritten {
		f.log.logger.Error("the log was replaced, or has lost commits", "read_up_to", f.at, "ends_at", end)
		f.logID, f.lastTag = id, ""
		f.advance(end)
		for _, observer := range observers {
			observer.Reset()
		}
		return probe{}, errors.New("the log changed under the consumer")
	}
	if end == f.at {
		f.confirm(now)
	}
	return probe{end: end, at: now}, nil
}

// wasRewritten reports whether the log has another commit where the feed read its last. A NATS that
// restarts without its last commits uses their stream sequences again.
func (f *Feed) wasRewritten(ctx context.Context, end uint64) (bool, error) {
	reconnects := f.log.Reconnects()
	var err error
	if reconnects != f.reconnects && f.lastTag != "" && end >= f.at {
		err = f.log.CheckPosition(ctx, api.Cursor{Seq: f.at, Tag: f.lastTag})
	}
	rewritten := refusal.ReasonOf(err) == refusal.CursorDiverged
	if err != nil && !rewritten {
		return false, err
	}
	f.reconnects = reconnects
	return rewritten, nil
}

func (f *Feed) subscribe(ctx context.Context) (<-chan jetstream.Msg, func(), error) {
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	consumer, err := f.log.conn.JetStream.OrderedConsumer(bounded, f.log.names.log, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.at + 1,
		InactiveThreshold: 30 * time.Second, MaxResetAttempts: 1,
	})
	if err != nil {
		return nil, nil, err
	}
	messages, stopped := make(chan jetstream.Msg, 16), make(chan struct{})
	consuming, err := consumer.Consume(func(message jetstream.Msg) {
		select {
		case messages <- message:
		case <-stopped:
		}
	}, jetstream.PullMaxBytes(feedBuffer))
	if err != nil {
		return nil, nil, err
	}
	return messages, func() {
		close(stopped)
		consuming.Stop()
	}, nil
}

func (f *Feed) deliver(ctx context.Context, message jetstream.Msg, observers []Observer) error {
	metadata, err := message.Metadata()
	if err != nil || metadata.Sequence.Stream <= f.at {
		return err
	}
	commit := f.log.names.parse(&jetstream.RawStreamMsg{
		Subject: message.Subject(), Sequence: metadata.Sequence.Stream, Header: message.Headers(), Data: message.Data(),
	})
	f.reading.Store(commit.StreamSeq)
	observe := func() {
		for _, observer := range observers {
			observer.Observe(commit)
		}
	}
	// Some observers have now missed the commit, so all of them go back to the log.
	if fault.Contain(ctx, f.log.logger, "feed", observe) {
		for _, observer := range observers {
			observer.Reset()
		}
	}
	f.lastTag = commit.Tag
	f.advance(commit.StreamSeq)
	return nil
}

func (f *Feed) advance(to uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at = to
	f.reading.Store(to)
	f.grown.Notify()
}

func (f *Feed) confirm(at time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.currentAt = at
}
