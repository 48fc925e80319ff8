package eventlog

import (
	"context"
	"iter"
	"slices"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// The bounds on the commits that ReadBackward holds at once.
const (
	backwardBytes  = 4 << 20
	backwardEvents = 4096
)

// ReadContaining yields the decoded commits that hold a board's events from seq first up to head. If texts are given, it
// skips the commits that contain none of them, without decoding those. A purged board ends it with a refusal.
func (l *Log) ReadContaining(ctx context.Context, key Key, head Mark, first uint64, texts ...string) iter.Seq2[*Commit, error] {
	return l.decoded(ctx, l.ReadEncoded(ctx, key, head, first, head.Seq), texts)
}

// ReadBackward is like ReadContaining, but yields the newest commit first.
func (l *Log) ReadBackward(ctx context.Context, key Key, head Mark, first uint64, texts ...string) iter.Seq2[*Commit, error] {
	return l.decoded(ctx, func(yield func(*Commit, error) bool) {
		// The first window is small, because a search for something recent often ends there.
		for last, span := head.Seq, uint64(64); last >= max(first, 1); {
			window, err := l.window(ctx, key, head, max(first, last-min(span, last)+1), last)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, commit := range slices.Backward(window) {
				if !yield(commit, nil) || commit.Purged {
					return
				}
			}
			last, span = window[0].First-1, min(2*(last-window[0].First+1), backwardEvents)
		}
	}, texts)
}

// window returns the commits that hold the events from first to last, or the newest of them if they are too large.
func (l *Log) window(ctx context.Context, key Key, head Mark, first, last uint64) (commits []*Commit, _ error) {
	bytes := 0
	for commit, err := range l.ReadEncoded(ctx, key, head, first, last) {
		if err != nil {
			return nil, err
		}
		commits, bytes = append(commits, commit), bytes+commit.Size
		for bytes > backwardBytes && len(commits) > 1 {
			bytes -= commits[0].Size
			commits[0], commits = nil, commits[1:]
		}
	}
	return commits, nil
}

func (l *Log) decoded(ctx context.Context, commits iter.Seq2[*Commit, error], texts []string) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		for commit, err := range commits {
			switch {
			case err != nil:
			case commit.Purged:
				err = refusal.NoBoard(commit.Key.BoardID())
			case len(texts) > 0 && !slices.ContainsFunc(texts, commit.MayContain):
				continue
			default:
				err = l.report(ctx, commit.Decode())
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(commit, nil) {
				return
			}
		}
	}
}

// TokenAt returns the id of the token that made the request with event seq, which must be in the decoded commit. It is
// "" if the commit does not say.
func (c *Commit) TokenAt(seq uint64) string {
	for _, receipt := range slices.Backward(c.Receipts) {
		if receipt.GetFirstSeq() <= seq {
			return receipt.GetTokenId()
		}
	}
	return ""
}
