package erasure

import (
	"context"
	"errors"
	"slices"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// erasures is what has been erased of one board. Commits may be added in any order.
type erasures struct {
	purged bool
	// redactions holds the seq of the newest note of redaction under each key.
	redactions map[string]uint64
	// streamSeq is that of the newest commit with such a note.
	streamSeq uint64
}

func (e *erasures) add(commit *eventlog.Commit, notes []*boardlogv1.Record) {
	if e.purged || commit.Purged {
		*e = erasures{purged: true}
		return
	}
	if e.redactions == nil {
		e.redactions = map[string]uint64{}
	}
	for _, note := range notes {
		e.redactions[note.GetKey()] = max(e.redactions[note.GetKey()], note.GetRedaction().GetSeq())
	}
	e.streamSeq = max(e.streamSeq, commit.StreamSeq)
}

// notes returns a state that has only the board's notes of redaction.
func (e *erasures) notes() *board.State {
	return board.Restore(func(yield func(board.Entry) bool) {
		for key, seq := range e.redactions {
			note := &boardlogv1.Record_Redaction{Redaction: &boardlogv1.Redaction{Seq: seq}}
			if !yield(board.Entry{Record: &boardlogv1.Record{Key: key, Value: note}, Seq: seq}) {
				return
			}
		}
	}, 0, time.Time{})
}

// check removes what a board's erasures have left. If they have left nothing, it only reads.
func (s *Sweeper) check(ctx context.Context, key eventlog.Key) error {
	erased, ok := s.erasuresOf(key)
	if !ok {
		return nil
	}
	parts, err := s.log.Parts(ctx, key)
	if err != nil {
		return err
	}
	if erased.purged {
		return s.checkPurge(ctx, key, parts)
	}
	return s.checkRedactions(ctx, key, erased, parts)
}

func (s *Sweeper) checkPurge(ctx context.Context, key eventlog.Key, parts []eventlog.Part) error {
	commits, err := s.log.CountCommits(ctx, key)
	if err != nil || commits <= 1 && len(parts) == 0 {
		return err
	}
	// The log may have been replaced by a backup in which the board lives, so memory is not enough.
	head, err := s.log.Head(ctx, key)
	if err != nil || head == nil || !head.Purged {
		return err
	}
	if err := s.log.Purge(ctx, key, head.Mark); err != nil {
		return err
	}
	s.config.Logger.InfoContext(ctx, "removed what a purge had left", "of", key.String())
	return nil
}

func (s *Sweeper) checkRedactions(ctx context.Context, key eventlog.Key, erased erasures, parts []eventlog.Part) error {
	check := partCheck{log: s.log, key: key, notes: erased.notes(), streamSeq: erased.streamSeq}
	for _, part := range parts {
		holds, err := check.holdsRedacted(ctx, part)
		switch {
		case ctx.Err() != nil || isTransient(err):
			return errors.Join(ctx.Err(), err)
		case errors.Is(err, eventlog.ErrNoSnapshot), err == nil && !holds:
			continue
		}
		// A part that is damaged goes too, since it may hold anything.
		if err := s.log.DeleteSnapshots(ctx, key); err != nil {
			return err
		}
		s.config.Logger.InfoContext(ctx, "removed the snapshots that a redaction had left", "of", key.String())
		return nil
	}
	return nil
}

func isTransient(err error) bool {
	reason := refusal.ReasonOf(err)
	return reason == refusal.Unavailable || reason == refusal.Busy
}

// partCheck tells the snapshots that hold redacted text from those that were made without it.
type partCheck struct {
	log       *eventlog.Log
	key       eventlog.Key
	notes     *board.State
	streamSeq uint64
}

func (c partCheck) holdsRedacted(ctx context.Context, part eventlog.Part) (bool, error) {
	seq, isState := part.Snapshot.StateSeq()
	start, isPack := part.Snapshot.PackStart()
	switch {
	case part.Snapshot == eventlog.RequestsSnapshot,
		isState && !c.notes.MayHoldRedacted(seq),
		isPack && start > c.notes.RedactedThrough():
		return false, nil
	case part.Versions > 1:
		return true, nil
	case isPack:
		copies, err := c.log.LoadPack(ctx, c.key, start)
		return err == nil && copies[0].First <= c.notes.RedactedThrough(), err
	}
	content, err := c.log.LoadPart(ctx, part)
	if !isState {
		// A newer build's kind of snapshot is kept or removed by its age.
		return content.GetStreamSeq() < c.streamSeq, err
	}
	return slices.ContainsFunc(content.GetRecords(), func(record *stored.StampedRecord) bool {
		return c.notes.HoldsRedacted(board.Entry{Record: record.GetRecord(), Seq: record.GetSeq()})
	}), err
}
