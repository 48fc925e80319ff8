package natsconn

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const (
	// essentialBytes is the most that one essential write may take from the reserve.
	essentialBytes = 128 << 10
	// purgeTimeout is long because a purge rewrites every block that its subject touches.
	purgeTimeout = 5 * time.Minute
)

// essentialKey is the context key for the most bytes that a write may take from the reserve.
type essentialKey struct{}

// Essential returns a context whose writes may use the reserve, so that a full disk does not stop them. Use it
// for writes that erase something, revoke someone's access or let an operator sign in.
func Essential(ctx context.Context) context.Context {
	return context.WithValue(ctx, essentialKey{}, essentialBytes)
}

// IsEssential reports whether ctx comes from Essential.
func IsEssential(ctx context.Context) bool { return ctx.Value(essentialKey{}) != nil }

// IsFull reports whether NATS refused a write for lack of space.
func IsFull(err error) bool { return isFull(err) }

// Write calls write, which is expected to store about the given number of bytes. If the store is full or has
// failed, Write returns a refusal that says so. Any other error from write is returned unchanged.
func (c *Conn) Write(ctx context.Context, bytes int, write func() error) error {
	if most, essential := ctx.Value(essentialKey{}).(int); essential && bytes <= most {
		return c.writeEssential(ctx, int64(bytes), write)
	}
	monitor := c.monitor.Load()
	if monitor == nil {
		return explainFull(write())
	}
	if err := monitor.Writable(); err != nil {
		return err
	}
	done, ok := monitor.space.claim(int64(bytes))
	if !ok {
		return tooFull()
	}
	defer done()
	return monitor.afterWrite(ctx, write())
}

// CheckRoomForBatch returns a refusal if the store might fill up in the middle of an atomic batch of this size.
// Call it before a batch that must not be stored in part.
func (c *Conn) CheckRoomForBatch(ctx context.Context, bytes int) error {
	monitor := c.monitor.Load()
	if monitor == nil {
		return nil
	}
	if err := monitor.Writable(); err != nil {
		return err
	}
	err := monitor.space.proveRoom(ctx, int64(bytes))
	if isFull(err) {
		return tooFull().WithCause(err)
	}
	if err != nil {
		return Unavailable(ctx, err)
	}
	return nil
}

// writeOne is like Write, for a single call that returns a stream sequence. It turns any NATS error into a refusal.
func (c *Conn) writeOne(ctx context.Context, bytes int, put func(context.Context) (uint64, error)) (uint64, error) {
	var sequence uint64
	err := c.Write(ctx, bytes, func() (err error) {
		bounded, cancel := Bound(ctx, Timeout)
		defer cancel()
		sequence, err = put(bounded)
		return err
	})
	if err != nil {
		return 0, Unavailable(ctx, err)
	}
	return sequence, nil
}

func (c *Conn) writeEssential(ctx context.Context, bytes int64, write func() error) error {
	monitor := c.monitor.Load()
	if monitor == nil {
		return explainFull(write())
	}
	if err := monitor.failed(); err != nil {
		return err
	}
	return monitor.afterWrite(ctx, monitor.space.withReserve(ctx, bytes, write))
}

// Purge removes a subject's messages with a stream sequence below before, or all of them if before is zero. It
// may use the reserve.
func (c *Conn) Purge(ctx context.Context, stream, subject string, before uint64) error {
	err := c.writeEssential(ctx, c.purgeBytes(ctx, stream, subject), func() error {
		return c.purge(ctx, stream, jetstream.StreamPurgeRequest{Subject: subject, Sequence: before}, purgeTimeout)
	})
	if err != nil {
		return Unavailable(ctx, err)
	}
	return nil
}

// purgeBytes returns the room that a purge needs: a tombstone for each message, and a copy of what
// is left in a block. It counts the messages only if the reserve may be needed.
func (c *Conn) purgeBytes(ctx context.Context, stream, subject string) int64 {
	const tombstoneBytes = 32
	bytes := int64(blockBytes / 2)
	if c.embedded == nil || !c.embedded.disk.full() {
		return bytes
	}
	info, err := c.Info(ctx, stream, subject)
	if err != nil {
		return wholeReserve
	}
	for _, count := range info.State.Subjects {
		bytes += int64(count) * tombstoneBytes
	}
	return bytes
}

func diskFull() *refusal.Error {
	return refusal.New(refusal.Unavailable, "the log's disk is full; writes resume by themselves once an operator has made room")
}

func tooFull() *refusal.Error {
	return refusal.New(refusal.Unavailable, "the log's disk is too full for a write of this size; try again once there is more room")
}

func explainFull(err error) error {
	if isFull(err) {
		return diskFull().WithCause(err)
	}
	return err
}

// isFull reports whether NATS refused a write for lack of space: on its disk, or under a limit of
// the server, the account or the stream.
func isFull(err error) bool {
	const accountLimit, serverLimit, storageLimit = 10002, 10023, 10047
	refused, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	for _, words := range []string{
		"no space left", "quota exceeded", "not enough space", "maximum bytes exceeded", "maximum messages exceeded",
	} {
		if strings.Contains(refused.Description, words) {
			return true
		}
	}
	return hasCode(err, accountLimit, serverLimit, storageLimit)
}
