package eventlog

import (
	"context"
	"time"
)

// Locate returns the decoded commit that holds event seq of a board, which must lie between 1
// and head. If the board has been purged meanwhile, it returns the tombstone.
func (l *Log) Locate(ctx context.Context, key Key, head Mark, seq uint64) (*Commit, error) {
	found, err := l.locate(ctx, key, head, seq)
	if err != nil {
		return nil, err
	}
	return found[0], l.report(ctx, found[0].Decode())
}

// locate returns that commit undecoded, and any after it that came with it.
func (l *Log) locate(ctx context.Context, key Key, head Mark, seq uint64) ([]*Commit, error) {
	// Where the event would lie, were the board's events spread evenly.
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

// SeqAt returns the last event of a board that happened at or before a time, or zero.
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

// goal describes the first commit of a board that has reached some point.
type goal struct {
	reached func(Mark) bool
	// share guesses how far between two marks the point lies, from 0 to 1.
	share func(low, high Mark) float64
	// exact reports whether a commit that has reached the point is known to be the first.
	exact func(*Commit) bool
}

// search narrows a range of stream sequences by guessing and by halving in turn, so it takes a
// few reads where a board's commits are spread evenly, and at most twice log2 where they are not.
func (l *Log) search(ctx context.Context, key Key, head Mark, want goal) (*Commit, error) {
	release, err := l.admitColdRead(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	// The goal is found, or lies after low and at or before high.StreamSeq.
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
