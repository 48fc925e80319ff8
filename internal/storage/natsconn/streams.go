package natsconn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Use says what a stream is for.
type Use struct {
	// Disposable is true if losing the stream's messages is harmless.
	Disposable bool
	// Percent is the stream's share of Config.MaxBytes. The shares of all streams add up to 100.
	Percent int64
}

// EnsureStream returns the stream that config names, and creates it if there is none. An existing stream keeps
// its settings, except for the replica count and size limit given in the connection's Config. EnsureStream
// fails if the stream's settings could lose messages or prevent an erasure.
func (c *Conn) EnsureStream(ctx context.Context, config jetstream.StreamConfig, use Use) (jetstream.Stream, error) {
	return c.ensure(ctx, config.Name, use, func(ctx context.Context) error {
		config.Replicas, config.MaxBytes = c.config.Replicas, c.maxBytes(use)
		_, err := c.JetStream.CreateStream(ctx, config)
		return err
	})
}

func (c *Conn) maxBytes(use Use) int64 { return c.config.MaxBytes / 100 * use.Percent }

func (c *Conn) ensure(ctx context.Context, name string, use Use, create func(context.Context) error) (jetstream.Stream, error) {
	stream, err := c.JetStream.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = c.create(ctx, name, use, create)
	}
	if err == nil {
		err = checkSettings(stream.CachedInfo().Config, use)
	}
	if err == nil {
		stream, err = c.finishRecount(ctx, stream)
	}
	if err == nil {
		stream, err = c.resize(ctx, stream, use)
	}
	if err != nil {
		return nil, fmt.Errorf("open JetStream stream %s: %w", name, c.explain(err))
	}
	c.streams.Store(name, stream)
	return stream, nil
}

func (c *Conn) create(ctx context.Context, name string, use Use, create func(context.Context) error) (jetstream.Stream, error) {
	if c.embedded != nil {
		if err := c.embedded.clearFor(name, use); err != nil {
			return nil, err
		}
	}
	// It is not an error if another node has just created the stream.
	if err := create(ctx); err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, err
	}
	return c.JetStream.Stream(ctx, name)
}

func (c *Conn) resize(ctx context.Context, stream jetstream.Stream, use Use) (jetstream.Stream, error) {
	info := stream.CachedInfo()
	config := info.Config
	if c.config.Replicas != 0 {
		config.Replicas = c.config.Replicas
	}
	if c.config.MaxBytes != 0 {
		config.MaxBytes = c.maxBytes(use)
	}
	if config.Replicas == info.Config.Replicas && config.MaxBytes == info.Config.MaxBytes {
		return stream, nil
	}
	// Refuse to shrink a stream to near its current size: NATS would delete the oldest messages to fit the
	// limit, whatever the discard policy.
	shrinks := config.MaxBytes > 0 && (info.Config.MaxBytes <= 0 || config.MaxBytes < info.Config.MaxBytes)
	if shrinks && !use.Disposable && info.State.Bytes > uint64(config.MaxBytes)/2 {
		return nil, fmt.Errorf("it holds %d bytes, and a new limit of %d is too close to that: give a larger --nats-max-mib",
			info.State.Bytes, config.MaxBytes)
	}
	return c.JetStream.UpdateStream(ctx, config)
}

// checkSettings refuses settings under which NATS would drop messages, or keep erased ones.
func checkSettings(config jetstream.StreamConfig, use Use) error {
	const remedy = "NATS cannot change that, so restore a backup into a new namespace or account"
	switch {
	case config.DenyPurge || config.Sealed:
		return errors.New("it has deny_purge or is sealed, so nothing in it could be erased; " + remedy)
	case config.Retention != jetstream.LimitsPolicy:
		return fmt.Errorf("it has %s retention, which deletes messages once they are read; it needs limits retention", config.Retention)
	case config.Storage != jetstream.FileStorage:
		return errors.New("it has memory storage, which a restart of NATS empties; " + remedy)
	case use.Disposable:
		return nil
	case config.PersistMode == jetstream.AsyncPersistMode:
		return errors.New("it has persist_mode async, which acknowledges writes before they are stored; " + remedy)
	case config.MaxAge > 0 || config.Discard != jetstream.DiscardNew && (config.MaxBytes > 0 || config.MaxMsgs > 0):
		return errors.New("it is set to drop old messages: remove its limits")
	}
	return nil
}

// explain adds advice to the errors that a wrong NATS configuration causes.
func (c *Conn) explain(err error) error {
	const storageLimit, maxBytesRequired = 10047, 10113
	noAnswer := errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled)
	switch {
	case noAnswer && c.config.Domain != "":
		return fmt.Errorf("no JetStream answers in the domain %q: %w", c.config.Domain, err)
	case noAnswer:
		return fmt.Errorf("the NATS server has no JetStream; start it with -js, or name its domain with --nats-domain: %w", err)
	case hasCode(err, storageLimit):
		return fmt.Errorf("NATS has too little room; lower --nats-max-mib, or raise NATS's max_file_store or the account's limit: %w", err)
	case hasCode(err, maxBytesRequired):
		return fmt.Errorf("the NATS account requires max_bytes; say how much all streams may take with --nats-max-mib: %w", err)
	}
	if denied := c.JetStream.Conn().LastError(); errors.Is(denied, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w; the NATS user lacks a permission: %w", err, denied)
	}
	return err
}

// opened returns the stream handle that ensure saved. Only the handle's methods that get messages are safe for
// concurrent use.
func (c *Conn) opened(name string) jetstream.Stream {
	found, _ := c.streams.Load(name)
	stream, _ := found.(jetstream.Stream)
	return stream
}

// configOf returns a stream's settings as they were when it was opened, or the zero value if it is not open.
func (c *Conn) configOf(name string) jetstream.StreamConfig {
	if stream := c.opened(name); stream != nil {
		return stream.CachedInfo().Config
	}
	return jetstream.StreamConfig{}
}

// IsSequenceConflict reports whether a conditional write was rejected because another write, or an earlier
// attempt at the same write, came first. The server's error code for this depends on the set-up.
func IsSequenceConflict(err error) bool {
	const (
		wrongLastSequence = 10071
		duplicateInFlight = 10158
		expectedInFlight  = 10164
		duplicateInBatch  = 10201
	)
	return hasCode(err, wrongLastSequence, duplicateInFlight, expectedInFlight, duplicateInBatch)
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refused, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refused.ErrorCode)
}
