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
	// staleAfter is how long a feed counts as up to date after it was last known to be at the end of the log.
	staleAfter = 5 * time.Second
	feedBuffer = 16 << 20
)

// Observer receives the commits that a Feed reads. Its methods run on the feed's goroutine, and must not block.
type Observer interface {
	// Observe gets each new commit, in order and not yet decoded.
	Observe(commit *Commit)
	// Reset is called when the log was replaced or has lost commits. Everything read from it so far may be wrong.
	Reset()
}

// Feed follows the end of the log with one NATS consumer, which the whole process shares.
type Feed struct {
	log   *Log
	logID string
	// lastTag is the tag of the last commit that the feed read, if any. reconnects is the connection's
	// reconnect count when the feed last checked the log.
	lastTag    string
	reconnects uint64
	// reading is the stream sequence of the commit that the observers are handling. Between commits, it equals f.at.
	reading atomic.Uint64

	mu    sync.Mutex
	at    uint64
	grown broadcast.Notifier
	// currentAt is the last time at which the feed is known to have read the whole log.
	currentAt time.Time
}

// Follow returns a Feed that starts at the current end of the log. The caller must call its Run method.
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

// Wait blocks until the feed has read past a stream sequence, and returns the stream sequence that it has reached.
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

// Check returns a refusal if the feed has not been known to be up to date for some seconds. This keeps a
// stalled feed from being mistaken for a log with no new commits.
func (f *Feed) Check() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.currentAt) > staleAfter {
		return refusal.New(refusal.Unavailable, "this server has lost sight of the log; try again")
	}
	return nil
}

// Run passes each new commit to the observers, in the order in which they are listed, until ctx ends.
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

// probe records where the log ended at a given time.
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
				// Probe the log before reading on: it may have changed.
				return errors.New("the connection was made anew")
			}
			if err := f.deliver(ctx, message, observers); err != nil {
				return err
			}
		case <-ticker.C:
			f.log.recent.expire()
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

// probe reads where the log ends. If the log was replaced or has lost commits, probe moves the feed to the new
// end and resets the observers.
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
		f.log.resets.Add(1)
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

// wasRewritten reports whether the last commit that the feed read has been replaced by a different commit. If
// NATS loses its last commits in a restart, it reuses their stream sequences.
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
	f.log.recent.add(f.logID, f.reconnects+f.log.resets.Load(), f.at, commit)
	f.reading.Store(commit.StreamSeq)
	observe := func() {
		for _, observer := range observers {
			observer.Observe(commit)
		}
	}
	// If an observer panics, some observers miss the commit. So all are reset, and read from the log again.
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
