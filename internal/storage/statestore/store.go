// Package statestore keeps the keyed state of features in JetStream: whatever is not in the log, and cannot be made
// again from it. A feature declares a Table. Backup, restore, verify and usage then cover it with no more code.
// Erasing is the feature's own job, so store ids and not users' text where you can.
//
// Every write is flushed, and competes with users' writes for the disk, so write rarely or in batches. A read
// reports a key as missing only if that is proven.
package statestore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	streamName    = "BOARDLOG_STATE"
	subjectPrefix = "boardlog.state."
)

// valueBytes keeps an entry within one NATS message.
var valueBytes = limits.Limit{Name: "bytes in an entry of the state store", Max: 3 << 20, Reason: refusal.Full}

// ErrConflict means that an entry is no longer at the revision that a write expected.
var ErrConflict = errors.New("the entry has changed since it was read")

// Class says what a build that has no state store does with a backup that holds an entry.
type Class string

const (
	// Required is for what a user has set up on purpose, such as a subscription. Such a build refuses the backup.
	Required Class = "required"
	// Optional is for what arises in any installation, such as a position. Such a build restores all but the entry.
	Optional Class = "optional"
	// Local is for what would be untrue of a restored copy, such as how far its backup is. No backup holds it.
	Local Class = "local"
)

// Store is the state of one installation. It is a stream and not a bucket, so that many entries can share a flush.
type Store struct {
	conn           *natsconn.Conn
	stream, prefix string
}

// Open returns the Store, and creates its stream if there is none.
func Open(ctx context.Context, conn *natsconn.Conn) (*Store, error) {
	s := &Store{conn: conn, stream: conn.StreamName(streamName), prefix: conn.Subject(subjectPrefix)}
	_, err := conn.EnsureStream(ctx, jetstream.StreamConfig{
		Name: s.stream, Description: "Subscriptions, the progress of consumers, and other state. Nothing here may expire.",
		Subjects: []string{s.prefix + ">"}, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
		MaxMsgsPerSubject: 1, AllowDirect: true, AllowAtomicPublish: true,
	}, natsconn.Use{Percent: 2})
	return s, err
}

// Discard removes all state. It is for cleaning up after an interrupted restore.
func Discard(ctx context.Context, conn *natsconn.Conn) error {
	err := conn.JetStream.DeleteStream(ctx, conn.StreamName(streamName))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// Bytes returns the size of one copy of the store.
func (s *Store) Bytes(ctx context.Context) (uint64, error) { return s.conn.Bytes(ctx, s.stream) }

var (
	keyForm    = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	filterForm = regexp.MustCompile(`^(([\w-]+|\*)\.)*([\w-]+|\*|>)$`)
)

// CheckKey refuses a key that would not be a plain NATS subject.
func CheckKey(key string) error {
	if len(key) > 1024 || !keyForm.MatchString(key) {
		return fmt.Errorf("the state key %.80q is malformed", key)
	}
	return nil
}

func checkFilter(filter string) error {
	if !filterForm.MatchString(filter) {
		return fmt.Errorf("the state filter %.80q is malformed", filter)
	}
	return nil
}

// Write is an entry to store. Table.Write makes one.
type Write struct {
	// Key begins with the table's class and name.
	Key   string
	Value []byte
	// Revision, unless it is nil, is the revision that the entry must be at. Zero means that there must be no entry.
	Revision *uint64
}

// Apply stores up to MaxBatch entries with different keys, all or none. It returns the revision of the last one. It
// fails with ErrConflict if an entry is not at its expected revision. After any other error, the outcome is unknown.
func (s *Store) Apply(ctx context.Context, writes ...Write) (revision uint64, _ error) {
	messages, size := make([]*nats.Msg, len(writes)), 0
	for i, write := range writes {
		if err := errors.Join(CheckKey(write.Key), valueBytes.Check(len(write.Value))); err != nil {
			return 0, err
		}
		messages[i] = &nats.Msg{Subject: s.prefix + write.Key, Header: nats.Header{}, Data: write.Value}
		if write.Revision != nil {
			messages[i].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(*write.Revision, 10))
		}
		size += messages[i].Size()
	}
	err := s.conn.Write(ctx, size, func() (err error) {
		revision, err = s.publish(ctx, messages)
		return err
	})
	switch {
	case err == nil:
		return revision, nil
	case natsconn.IsSequenceConflict(err):
		return 0, ErrConflict
	}
	return 0, natsconn.Unavailable(ctx, err)
}

func (s *Store) publish(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	switch len(messages) {
	case 0:
		return 0, nil
	case 1:
		bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
		defer cancel()
		ack, err := s.conn.JetStream.PublishMsg(bounded, messages[0])
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	bounded, cancel := natsconn.Bound(ctx, 2*natsconn.Timeout)
	defer cancel()
	ack, err := jetstreamext.PublishMsgBatch(bounded, s.conn.JetStream, messages, jetstreamext.BatchFlowControl{AckTimeout: natsconn.Timeout})
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// get returns an entry's value and revision. The revision is zero if there is no such entry.
func (s *Store) get(ctx context.Context, key string) ([]byte, uint64, error) {
	if err := CheckKey(key); err != nil {
		return nil, 0, err
	}
	message, err := s.conn.Last(ctx, s.stream, s.prefix+key)
	if natsconn.IsDamaged(err) {
		return nil, 0, refusal.New(refusal.Unavailable,
			"some stored state is damaged; an operator can remove it with `boardlog verify --repair`").WithCause(err)
	}
	if message == nil {
		return nil, 0, err
	}
	return message.Data, message.Sequence, nil
}

// keys returns every key that matches a filter, readable or not, in order.
func (s *Store) keys(ctx context.Context, filter string) ([]string, error) {
	if err := checkFilter(filter); err != nil {
		return nil, err
	}
	info, err := s.conn.Info(ctx, s.stream, s.prefix+filter)
	if err != nil {
		return nil, err
	}
	keys := slices.Sorted(maps.Keys(info.State.Subjects))
	for i, subject := range keys {
		keys[i] = strings.TrimPrefix(subject, s.prefix)
	}
	return keys, nil
}

// purge removes the entries that match a filter and have a revision below before, or all of them if before is zero.
func (s *Store) purge(ctx context.Context, filter string, before uint64) error {
	if err := checkFilter(filter); err != nil {
		return err
	}
	return s.conn.Purge(ctx, s.stream, s.prefix+filter, before)
}
