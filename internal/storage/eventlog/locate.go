package eventlog

import (
	"context"
	"time"
)

// Locate returns the decoded commit that holds event seq of a board. seq must be between 1 and head.Seq. If the
// board has been purged meanwhile, Locate returns the tombstone.
func (l *Log) Locate(ctx context.Context, key Key, head Mark, seq uint64) (*Commit, error) {
	found, err := l.locate(ctx, key, head, seq)
	if err != nil {
		return nil, err
	}
	return found, l.report(ctx, found.Decode())
}

// locate returns the commit that holds event seq, not yet decoded.
func (l *Log) locate(ctx context.Context, key Key, head Mark, seq uint64) (*Commit, error) {
	commit, err := l.search(ctx, key, head, goal{
		reached:   func(mark Mark) bool { return mark.Seq >= seq },
		exact:     func(commit *Commit) bool { return commit.First <= seq },
		likelySeq: seq,
	})
	if err == nil && !commit.Purged && commit.First > seq {
		return nil, l.report(ctx, broken(key, "event %d is missing", seq))
	}
	return commit, err
}

// SeqAt returns the seq of a board's last event at or before a time, or zero if there is no such event.
func (l *Log) SeqAt(ctx context.Context, key Key, head Mark, at time.Time) (uint64, error) {
	if !head.Time.After(at) {
		return head.Seq, nil
	}
	commit, err := l.search(ctx, key, head, goal{
		reached: func(mark Mark) bool { return mark.Time.After(at) },
		exact:   func(commit *Commit) bool { return commit.First == 1 },
	})
	if err == nil {
		err = l.report(ctx, commit.Decode())
	}
	if err != nil {
		return 0, err
	}
	seq := commit.First - 1
	for _, event := range commit.Events {
		if !event.GetTime().AsTime().After(at) {
			seq = event.GetSeq()
		}
	}
	return seq, nil
}

// goal describes what search looks for: a board's first commit for which reached is true.
type goal struct {
	reached func(Mark) bool
	// exact reports whether a commit for which reached is true is known to be the first such commit.
	exact func(*Commit) bool
	// likelySeq is an event that is probably in the commit, or zero.
	likelySeq uint64
}

func (l *Log) search(ctx context.Context, key Key, head Mark, want goal) (*Commit, error) {
	found, before := l.searchIndex(key, head.Seq, want)
	if found != nil {
		return found, nil
	}
	return l.searchStream(ctx, key, before, head, want)
}

// searchStream finds the goal in JetStream, by a binary search of the stream sequences between two marks.
func (l *Log) searchStream(ctx context.Context, key Key, low, high Mark, want goal) (*Commit, error) {
	release, err := l.admitColdRead(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	// Loop invariant: the commit being searched for is either already in found, or has a stream sequence above
	// low.StreamSeq and no higher than high.StreamSeq.
	var found *Commit
	// The goal is usually the board's first commit that the index has not read, so the search starts there.
	for probe := l.index.through.Load() + 1; low.StreamSeq < high.StreamSeq; probe = 0 {
		if probe <= low.StreamSeq || probe > high.StreamSeq {
			probe = low.StreamSeq + (high.StreamSeq-low.StreamSeq+1)/2
		}
		commit, err := l.next(ctx, key, probe)
		switch {
		case err != nil:
			return nil, err
		case commit == nil:
			high.StreamSeq = probe - 1
		case commit.Err != nil:
			return nil, l.report(ctx, commit.Err)
		case !want.reached(commit.Mark):
			low = commit.Mark
		case commit.Purged || want.exact(commit) || commit.Follows(low):
			return commit, nil
		default:
			found, high.StreamSeq = commit, probe-1
		}
	}
	if found == nil {
		return nil, l.report(ctx, broken(key, "the events after %s are missing", low.Cursor()))
	}
	return found, nil
}
