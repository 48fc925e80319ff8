// Package snapshotaudit checks a board's snapshots against a replay of its history, for `verify`.
package snapshotaudit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// erasureGrace is how long a redaction or a purge may take to delete what it erases.
const erasureGrace = time.Minute

// Audit compares a board's snapshots with a replay of its history from the start.
type Audit struct {
	// Checked counts the snapshots that have been compared. Flaws lists the problems found in them.
	Checked int
	Flaws   []Flaw
	// Unpurged is true if the board was purged, but some of its earlier commits are still stored.
	Unpurged bool

	history *eventlog.History
	// due holds the seq of each state snapshot that has not been checked yet, in order.
	due []uint64
	// saved is the snapshot of the request index. requests is the same index, rebuilt from the log.
	saved    *stored.SnapshotPart
	savedAt  eventlog.Mark
	requests *dedup.Index
	packs    packAudit
}

// Flaw is what is wrong with one snapshot.
type Flaw struct {
	Snapshot eventlog.SnapshotName
	Detail   string
}

// Start begins an audit of the snapshots that a board has now. After Start, read the board's head, call Show
// for every commit up to that head, and then call End.
func Start(ctx context.Context, history *eventlog.History) (*Audit, error) {
	names, err := history.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	audit := &Audit{history: history}
	for _, name := range names {
		if seq, ok := name.StateSeq(); ok {
			audit.due = append(audit.due, seq)
		} else if start, ok := name.PackStart(); ok {
			audit.packs.due = append(audit.packs.due, start)
		}
	}
	slices.Sort(audit.due)
	slices.Sort(audit.packs.due)
	if !slices.Contains(names, eventlog.RequestsSnapshot) {
		return audit, nil
	}
	parts, at, err := audit.load(ctx, eventlog.RequestsSnapshot)
	if parts != nil {
		audit.saved, audit.savedAt = parts[0], at
		audit.requests = dedup.NewIndex(dedup.Rows(audit.saved))
	}
	return audit, err
}

// Show checks the snapshots against the board's next commit, and the state after that commit. It calls state
// only if it needs to.
func (a *Audit) Show(ctx context.Context, commit *eventlog.Commit, state func() *board.State) error {
	a.requests.Add(commit)
	if a.requests != nil && commit.Seq == a.savedAt.Seq {
		want := a.requests.Encode()
		if !bytes.Equal(want.GetRequests(), a.saved.GetRequests()) || want.GetForgottenSeq() != a.saved.GetForgottenSeq() {
			a.flaw(eventlog.RequestsSnapshot, "it does not list the requests that the log has")
		}
		a.requests = nil
	}
	if err := a.compareCopy(ctx, commit); err != nil {
		return err
	}
	for len(a.due) > 0 && a.due[0] <= commit.Seq {
		name := eventlog.StateSnapshot(a.due[0])
		a.due = a.due[1:]
		parts, at, err := a.load(ctx, name)
		switch {
		case err != nil:
			return err
		case parts == nil:
		case at.Seq != commit.Seq || name != eventlog.StateSnapshot(at.Seq):
			a.flaw(name, "it was taken after event %d", at.Seq)
		default:
			if err := a.compare(ctx, name, boardcache.DecodeState(parts, at), state()); err != nil {
				return err
			}
		}
	}
	return nil
}

// End finishes the audit, given the board's last commit. It records a flaw for each snapshot of an event that
// the replay never reached, and checks whether a purge has left commits behind.
func (a *Audit) End(ctx context.Context, last *eventlog.Commit) (err error) {
	purged := last != nil && last.Purged
	if purged && time.Since(last.Time) < erasureGrace {
		a.Flaws = nil
		return nil
	}
	neverCame := func(name eventlog.SnapshotName, seq uint64) {
		a.Checked++
		if purged {
			a.flaw(name, "its board has been purged")
		} else {
			a.flaw(name, "the log has no event %d", seq)
		}
	}
	for _, seq := range a.due {
		neverCame(eventlog.StateSnapshot(seq), seq)
	}
	for _, seq := range a.packs.due {
		neverCame(eventlog.PackSnapshot(seq), seq)
	}
	if purged {
		a.Unpurged, err = a.history.IsUnpurged(ctx)
	}
	return err
}

// load loads a snapshot. It returns no parts if the snapshot has been deleted or cannot be read.
func (a *Audit) load(ctx context.Context, name eventlog.SnapshotName) (parts []*stored.SnapshotPart, at eventlog.Mark, err error) {
	err = a.try(ctx, name, func() (err error) {
		parts, at, err = a.history.LoadSnapshot(ctx, name)
		return err
	})
	return parts, at, err
}

// try calls load for a snapshot, and counts the snapshot unless it has been deleted. It records a flaw if the
// snapshot cannot be loaded.
func (a *Audit) try(ctx context.Context, name eventlog.SnapshotName, load func() error) error {
	err := load()
	if err != nil && !errors.Is(err, eventlog.ErrNoSnapshot) {
		// Try again, because another node may have been saving the snapshot during the first attempt.
		err = load()
	}
	switch {
	case errors.Is(err, eventlog.ErrNoSnapshot):
		return nil
	case ctx.Err() != nil, refusal.ReasonOf(err) == refusal.Unavailable:
		return errors.Join(ctx.Err(), err)
	case err != nil:
		a.flaw(name, "it cannot be used: %v", err)
	}
	a.Checked++
	return nil
}

func (a *Audit) compare(ctx context.Context, name eventlog.SnapshotName, saved, replayed *board.State) error {
	// A snapshot of a past state may omit text that was redacted later. So blank that text in both states first.
	redactions, err := a.history.Redactions(ctx)
	if reason := refusal.ReasonOf(err); reason == refusal.Quarantined || reason == refusal.UpgradeNeeded {
		return nil // The replay reports the break.
	}
	if redactions == nil {
		return err
	}
	blanked := redactions.BlankPast(saved)
	if key := firstDifference(blanked, redactions.BlankPast(replayed)); key != "" {
		a.flaw(name, "its record %s is not what the log gives", key)
	} else if key := firstDifference(saved, blanked); key != "" && !redactedLately(redactions) {
		a.flaw(name, "its record %s holds text that has been redacted", key)
	}
	return nil
}

func (a *Audit) flaw(name eventlog.SnapshotName, format string, args ...any) {
	a.Flaws = append(a.Flaws, Flaw{name, fmt.Sprintf(format, args...)})
}

// firstDifference returns a key whose record, seq or time differs between two states, or "" if the states are equal.
func firstDifference(a, b *board.State) string {
	if a == b {
		return ""
	}
	for _, pair := range [][2]*board.State{{a, b}, {b, a}} {
		for entry := range pair[0].From("") {
			other := pair[1].Entry(entry.Record.GetKey())
			if entry.Seq != other.Seq || entry.UnixMicro != other.UnixMicro || !proto.Equal(entry.Record, other.Record) {
				return fmt.Sprintf("%q", entry.Record.GetKey())
			}
		}
	}
	return ""
}

func redactedLately(state *board.State) bool {
	for note := range state.WithPrefix(api.RedactionKey("")) {
		if time.Since(time.UnixMicro(state.Entry(note.GetKey()).UnixMicro)) < erasureGrace {
			return true
		}
	}
	return false
}
