package filestore

import (
	"context"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// holdLifetime is how long a hold waits for its event. Half of it is far longer than any append takes.
	holdLifetime = time.Hour
	// holdsPerBatch keeps a batch within statestore.MaxBatch, at three writes for each hold.
	holdsPerBatch = 100
)

// Claim is the files that an append is about to put on a board.
type Claim struct {
	BoardID, WorkspaceID string
	// Base is the board's stored state that the append must follow. It is empty for a new board.
	Base *board.State
	// Files yields each file with the key of its attachment, as board.FilesPut does.
	Files iter.Seq2[string, *boardlogv1.File]
}

type claimed struct {
	key  string
	file *boardlogv1.File
}

// Hold keeps a claim's files for its board, unless they would take the workspace past its quota. Call it before each
// attempt to append. It returns the ids of the files that it could not keep, because their bytes are gone.
func (s *Store) Hold(ctx context.Context, claim Claim) (gone []string, _ error) {
	var files []claimed
	seen := map[string]bool{}
	for key, file := range claim.Files {
		if !seen[file.GetFileId()] {
			seen[file.GetFileId()], files = true, append(files, claimed{key, file})
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	err := untilNoConflict(func() error {
		plan, err := s.planHolds(ctx, claim, files)
		if err != nil {
			return err
		}
		gone = plan.gone
		return s.withinQuota(ctx, claim.WorkspaceID, plan.entering, func(quota) error { return s.storeHolds(ctx, claim, plan.changed) })
	})
	return gone, err
}

type holdPlan struct {
	changed []entry
	// entering has the files that the workspace may not have yet.
	entering sizes
	gone     []string
}

func (s *Store) planHolds(ctx context.Context, claim Claim, files []claimed) (holdPlan, error) {
	plan, now := holdPlan{entering: sizes{}}, time.Now()
	for _, next := range files {
		e, err := s.loadToHold(ctx, next.file)
		if err != nil {
			return plan, err
		}
		hold := e.GetHolds()[claim.BoardID]
		if e.GetRemoving() {
			plan.gone = append(plan.gone, e.id)
			continue
		}
		if outlastsAppend(hold, claim.Base, now) {
			continue
		}
		if hold == nil && e.GetUpload().GetWorkspaceId() != claim.WorkspaceID {
			plan.entering[e.id] = e.GetSize()
		}
		e.setHold(claim.BoardID, &stored.FileHold{AfterSeq: claim.Base.Seq(), Key: next.key, ExpiresAt: timestamppb.New(now.Add(holdLifetime))})
		plan.changed = append(plan.changed, e)
	}
	return plan, nil
}

// outlastsAppend reports whether a hold is sure to stay until an append that follows base has ended. A hold is dropped
// only when it expires, or after a purge or a redaction that came later than it. If that erasure is not in base, the
// conditional append fails, and the next attempt holds the file again.
func outlastsAppend(hold *stored.FileHold, base *board.State, now time.Time) bool {
	if hold == nil || base.RedactedAfter(hold.GetAfterSeq()) {
		return false
	}
	return hold.GetExpiresAt() == nil || hold.GetExpiresAt().AsTime().Sub(now) > holdLifetime/2
}

// loadToHold returns a file's entry. An entry is removed after its bytes, so if only the bytes are there, the entry was
// lost. It is then made again. If both are gone, the result is marked as removing.
func (s *Store) loadToHold(ctx context.Context, file *boardlogv1.File) (entry, error) {
	e, err := s.index.load(ctx, file.GetFileId())
	if err != nil || e.revision > 0 {
		return e, err
	}
	hasBytes := true
	if s.config.Blobs != nil {
		hasBytes, err = s.exists(ctx, e.id)
	}
	e.FileEntry = entryOf(file)
	e.Partial, e.Removing = true, !hasBytes
	return e, err
}

func entryOf(file *boardlogv1.File) *stored.FileEntry {
	return &stored.FileEntry{Size: file.GetSize(), Sha256: file.GetSha256(), MediaType: file.GetMediaType()}
}

func (s *Store) storeHolds(ctx context.Context, claim Claim, changed []entry) error {
	for some := range slices.Chunk(changed, holdsPerBatch) {
		var batch []statestore.Write
		for _, e := range some {
			writes, err := s.index.writes(e, claim.BoardID, claim.WorkspaceID)
			if err != nil {
				return err
			}
			batch = append(batch, writes...)
		}
		if _, err := s.index.apply(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}
