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
	return found[0], l.report(ctx, found[0].Decode())
}

// locate returns the commit that holds event seq, not yet decoded. If that commit is in a pack, locate also
// returns the pack's later commits.
func (l *Log) locate(ctx context.Context, key Key, head Mark, seq uint64) ([]*Commit, error) {
	// Estimate the event's stream sequence by assuming that the board's events are spread evenly over the log.
	guess := Mark{Seq: seq - 1, StreamSeq: head.StreamSeq / max(head.Seq, 1) * (seq - 1)}
	pack, err := l.packAfter(ctx, key, guess, head)
	if copies := from(pack, seq); copies != nil || err != nil {
		return copies, err
	}
	commit, err := l.search(ctx, key, head, goal{
		reached: func(mark Mark) bool { return mark.Seq >= seq },
		share: func(low, high Mark) float64 {
			return float64(seq-low.Seq) / float64(high.Seq-low.Seq)
		},
		exact: func(commit *Commit) bool { return commit.First <= seq },
	})
	if err == nil && !commit.Purged && commit.First > seq {
		return nil, l.report(ctx, broken(key, "event %d is missing", seq))
	}
	return []*Commit{commit}, err
}

// SeqAt returns the seq of a board's last event at or before a time, or zero if there is no such event.
func (l *Log) SeqAt(ctx context.Context, key Key, head Mark, at time.Time) (uint64, error) {
	if !head.Time.After(at) {
		return head.Seq, nil
	}
	commit, err := l.search(ctx, key, head, goal{
		reached: func(mark Mark) bool { return mark.Time.After(at) },
		share:   func(Mark, Mark) float64 { return 0.5 },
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
	// share estimates where the goal is between two marks, as a fraction from 0 to 1.
	share func(low, high Mark) float64
	// exact reports whether a commit for which reached is true is known to be the first such commit.
	exact func(*Commit) bool
}

// search finds the goal by narrowing a range of stream sequences, alternating interpolation and binary search.
// It needs a few reads if the board's commits are spread evenly, and at most 2*log2(n) reads otherwise.
func (l *Log) search(ctx context.Context, key Key, head Mark, want goal) (*Commit, error) {
	release, err := l.admitColdRead(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	// Loop invariant: the commit being searched for is either already in found, or has a stream sequence above
	// low.StreamSeq and no higher than high.StreamSeq.
	var found *Commit
	low, high := Mark{}, head
	for guess := true; low.StreamSeq < high.StreamSeq; guess = !guess {
		share := 0.5
		if guess {
			share = want.share(low, high)
		}
		span := high.StreamSeq - low.StreamSeq
		probe := low.StreamSeq + min(max(uint64(share*float64(span)), 1), span)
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
			found, high = commit, Mark{Seq: commit.First - 1, StreamSeq: probe - 1}
		}
	}
	if found == nil {
		return nil, l.report(ctx, broken(key, "the events after %s are missing", low.Cursor()))
	}
	return found, nil
}
