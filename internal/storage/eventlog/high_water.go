package eventlog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// NATS drops a damaged record, and the rest of its block, without an error. Where a board's later
// commits survive, the next one shows the break. Where none does, only a note kept elsewhere can:
// so each node notes, in another stream, how far it has taken each board.
const (
	// witnessForm is the log's id, then the stream sequence and the seq of a commit that it held.
	witnessForm     = "%s %d %d"
	witnessInterval = time.Second
	// dropInterval bounds the rewrites for a damaged note that NATS goes on counting until it is replaced.
	dropInterval = 10 * time.Minute
	// maxUnnoted bounds the notes that wait. A note that is dropped or late only proves less.
	maxUnnoted = 100_000
)

func (n names) headsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:               n.heads,
		Description:        "How far each board is known to have got, to tell if the log loses its end.",
		Subjects:           []string{n.headPrefix + ">"},
		Storage:            jetstream.FileStorage,
		MaxMsgsPerSubject:  1,
		AllowAtomicPublish: true,
	}
}

// unnoted holds the notes that are yet to be stored.
type unnoted struct {
	mu    sync.Mutex
	notes map[Key]witness
}

type witness struct {
	logID          string
	streamSeq, seq uint64
}

func (u *unnoted) add(key Key, note witness) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.notes == nil {
		u.notes = map[Key]witness{}
	}
	if earlier, known := u.notes[key]; note.streamSeq > earlier.streamSeq && (known || len(u.notes) < maxUnnoted) {
		u.notes[key] = note
	}
}

func (u *unnoted) take(most int) map[Key]witness {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken := map[Key]witness{}
	for key, note := range u.notes {
		if len(taken) == most {
			break
		}
		taken[key] = note
		delete(u.notes, key)
	}
	return taken
}

func (l *Log) witness(commit *Commit) {
	l.unnoted.add(commit.Key, witness{l.ID(), commit.StreamSeq, commit.Seq})
}

// KeepNotes stores how far this node has taken each board, every second and when ctx ends.
func (l *Log) KeepNotes(ctx context.Context) {
	var droppedAt time.Time
	for ctx.Err() == nil {
		select {
		case <-time.After(witnessInterval):
		case <-ctx.Done():
		}
		if time.Since(droppedAt) > dropInterval && l.damagedNote.Swap(false) {
			droppedAt = time.Now()
			if l.dropDamagedNotes(ctx) != nil {
				l.damagedNote.Store(true)
			}
		}
		if err := l.storeNotes(context.WithoutCancel(ctx)); err != nil {
			l.logger.DebugContext(ctx, "could not note the heads of boards, and will try again", "error", err)
		}
	}
}

// dropDamagedNotes must come before a damaged note is replaced, or NATS fails the write.
func (l *Log) dropDamagedNotes(ctx context.Context) error {
	l.logger.WarnContext(ctx, "removing damaged notes; check the disk", "stream", l.names.heads)
	return l.conn.DropDamaged(ctx, l.names.heads, l.names.headPrefix)
}

func (l *Log) storeNotes(ctx context.Context) error {
	for {
		notes := l.unnoted.take(MaxBatch)
		if len(notes) == 0 {
			return nil
		}
		messages := make([]*nats.Msg, 0, len(notes))
		for key, note := range notes {
			messages = append(messages, &nats.Msg{
				Subject: l.names.headPrefix + string(key), Data: fmt.Appendf(nil, witnessForm, note.logID, note.streamSeq, note.seq),
			})
		}
		if err := l.store(ctx, messages...); err != nil {
			for key, note := range notes {
				l.unnoted.add(key, note)
			}
			return err
		}
		if len(notes) < MaxBatch {
			return nil
		}
	}
}

// CheckHead refuses a board whose history is known to have gone further than it now does. head is
// the stream sequence that Head gave, or zero.
func (l *Log) CheckHead(ctx context.Context, key Key, head uint64) error {
	message, err := l.conn.Last(ctx, l.names.heads, l.names.headPrefix+string(key))
	switch {
	case natsconn.IsDamaged(err) && head == 0:
		return l.report(ctx, broken(key, "it once had commits, and the store has lost them"))
	case natsconn.IsDamaged(err):
		l.damagedNote.Store(true)
		return nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil
	case message == nil:
		return err
	}
	return l.checkNote(ctx, key, message.Data, head)
}

// CheckHeads is CheckHead for every board and workspace. It gives each result to take.
func (l *Log) CheckHeads(ctx context.Context, take func(Key, error) error) error {
	notes, err := l.conn.Info(ctx, l.names.heads, "")
	if err != nil {
		return err
	}
	for from := uint64(1); from <= notes.State.LastSeq; {
		message, err := l.conn.Next(ctx, l.names.heads, natsconn.AllSubjects, from)
		if message == nil {
			return err
		}
		key := Key(strings.TrimPrefix(message.Subject, l.names.headPrefix))
		from = message.Sequence + 1
		if key.BoardID() == "" && key.WorkspaceID() == "" {
			continue
		}
		if err := take(key, l.checkNote(ctx, key, message.Data, 0)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) checkNote(ctx context.Context, key Key, stored []byte, head uint64) error {
	var note witness
	_, _ = fmt.Sscanf(string(stored), witnessForm, &note.logID, &note.streamSeq, &note.seq) // One that is malformed proves nothing.
	if note.logID != l.ID() || note.streamSeq <= head {
		return nil
	}
	// The commit may have come since head was read, or be hidden by a stale leader.
	for _, confirm := range []bool{false, true} {
		if confirm {
			if err := l.ConfirmLeader(ctx); err != nil {
				return err
			}
		}
		now, err := l.conn.Last(ctx, l.names.log, l.names.subject(key))
		if err != nil || now != nil && now.Sequence >= note.streamSeq {
			return l.explain(ctx, key, err)
		}
	}
	if _, err := l.End(ctx); err != nil || note.logID != l.ID() {
		return err
	}
	return l.report(ctx, broken(key, "it once reached event %d, and the store has lost that commit", note.seq))
}
