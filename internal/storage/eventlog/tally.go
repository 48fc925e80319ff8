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
	read map[Key]tallied
	// through is the stream sequence of the last commit counted.
	through uint64
}

// tallied is what a scan has read of one board.
type tallied struct {
	commits uint64
	// last is the stream sequence of the last commit.
	last uint64
	// unbroken is the last commit before the first gap.
	unbroken Mark
}

// Add counts a commit, even a damaged one. Commits must be added in order. A repeated commit is ignored.
func (t *Tally) Add(commit *Commit) {
	if t.read == nil {
		t.read = map[Key]tallied{}
	}
	if commit.StreamSeq > t.through {
		read := t.read[commit.Key]
		read.commits, read.last = read.commits+1, commit.StreamSeq
		if commit.Follows(read.unbroken) {
			read.unbroken = commit.Mark
		}
		t.read[commit.Key] = read
		t.through = commit.StreamSeq
	}
}

// Commits returns how many commits have been counted.
func (t *Tally) Commits() (count uint64) {
	for _, read := range t.read {
		count += read.commits
	}
	return count
}

// Clone returns a copy that counts on separately.
func (t *Tally) Clone() *Tally { return &Tally{read: maps.Clone(t.read), through: t.through} }

// Reconcile checks that a scan has read every commit that NATS counts. It first reads the rest of the log into
// the Tally. For each board with an unreadable commit, it calls damaged with the board's Quarantined refusal.
// If commits are missing but damage is not proven, it returns an Unavailable refusal.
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
		if tally.read[key].commits >= counted[key] {
			continue
		}
		err := l.explainShortfall(ctx, key, tally.read[key].unbroken)
		if refusal.ReasonOf(err) == refusal.Quarantined {
			err = damaged(key, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// explainShortfall returns why a scan read fewer of a board's commits than NATS counted, or nil if the board
// has been purged. It reads only the commit after unbroken, which is the first one that the scan missed.
func (l *Log) explainShortfall(ctx context.Context, key Key, unbroken Mark) error {
	head, err := l.Head(ctx, key)
	if err != nil || head != nil && head.Purged {
		return err
	}
	if head != nil {
		for _, err := range l.ReadOriginals(ctx, key, unbroken, min(unbroken.Seq+1, head.Seq)) {
			if err != nil {
				return err
			}
		}
	}
	return refusal.New(refusal.Unavailable, "NATS counts more commits of %s than were read; try again", key)
}
