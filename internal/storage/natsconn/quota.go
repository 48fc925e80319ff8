package natsconn

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// quotaReserve is the size of the reserve, enough for hundreds of essential writes. A purge needs no quota.
	quotaReserve = 2 * essentialBytes
	unlimited    = math.MaxInt64
)

// quota tracks the free space of an external server. A client can see the limits of its account and streams, so
// ordinary writes stop a little below those limits. A client cannot see the server's own limit. For that limit,
// a padding message serves as the reserve, and is purged when an essential write does not fit.
type quota struct {
	conn                                     *Conn
	logStream, reserveStream, reserveSubject string
	// left is how many bytes ordinary writes may still use.
	left atomic.Int64
	// exhausted is set when a write does not fit, and cleared once the reserve has been stored again.
	exhausted atomic.Bool
	// reserved is true once the reserve message is known to be stored. Only refresh uses this field.
	reserved bool
	trials   *trials
}

func newQuota(conn *Conn, logStream, reserveStream, reserveSubject string) *quota {
	q := &quota{
		conn:           conn,
		logStream:      logStream,
		reserveStream:  reserveStream,
		reserveSubject: reserveSubject,
		trials:         newTrials(reserveSubject),
	}
	q.left.Store(unlimited)
	return q
}

func (q *quota) free() (int64, bool) {
	left := q.left.Load()
	return left, left < unlimited/2
}

func (q *quota) full() bool { return q.exhausted.Load() || q.left.Load() <= 0 }

func (q *quota) claim(bytes int64) (done func(), ok bool) {
	if bytes > essentialBytes && bytes > q.left.Load() {
		return nil, false
	}
	q.left.Add(-bytes)
	return func() {}, true
}

func (q *quota) withReserve(ctx context.Context, _ int64, write func() error) error {
	err := write()
	if !isFull(err) {
		return err
	}
	q.exhausted.Store(true)
	if q.conn.purge(ctx, q.reserveStream, jetstream.StreamPurgeRequest{Subject: q.reserveSubject}, Timeout) != nil {
		return err
	}
	return write()
}

// refused marks the store as full, except during or just after a trial, which may itself have filled the store briefly.
func (q *quota) refused() {
	if !q.trials.recent() {
		q.exhausted.Store(true)
	}
}

func (q *quota) refresh(ctx context.Context) error {
	info, err := q.conn.Info(ctx, q.logStream, "")
	if err != nil {
		return err
	}
	bounded, cancel := Bound(ctx, Timeout)
	defer cancel()
	account, err := q.conn.JetStream.AccountInfo(bounded)
	if err != nil {
		return err
	}
	q.left.Store(quotaLeft(info, account))
	if q.left.Load() <= 0 {
		return nil
	}
	return q.keepReserve(bounded)
}

// keepReserve stores the reserve if it is missing. This write also tests whether the store has room again.
func (q *quota) keepReserve(ctx context.Context) error {
	if q.reserved && !q.exhausted.Load() {
		return nil
	}
	if !q.trials.swept {
		if err := q.removeOldTrials(ctx); err != nil {
			return err
		}
	}
	info, err := q.conn.Info(ctx, q.reserveStream, q.reserveSubject)
	if err != nil {
		return err
	}
	if len(info.State.Subjects) == 0 || q.exhausted.Load() {
		err = q.storeReserve(ctx)
	}
	if err == nil || isFull(err) {
		q.reserved = err == nil
		q.exhausted.Store(err != nil)
	}
	return err
}

// storeReserve stores the reserve message, replacing any earlier messages on its subject.
func (q *quota) storeReserve(ctx context.Context) error {
	return q.publish(ctx, q.reserveSubject, quotaReserve, nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}})
}

func (q *quota) publish(ctx context.Context, subject string, bytes int64, header nats.Header) error {
	ctx, cancel := Bound(ctx, Timeout)
	defer cancel()
	_, err := q.conn.JetStream.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: make([]byte, bytes), Header: header})
	return err
}

// quotaLeft returns how many bytes ordinary writes may add to a stream, within the stream's and the account's limits.
func quotaLeft(stream *jetstream.StreamInfo, account *jetstream.AccountInfo) int64 {
	under := func(limit int64, used uint64) int64 {
		if limit <= 0 {
			return unlimited
		}
		// The margin covers what other nodes write between two measurements.
		return limit - min(max(limit/32, quotaReserve), limit/4, 1<<30) - int64(used)
	}
	replicas := max(stream.Config.Replicas, 1)
	tier := account.Tier
	if own, ok := account.Tiers[fmt.Sprint("R", replicas)]; ok {
		tier = own
	}
	accountLeft := under(tier.Limits.MaxStore, tier.Store)
	if accountLeft != unlimited {
		accountLeft /= int64(replicas)
	}
	return min(under(stream.Config.MaxBytes, stream.State.Bytes), accountLeft)
}
