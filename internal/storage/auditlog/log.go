// Package auditlog stores the audit log in a JetStream stream of its own. An entry is flushed before Record
// returns, and is never changed or removed. So a gap in the stream is damage, and every read reports it.
//
// Entries hold ids and fixed words, never a user's text. So no erasure has to reach them.
package auditlog

import (
	"context"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

const (
	streamName = "BOARDLOG_AUDIT"
	subject    = "boardlog.audit.entry"

	pageEntries = 500
	pageBytes   = 1 << 20
)

// Log is the audit log of one installation. A nil *Log records nothing.
type Log struct {
	conn            *natsconn.Conn
	stream, subject string
	logger          *slog.Logger
}

// Open returns the Log, and creates its stream if there is none.
func Open(ctx context.Context, conn *natsconn.Conn, logger *slog.Logger) (*Log, error) {
	l := &Log{conn: conn, stream: conn.StreamName(streamName), subject: conn.Subject(subject), logger: logger}
	_, err := conn.EnsureStream(ctx, jetstream.StreamConfig{
		Name: l.stream, Description: "The audit log. Nothing expires.", Subjects: []string{l.subject},
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowDirect: true, AllowAtomicPublish: true,
	}, natsconn.Use{Percent: 1})
	return l, err
}

// Record stores an entry with the present time, even if ctx ends. Call it before the action takes effect, or
// before its secret is handed out, and give up if it fails.
//
// A full store must not stop an erasure or a revocation. So if ctx is natsconn.Essential and there is no room,
// Record writes the entry to the server's log instead, and succeeds.
func (l *Log) Record(ctx context.Context, entry *boardlogv1.AuditEntry) error {
	return l.RecordOnce(ctx, "", entry)
}

// RecordOnce is Record for an action that may be retried. NATS drops an entry whose key it has seen in the last
// two minutes.
func (l *Log) RecordOnce(ctx context.Context, key string, entry *boardlogv1.AuditEntry) error {
	if l == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	entry.Time = timestamppb.Now()
	data, err := proto.Marshal(entry)
	if err != nil {
		return err
	}
	message := &nats.Msg{Subject: l.subject, Header: nats.Header{}, Data: data}
	if key != "" {
		message.Header.Set(jetstream.MsgIDHeader, key)
	}
	err = l.conn.Write(ctx, len(data), func() error {
		bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
		defer cancel()
		_, err := l.conn.JetStream.PublishMsg(bounded, message)
		return err
	})
	switch {
	case err == nil:
		return nil
	case natsconn.IsEssential(ctx) && natsconn.IsFull(err):
		l.logger.ErrorContext(ctx, "the audit log has no room for this entry", "entry", entry.String())
		return nil
	}
	return natsconn.Unavailable(ctx, err)
}

// End returns the seq of the newest entry, or zero.
func (l *Log) End(ctx context.Context) (uint64, error) {
	info, err := l.conn.Info(ctx, l.stream, "")
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

// Bytes returns the size of one copy of the stream.
func (l *Log) Bytes(ctx context.Context) (uint64, error) { return l.conn.Bytes(ctx, l.stream) }

// Page is some consecutive entries.
type Page struct {
	// Entries leaves out the ones that are lost.
	Entries []*boardlogv1.AuditEntry
	// Seq is where the page ends. Lost counts the entries up to there that are missing or damaged.
	Seq, Lost uint64
}

// Read returns the first page of the entries after one seq, up to and including another, which must be higher.
func (l *Log) Read(ctx context.Context, after, until uint64) (Page, error) {
	page := Page{Seq: after}
	batch := natsconn.Batch{
		Stream: l.stream, Subject: l.subject, From: after + 1, Count: int(min(until-after, pageEntries)), MaxBytes: pageBytes,
	}
	err := l.conn.Fetch(ctx, batch, func(message *jetstream.RawStreamMsg) {
		if message.Sequence == page.Seq+1 {
			page.add(message)
		}
	})
	if err != nil || page.Seq > after {
		return page, err
	}
	// Only the stream's leader can prove that the next entry is gone.
	message, err := l.conn.Next(ctx, l.stream, natsconn.AllSubjects, after+1)
	if err != nil {
		return Page{}, err
	}
	if message == nil || message.Sequence > until {
		return Page{Seq: until, Lost: until - after}, nil
	}
	page.Lost = message.Sequence - after - 1
	page.add(message)
	return page, nil
}

func (p *Page) add(message *jetstream.RawStreamMsg) {
	p.Seq = message.Sequence
	entry := new(boardlogv1.AuditEntry)
	if proto.Unmarshal(message.Data, entry) != nil || entry.GetAction() == "" {
		p.Lost++
		return
	}
	entry.Seq = message.Sequence
	p.Entries = append(p.Entries, entry)
}

// each calls take with every page, from after a seq to the present end, which it returns.
func (l *Log) each(ctx context.Context, after uint64, take func(after uint64, page Page) error) (end uint64, _ error) {
	end, err := l.End(ctx)
	for err == nil && after < end {
		var page Page
		if page, err = l.Read(ctx, after, end); err == nil {
			err = take(after, page)
		}
		after = page.Seq
	}
	return end, err
}
