package boardcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/internal/stored"
)

// erasureGrace is how long a redaction or a purge may take to delete a board's snapshots.
const erasureGrace = time.Minute

// Audit compares a board's snapshots with a replay of its history from the start.
type Audit struct {
	// Checked counts the snapshots that have been compared, and Flaws says what is wrong with them.
	Checked int
	Flaws   []Flaw

	cache *Cache
	key   eventlog.Key
	// due holds the seq of each snapshot of the state that is still to come, in order.
	due []uint64
	// saved is the snapshot of the request index, and requests the same index made from the log.
	saved    *stored.SnapshotPart
	savedAt  eventlog.Mark
	requests *requestIndex
	// copies are the commits in the board's tail that are still to come, and copied is true once
	// one has.
	copies []*stored.CopiedCommit
	copied bool
}

// Flaw is what is wrong with one snapshot.
type Flaw struct {
	Snapshot eventlog.SnapshotName
	Detail   string
}

// Audit starts an audit of the snapshots that a board has now. Show it every commit up to a head
// that is read afterwards, then call its End.
func (c *Cache) Audit(ctx context.Context, key eventlog.Key) (*Audit, error) {
	due, err := c.log.StateSnapshots(ctx, key)
	if err != nil {
		return nil, err
	}
	slices.Sort(due)
	audit := &Audit{cache: c, key: key, due: due}
	parts, at, err := audit.load(ctx, eventlog.RequestsSnapshot)
	if parts != nil {
		audit.saved, audit.savedAt = parts[0], at
		audit.requests = newRequestIndex(len(audit.saved.GetRequests()) / indexRowBytes)
	}
	if err != nil {
		return nil, err
	}
	if parts, _, err = audit.load(ctx, eventlog.TailSnapshot); parts != nil {
		audit.copies = parts[0].GetCommits()
	}
	return audit, err
}

// Show takes the next commit, and the state after it.
func (a *Audit) Show(ctx context.Context, commit *eventlog.Commit, state *board.State) error {
	if a.requests.add(commit); a.requests != nil && commit.Seq == a.savedAt.Seq {
		if want := a.requests.encode(); !bytes.Equal(want.GetRequests(), a.saved.GetRequests()) || want.GetForgottenSeq() != a.saved.GetForgottenSeq() {
			a.flaw(eventlog.RequestsSnapshot, "it does not list the requests that the log has")
		}
		a.requests = nil
	}
	a.compareCopy(commit)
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
			if err := a.compare(ctx, name, decodeState(parts, at), state); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Audit) compareCopy(commit *eventlog.Commit) {
	if a.copied && Redacts(commit.Events) && time.Since(commit.Time) > erasureGrace {
		a.flaw(eventlog.TailSnapshot, "it holds events from before the redaction at event %d", commit.Seq)
		a.copies, a.copied = nil, false
	}
	if len(a.copies) == 0 || a.copies[0].GetStreamSeq() > commit.StreamSeq {
		return
	}
	want := &stored.CopiedCommit{
		StreamSeq: commit.StreamSeq, Tag: commit.Tag, Prev: commit.Prev, Size: a.copies[0].GetSize(),
		Commit: &stored.Commit{Events: commit.Events, Receipts: commit.Receipts},
	}
	if a.copied = proto.Equal(a.copies[0], want); a.copied {
		a.copies = a.copies[1:]
	} else {
		a.flaw(eventlog.TailSnapshot, "its copy of event %d, or of one beside it, is not what the log has", commit.First)
		a.copies = nil
	}
}

// End takes the board's last commit, and notes the snapshots that the history never came to.
func (a *Audit) End(last *eventlog.Commit) {
	purged := last != nil && last.Purged
	if purged && time.Since(last.Time) < erasureGrace {
		a.Flaws = nil
		return
	}
	for _, seq := range a.due {
		if a.Checked++; purged {
			a.flaw(eventlog.StateSnapshot(seq), "its board has been purged")
		} else {
			a.flaw(eventlog.StateSnapshot(seq), "the log has no event %d", seq)
		}
	}
}

// load returns no parts for a snapshot that has gone or cannot be read.
func (a *Audit) load(ctx context.Context, name eventlog.SnapshotName) ([]*stored.SnapshotPart, eventlog.Mark, error) {
	parts, at, err := a.cache.log.LoadSnapshot(ctx, a.key, name)
	if err != nil && !errors.Is(err, eventlog.ErrNoSnapshot) {
		// Another node may have been saving it just then.
		parts, at, err = a.cache.log.LoadSnapshot(ctx, a.key, name)
	}
	switch {
	case errors.Is(err, eventlog.ErrNoSnapshot):
		return nil, at, nil
	case ctx.Err() != nil, refusal.ReasonOf(err) == refusal.Unavailable:
		return nil, at, errors.Join(ctx.Err(), err)
	case err != nil:
		a.flaw(name, "it cannot be used: %v", err)
	}
	a.Checked++
	return parts, at, nil
}

func (a *Audit) compare(ctx context.Context, name eventlog.SnapshotName, saved, replayed *board.State) error {
	// A snapshot of the past leaves out text that has been redacted since, so both sides must.
	now, err := a.cache.Current(ctx, a.key)
	if reason := refusal.ReasonOf(err); reason == refusal.Quarantined || reason == refusal.UpgradeNeeded || now.Purged {
		return nil
	} else if err != nil {
		return err
	}
	blanked := now.State.BlankPast(saved)
	if key := firstDifference(blanked, now.State.BlankPast(replayed)); key != "" {
		a.flaw(name, "its record %s is not what the log gives", key)
	} else if key := firstDifference(saved, blanked); key != "" && !redactedLately(now.State) {
		a.flaw(name, "its record %s holds text that has been redacted", key)
	}
	return nil
}

func (a *Audit) flaw(name eventlog.SnapshotName, format string, args ...any) {
	a.Flaws = append(a.Flaws, Flaw{name, fmt.Sprintf(format, args...)})
}

// firstDifference returns a key at which two states differ, in the record or in its stamp, or "".
func firstDifference(a, b *board.State) string {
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
