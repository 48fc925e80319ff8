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

// erasures records the purge or the redactions of one board. Commits may be added in any order.
type erasures struct {
	purged bool
	// redactions maps the key of each redaction record to the seq of its newest redaction.
	redactions map[string]uint64
	// streamSeq is the stream sequence of the newest commit that erases.
	streamSeq uint64
}

func (e *erasures) add(commit *eventlog.Commit, notes []*boardlogv1.Record) {
	if e.purged || commit.Purged {
		*e = erasures{purged: true, streamSeq: max(e.streamSeq, commit.StreamSeq)}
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

// notes returns a state that contains only the board's redaction records.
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

// check removes any erased data of a board that is still stored. If there is none, it writes nothing.
func (s *Sweeper) check(ctx context.Context, key eventlog.Key) error {
	erased, ok := s.erasuresOf(key)
	if !ok {
		return nil
	}
	s.log.CheckIndexed(key, erased.streamSeq)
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
	// Confirm the purge in the log first: the log may have been restored from a backup in which the board still exists.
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
		// A damaged part is also deleted, because it may hold redacted text.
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

// partCheck finds out whether a part of a snapshot holds redacted text.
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
		// This kind of snapshot comes from a newer build. Assume that it holds redacted text if it predates the
		// redaction.
		return content.GetStreamSeq() < c.streamSeq, err
	}
	return slices.ContainsFunc(content.GetRecords(), func(record *stored.StampedRecord) bool {
		return c.notes.HoldsRedacted(board.Entry{Record: record.GetRecord(), Seq: record.GetSeq()})
	}), err
}
