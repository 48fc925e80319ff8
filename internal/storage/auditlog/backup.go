package auditlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// Backup calls take with every entry after a seq, encoded, some hundreds at a time, and returns the log's last seq.
// A lost entry is empty, so that a restore keeps every seq and still shows the loss.
func (l *Log) Backup(ctx context.Context, afterSeq uint64, take func(encoded [][]byte) error) (uint64, error) {
	if l == nil {
		return 0, nil
	}
	return l.each(ctx, afterSeq, func(after uint64, page Page) (err error) {
		encoded := make([][]byte, page.Seq-after)
		for _, entry := range page.Entries {
			if encoded[entry.GetSeq()-after-1], err = proto.Marshal(entry); err != nil {
				return err
			}
		}
		for some := range slices.Chunk(encoded, pageEntries) {
			if err := take(some); err != nil {
				return err
			}
		}
		return nil
	})
}

// Restore appends entries that Backup gave.
func (l *Log) Restore(ctx context.Context, encoded [][]byte) error {
	for some := range slices.Chunk(encoded, pageEntries) {
		messages := make([]*nats.Msg, len(some))
		for i, data := range some {
			messages[i] = &nats.Msg{Subject: l.subject, Header: nats.Header{}, Data: data}
		}
		if err := l.publishAll(ctx, messages); err != nil {
			return fmt.Errorf("store the audit log: %w", err)
		}
	}
	return nil
}

func (l *Log) publishAll(ctx context.Context, messages []*nats.Msg) (err error) {
	// NATS flushes each message of a batch while it collects them.
	ctx, cancel := context.WithTimeout(ctx, 6*natsconn.Timeout)
	defer cancel()
	if len(messages) == 1 {
		_, err = l.conn.JetStream.PublishMsg(ctx, messages[0])
	} else {
		_, err = jetstreamext.PublishMsgBatch(ctx, l.conn.JetStream, messages,
			jetstreamext.BatchFlowControl{AckTimeout: natsconn.Timeout})
	}
	return err
}

// Discard removes the audit log. It is for cleaning up after an interrupted restore.
func Discard(ctx context.Context, conn *natsconn.Conn) error {
	if err := conn.JetStream.DeleteStream(ctx, conn.StreamName(streamName)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

// Verify reads every entry, and describes the loss if any is gone. Lost entries cannot be brought back. So with
// repair, it records that the loss is accepted, and later checks report only newer losses.
func (l *Log) Verify(ctx context.Context, repair bool) ([]string, error) {
	var lost, accepted uint64
	_, err := l.each(ctx, 0, func(_ uint64, page Page) error {
		lost += page.Lost
		for _, entry := range page.Entries {
			if entry.GetAction() == LossAccepted {
				_, _ = fmt.Sscan(entry.GetDetails()["lost"], &accepted) // A malformed number accepts nothing more.
			}
		}
		return nil
	})
	if err != nil || lost <= accepted {
		return nil, err
	}
	if repair {
		err = l.Record(ctx, &boardlogv1.AuditEntry{Action: LossAccepted, Details: map[string]string{"lost": fmt.Sprint(lost)}})
	}
	return []string{fmt.Sprintf("the audit log has lost %d of its entries; an older backup may have them", lost)}, err
}
