package eventlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// NATS drops a damaged record, and the rest of its block, without an error. If a later commit of the
// board survives, that commit shows the gap. If none does, the board just looks shorter. To detect that,
// each node stores every board's high-water mark, its newest known commit, in another stream.
const (
	// highWaterFormat is the stored form of a mark: the log's id, then the commit's stream sequence and its seq.
	highWaterFormat   = "%s %d %d"
	highWaterInterval = time.Second
	// dropInterval is the minimum time between two rewrites of the stream to remove damaged marks.
	dropInterval = 10 * time.Minute
	// maxPendingMarks bounds the marks that wait to be stored. Dropping one only makes a loss harder to detect.
	maxPendingMarks = 100_000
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

// pendingMarks holds the high-water marks that are yet to be stored.
type pendingMarks struct {
	mu    sync.Mutex
	marks map[Key]highWaterMark
}

type highWaterMark struct {
	logID          string
	streamSeq, seq uint64
}

func (p *pendingMarks) add(key Key, mark highWaterMark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.marks == nil {
		p.marks = map[Key]highWaterMark{}
	}
	if earlier, known := p.marks[key]; mark.streamSeq > earlier.streamSeq && (known || len(p.marks) < maxPendingMarks) {
		p.marks[key] = mark
	}
}

func (p *pendingMarks) take(most int) map[Key]highWaterMark {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := map[Key]highWaterMark{}
	for key, mark := range p.marks {
		if len(taken) == most {
			break
		}
		taken[key] = mark
		delete(p.marks, key)
	}
	return taken
}

func (l *Log) raiseHighWater(commit *Commit) {
	l.pendingMarks.add(commit.Key, highWaterMark{l.ID(), commit.StreamSeq, commit.Seq})
}

// KeepHighWaterMarks stores the high-water marks of this node's commits, every second and when ctx ends.
func (l *Log) KeepHighWaterMarks(ctx context.Context) {
	var droppedAt time.Time
	for ctx.Err() == nil {
		select {
		case <-time.After(highWaterInterval):
		case <-ctx.Done():
		}
		if time.Since(droppedAt) > dropInterval && l.damagedMark.Swap(false) {
			droppedAt = time.Now()
			if l.dropDamagedMarks(ctx) != nil {
				l.damagedMark.Store(true)
			}
		}
		if err := l.storeMarks(context.WithoutCancel(ctx)); err != nil {
			l.logger.DebugContext(ctx, "could not store the high-water marks of boards, and will try again", "error", err)
		}
	}
}

// dropDamagedMarks removes the damaged high-water marks. Call it before replacing a damaged mark, or NATS fails
// the write.
func (l *Log) dropDamagedMarks(ctx context.Context) error {
	l.logger.WarnContext(ctx, "removing damaged high-water marks; check the disk", "stream", l.names.heads)
	return l.conn.DropDamaged(ctx, l.names.heads, l.names.headPrefix)
}

func (l *Log) storeMarks(ctx context.Context) error {
	for {
		marks := l.pendingMarks.take(MaxBatch)
		if len(marks) == 0 {
			return nil
		}
		messages := make([]*nats.Msg, 0, len(marks))
		for key, mark := range marks {
			messages = append(messages, &nats.Msg{
				Subject: l.names.headPrefix + string(key), Data: fmt.Appendf(nil, highWaterFormat, mark.logID, mark.streamSeq, mark.seq),
			})
		}
		if err := l.store(ctx, messages...); err != nil {
			for key, mark := range marks {
				l.pendingMarks.add(key, mark)
			}
			return err
		}
		if len(marks) < MaxBatch {
			return nil
		}
	}
}

// CheckHead returns a refusal if a board's high-water mark shows that its newest commits were lost. head is the
// stream sequence of the commit that Head returned, or zero if the board has no commits.
func (l *Log) CheckHead(ctx context.Context, key Key, head uint64) error {
	message, err := l.conn.Last(ctx, l.names.heads, l.names.headPrefix+string(key))
	switch {
	case natsconn.IsDamaged(err) && head == 0:
		return l.report(ctx, broken(key, "it once had commits, and the store has lost them"))
	case natsconn.IsDamaged(err):
		l.damagedMark.Store(true)
		return nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil
	case message == nil:
		return err
	}
	return l.checkHighWater(ctx, key, message.Data, head)
}

func (l *Log) checkHighWater(ctx context.Context, key Key, stored []byte, head uint64) error {
	var mark highWaterMark
	// The error is ignored, because a malformed mark is no evidence of a loss.
	_, _ = fmt.Sscanf(string(stored), highWaterFormat, &mark.logID, &mark.streamSeq, &mark.seq)
	if mark.logID != l.ID() || mark.streamSeq <= head {
		return nil
	}
	// Read the head again: the commit may have been appended since the first read, or a stale leader may have answered.
	for _, confirm := range []bool{false, true} {
		if confirm {
			if err := l.ConfirmLeader(ctx); err != nil {
				return err
			}
		}
		now, err := l.conn.Last(ctx, l.names.log, l.names.subject(key))
		if err != nil || now != nil && now.Sequence >= mark.streamSeq {
			return l.explain(ctx, key, err)
		}
	}
	if _, err := l.End(ctx); err != nil || mark.logID != l.ID() {
		return err
	}
	return l.report(ctx, broken(key, "it once reached event %d, and the store has lost that commit", mark.seq))
}
