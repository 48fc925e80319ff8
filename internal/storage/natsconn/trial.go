package natsconn

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A NATS server with no replicas checks its own storage limit before each message of an atomic batch. So it can
// store the first messages and drop the rest. A client cannot see that limit, so it runs a trial before such a
// batch: it stores the same number of bytes in another stream, and then removes them.
const (
	trialPartBytes = 1 << 20
	// A failed trial fills the store for a moment, which fails other writes. So for failedTrialPause
	// afterwards, batches at least as large are refused without a trial.
	failedTrialPause = 10 * time.Second
	// trialEcho is how long after a trial other writes may still report errors that the trial caused.
	trialEcho = time.Second
)

type trials struct {
	// subject is unique to this process, so that finishing a trial never removes the messages of another node's trial.
	subject string
	// swept is true once the trials that crashed processes left behind are removed.
	swept bool
	// endedAt is the end of the last trial, in Unix nanoseconds.
	endedAt atomic.Int64

	// turn allows only one trial at a time, and guards the fields below it.
	turn        chan struct{}
	failure     error
	failedAt    time.Time
	failedBytes int64
}

func newTrials(reserveSubject string) *trials {
	return &trials{subject: reserveSubject + "-" + rand.Text(), turn: make(chan struct{}, 1)}
}

// recent reports whether a trial is running or has just ended.
func (t *trials) recent() bool {
	return len(t.turn) > 0 || time.Since(time.Unix(0, t.endedAt.Load())) < trialEcho
}

// proveRoom runs a trial, unless the stream is replicated or its limit is known. With a known limit, claim
// already keeps writes a margin below the limit.
func (q *quota) proveRoom(ctx context.Context, bytes int64) error {
	if _, known := q.free(); known || q.conn.configOf(q.logStream).Replicas > 1 {
		return nil
	}
	t := q.trials
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.failure != nil && bytes >= t.failedBytes && time.Since(t.failedAt) < failedTrialPause {
		return t.failure
	}
	err := q.runTrial(ctx, bytes)
	t.endedAt.Store(time.Now().UnixNano())
	if isFull(err) {
		t.failure, t.failedAt, t.failedBytes = err, time.Now(), bytes
	}
	return err
}

func (q *quota) runTrial(ctx context.Context, bytes int64) error {
	var err error
	// The extra bytes allow for what others write before the batch is committed.
	for left := bytes + quotaReserve; left > 0 && err == nil; left -= trialPartBytes {
		err = q.publish(ctx, q.trials.subject, min(left, trialPartBytes), nil)
	}
	if err == nil {
		// NATS accepts the message that crosses its limit, and refuses only the next one.
		err = q.publish(ctx, q.trials.subject, 0, nil)
	}
	return errors.Join(err, q.removeTrial(context.WithoutCancel(ctx), q.trials.subject))
}

func (q *quota) removeTrial(ctx context.Context, subject string) error {
	return q.conn.purge(ctx, q.reserveStream, jetstream.StreamPurgeRequest{Subject: subject}, purgeTimeout)
}

// removeOldTrials removes the messages of every other process's trial.
func (q *quota) removeOldTrials(ctx context.Context) error {
	siblings := q.reserveSubject[:strings.LastIndexByte(q.reserveSubject, '.')] + ".*"
	info, err := q.conn.Info(ctx, q.reserveStream, siblings)
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		if subject == q.trials.subject || !strings.HasPrefix(subject, q.reserveSubject+"-") {
			continue
		}
		if err := q.removeTrial(ctx, subject); err != nil {
			return err
		}
	}
	q.trials.swept = true
	return nil
}
