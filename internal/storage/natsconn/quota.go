package natsconn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// quotaReserve is enough for hundreds of essential writes. A purge needs no quota.
	quotaReserve = 2 * essentialBytes
	unlimited    = math.MaxInt64
)

// quota is an external server's space. A client sees the limits of its account and streams, and
// ordinary writes stop a little short of those. It cannot see the server's own limit, so the
// reserve for that is a message, which is purged when an essential write finds no room.
type quota struct {
	conn                                     *Conn
	logStream, reserveStream, reserveSubject string
	// left is what ordinary writes may still take.
	left atomic.Int64
	// exhausted is true from a write that found no room until the reserve has been stored again.
	exhausted atomic.Bool
	// reserved is true once the reserve has been seen.
	reserved atomic.Bool
	// proving admits one proof of room at a time, since each removes the trial messages of all.
	proving chan struct{}
}

func newQuota(conn *Conn, logStream, reserveStream, reserveSubject string) *quota {
	q := &quota{
		conn:           conn,
		logStream:      logStream,
		reserveStream:  reserveStream,
		reserveSubject: reserveSubject,
		proving:        make(chan struct{}, 1),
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
	q.refused()
	if q.conn.purge(ctx, q.reserveStream, jetstream.StreamPurgeRequest{Subject: q.reserveSubject}, Timeout) != nil {
		return err
	}
	return write()
}

func (q *quota) refused() { q.exhausted.Store(true) }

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

// keepReserve stores the reserve if it is missing. Storing it is also the test for room.
func (q *quota) keepReserve(ctx context.Context) error {
	if q.reserved.Load() && !q.exhausted.Load() {
		return nil
	}
	info, err := q.conn.Info(ctx, q.reserveStream, q.reserveSubject)
	if err != nil {
		return err
	}
	if len(info.State.Subjects) == 0 || q.exhausted.Load() {
		err = q.storeReserve(ctx)
	}
	if err == nil || isFull(err) {
		q.reserved.Store(err == nil)
		q.exhausted.Store(err != nil)
	}
	return err
}

// storeReserve replaces every message on the reserve's subject.
func (q *quota) storeReserve(ctx context.Context) error {
	return q.publish(ctx, quotaReserve, nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}})
}

func (q *quota) publish(ctx context.Context, bytes int64, header nats.Header) error {
	ctx, cancel := Bound(ctx, Timeout)
	defer cancel()
	_, err := q.conn.JetStream.PublishMsg(ctx, &nats.Msg{Subject: q.reserveSubject, Data: make([]byte, bytes), Header: header})
	return err
}

// proveRoom stores as many bytes beside the reserve, and removes them again. A server with no replicas
// checks its own limit before each message of a batch, so it can store the first ones and drop the rest.
// A limit that the client can see needs no proof: claim keeps a margin below it.
func (q *quota) proveRoom(ctx context.Context, bytes int64) error {
	if _, known := q.free(); known || q.conn.configOf(q.logStream).Replicas > 1 {
		return nil
	}
	select {
	case q.proving <- struct{}{}:
		defer func() { <-q.proving }()
	case <-ctx.Done():
		return ctx.Err()
	}
	const partBytes = 1 << 20
	var err error
	// The extra bytes allow for what others write before the batch is committed.
	for left := bytes + quotaReserve; left > 0 && err == nil; left -= partBytes {
		err = q.publish(ctx, min(left, partBytes), nil)
	}
	if err == nil {
		err = q.storeReserve(ctx)
	}
	if err != nil {
		request := jetstream.StreamPurgeRequest{Subject: q.reserveSubject}
		err = errors.Join(err, q.conn.purge(context.WithoutCancel(ctx), q.reserveStream, request, Timeout))
		q.reserved.Store(false)
	}
	return err
}

// quotaLeft returns what ordinary writes may add to a stream, under its limit and its account's.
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
