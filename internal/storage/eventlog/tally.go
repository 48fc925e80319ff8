package eventlog

import (
	"context"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Tally counts the commits that a scan from the start of the log has read, to compare them with
// the stream's own counts. It grows with the number of boards. The zero Tally is ready to use.
type Tally struct {
	read map[Key]uint64
	// through is the stream sequence of the last commit counted.
	through uint64
}

// Add counts a commit, sound or not. Commits must come in order; one that comes again is ignored.
func (t *Tally) Add(commit *Commit) {
	if t.read == nil {
		t.read = map[Key]uint64{}
	}
	if commit.StreamSeq > t.through {
		t.read[commit.Key]++
		t.through = commit.StreamSeq
	}
}

// Reconcile checks that a scan has missed nothing that NATS counts. It gives damaged each board
// that has an unreadable commit, with the refusal that quarantines it. A shortfall that is not
// proven to be damage is unavailable. It reads the rest of the log into the Tally.
func (l *Log) Reconcile(ctx context.Context, tally *Tally, damaged func(Key, error) error) error {
	counted, err := l.counts(ctx)
	if err != nil {
		return err
	}
	end, err := l.End(ctx)
	if err != nil {
		return err
	}
	for rest := l.Skim(tally.through); ; {
		commits, err := rest.Next(ctx, end)
		if err != nil {
			return err
		}
		if len(commits) == 0 {
			break
		}
		for _, commit := range commits {
			tally.Add(commit)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counted)) {
		if tally.read[key] >= counted[key] {
			continue
		}
		err := l.explainShortfall(ctx, key)
		if refusal.ReasonOf(err) == refusal.Quarantined {
			err = damaged(key, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// explainShortfall returns why a scan met fewer of a board's commits than NATS counted, or nil if
// a purge has taken them.
func (l *Log) explainShortfall(ctx context.Context, key Key) error {
	head, err := l.Head(ctx, key)
	if err != nil || head != nil && head.Purged {
		return err
	}
	if head != nil {
		for _, err := range l.ReadOriginals(ctx, key, Mark{}, head.Seq) {
			if err != nil {
				return err
			}
		}
	}
	return refusal.New(refusal.Unavailable, "NATS counts more commits of %s than were read; try again", key)
}
