package filestore

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// doubt is a reason to review a file, besides the passing of time.
type doubt struct {
	// boardID is a board that has been purged or redacted.
	boardID string
	// upload gives up the file's upload.
	upload bool
}

// review compares a file's entry with the log. It confirms or drops the holds that are in doubt, and removes the
// file if nothing keeps it. Any number of nodes may review a file at once.
func (s *Store) review(ctx context.Context, fileID string, doubt doubt) error {
	ctx = natsconn.Essential(ctx) // A full disk must not stop a removal.
	return untilNoConflict(func() error {
		before, err := s.index.load(ctx, fileID)
		if err != nil {
			return err
		}
		if before.revision == 0 {
			return s.unlist(ctx, before, "*")
		}
		after := entry{FileEntry: proto.CloneOf(before.FileEntry), id: fileID, revision: before.revision}
		boardIDs, findings := doubtedBoards(before.FileEntry, doubt), map[string]finding{}
		for _, boardID := range boardIDs {
			if findings[boardID], err = s.histories.look(ctx, boardID, fileID); err != nil {
				return err
			}
		}
		if doubt.upload || s.crashed(before) {
			after.Upload = nil
		}
		settle(after.FileEntry, findings, time.Now())
		if !proto.Equal(before.FileEntry, after.FileEntry) {
			if after.revision, err = s.index.save(ctx, after, "", ""); err != nil {
				return err
			}
		}
		if after.GetRemoving() {
			return s.remove(ctx, after)
		}
		return s.unlist(ctx, after, boardIDs...)
	})
}

// crashed reports whether an upload is unfinished, and no node can be receiving it.
func (s *Store) crashed(e entry) bool {
	_, arriving := s.arriving.Load(e.id)
	return s.config.Alone && e.GetSha256() == "" && !arriving
}

// doubtedBoards returns the boards whose histories must be read to settle an entry.
func doubtedBoards(e *stored.FileEntry, doubt doubt) []string {
	doubted := map[string]bool{doubt.boardID: true, e.GetUpload().GetBoardId(): true}
	for boardID, hold := range e.GetHolds() {
		if hold.GetExpiresAt() != nil {
			doubted[boardID] = true
		}
	}
	delete(doubted, "")
	return slices.Sorted(maps.Keys(doubted))
}

// settle changes an entry to fit what some boards' histories say. Those must have been read after the entry.
func settle(e *stored.FileEntry, findings map[string]finding, now time.Time) {
	if upload := e.GetUpload(); upload != nil && (findings[upload.GetBoardId()].purged || !now.Before(upload.GetExpiresAt().AsTime())) {
		e.Upload = nil
	}
	for boardID, found := range findings {
		switch hold := e.GetHolds()[boardID]; {
		case hold == nil:
		case found.file != nil:
			hold.ExpiresAt, e.Upload = nil, nil
		case found.erased(hold):
			delete(e.Holds, boardID)
			e.Upload = nil
		case found.redactions.RedactedAfter(hold.GetAfterSeq()), hold.GetExpiresAt() != nil && !now.Before(hold.GetExpiresAt().AsTime()):
			// The append that the hold was stored for has failed, or will. The upload may still be attached.
			delete(e.Holds, boardID)
		}
	}
	if e.GetUpload() == nil && len(e.GetHolds()) == 0 && !e.GetPartial() {
		proto.Reset(e)
		e.Removing = true
	}
}

// remove deletes a file's bytes before the keys that lead to it, so that an interrupted removal is found again.
func (s *Store) remove(ctx context.Context, e entry) error {
	if err := s.config.Blobs.Delete(ctx, Key(e.id)); err != nil {
		return s.unavailable(ctx, err)
	}
	if err := s.unlist(ctx, e, "*"); err != nil {
		return err
	}
	return s.index.entries.DeleteAt(ctx, e.id, e.revision)
}

// unlist takes a file off the lists of some boards, and off the pending list, where its entry gives no more reason.
func (s *Store) unlist(ctx context.Context, e entry, boardIDs ...string) error {
	for _, boardID := range boardIDs {
		if e.GetHolds()[boardID] != nil || e.GetUpload().GetBoardId() == boardID {
			continue
		}
		if err := s.index.byBoard.drop(ctx, boardID, e.id, e.revision); err != nil {
			return err
		}
	}
	if e.GetUpload() != nil || len(doubtedBoards(e.FileEntry, doubt{})) > 0 {
		return nil
	}
	return s.index.pending.drop(ctx, "*", e.id, e.revision)
}
