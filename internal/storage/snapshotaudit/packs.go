package snapshotaudit

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// packAudit tracks an Audit's progress through a board's packs.
type packAudit struct {
	// due holds the first seq of each pack that has not been checked yet, in order.
	due []uint64
	// copies holds the commits of the current pack that have not been compared yet.
	copies []*eventlog.Commit
	// copiedSince is the first pack with a copy of a commit made since the last redaction. If another redaction
	// follows, that pack should have been deleted.
	copiedSince eventlog.SnapshotName
}

func (a *Audit) compareCopy(ctx context.Context, commit *eventlog.Commit) error {
	packs := &a.packs
	for len(packs.due) > 0 && packs.due[0] <= commit.First {
		start := packs.due[0]
		packs.due = packs.due[1:]
		if err := a.try(ctx, eventlog.PackSnapshot(start), func() (err error) {
			packs.copies, err = a.history.LoadPack(ctx, start)
			return err
		}); err != nil {
			return err
		}
	}
	if packs.copiedSince != "" && board.Redacts(commit.Events) && time.Since(commit.Time) > erasureGrace {
		a.flaw(packs.copiedSince, "it holds events from before the redaction at event %d", commit.Seq)
		packs.copiedSince = ""
	}
	if len(packs.copies) == 0 || packs.copies[0].First > commit.Seq {
		return nil
	}
	name := eventlog.PackSnapshot(packs.copies[0].First)
	if !isCopy(packs.copies[0], commit) {
		a.flaw(name, "its copy of event %d, or of one beside it, is not what the log has", commit.First)
		packs.copies = nil
		return nil
	}
	packs.copies = packs.copies[1:]
	if packs.copiedSince == "" {
		packs.copiedSince = name
	}
	return nil
}

func isCopy(copied, original *eventlog.Commit) bool {
	content := func(commit *eventlog.Commit) *stored.Commit {
		return &stored.Commit{Events: commit.Events, Receipts: commit.Receipts}
	}
	return copied.Decode() == nil && copied.Position() == original.Position() && copied.Prev == original.Prev &&
		copied.Time.Equal(original.Time) && copied.Purged == original.Purged && proto.Equal(content(copied), content(original))
}
