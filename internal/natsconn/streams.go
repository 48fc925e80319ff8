package natsconn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// EnsureStream returns the stream that config names, and creates it if there is none. An existing
// stream keeps its settings, but for a replica count that the connection's Config states.
func (c *Conn) EnsureStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	return c.ensure(ctx, config.Name, func() error {
		config.Replicas = c.replicas
		_, err := c.JetStream.CreateStream(ctx, config)
		return err
	})
}

// EnsureBucket is EnsureStream for a key-value bucket.
func (c *Conn) EnsureBucket(ctx context.Context, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	_, err := c.ensure(ctx, bucketStream(config.Bucket), func() error {
		config.Replicas = c.replicas
		_, err := c.JetStream.CreateKeyValue(ctx, config)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.JetStream.KeyValue(ctx, config.Bucket)
}

func (c *Conn) ensure(ctx context.Context, name string, create func() error) (jetstream.Stream, error) {
	stream, err := c.JetStream.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		// Another node may create it first, which is as good.
		if err = create(); err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			stream, err = c.JetStream.Stream(ctx, name)
		}
	}
	if errors.Is(err, nats.ErrNoResponders) {
		err = fmt.Errorf("the NATS server has no JetStream; start it with -js: %w", err)
	}
	if err == nil && c.replicas != 0 && stream.CachedInfo().Config.Replicas != c.replicas {
		config := stream.CachedInfo().Config
		config.Replicas = c.replicas
		stream, err = c.JetStream.UpdateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("open JetStream stream %s: %w", name, err)
	}
	if c.embedded != nil && stream.CachedInfo().Config.AllowDirect {
		c.onlyCopies.Store(name, stream)
	}
	return stream, nil
}

// LostGuard reports whether a guarded write was turned down because another write, or an earlier
// try of the same one, came first. The server says so in a different way for each set-up.
func LostGuard(err error) bool {
	const (
		wrongLastSequence = 10071
		duplicateInFlight = 10158
		guardedInFlight   = 10164
		duplicateInBatch  = 10201
	)
	refused, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains([]jetstream.ErrorCode{wrongLastSequence, duplicateInFlight, guardedInFlight, duplicateInBatch}, refused.ErrorCode)
}
