package filestore

import (
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// Verify reads every file that some histories can show, and compares it and its entry with them. whole says that those
// are all of the log's histories. It calls report with each file's differences, and with nil while it reads one.
func (s *Store) Verify(
	ctx context.Context, histories map[string]*board.FileHistory, whole, repair bool,
	report func(files uint64, differences []*boardlogv1.Difference) error,
) error {
	for i, file := range Inventory(histories).Files() {
		var differences []*boardlogv1.Difference
		note := func(detail string, repaired bool) {
			differences = append(differences, &boardlogv1.Difference{
				Kind: boardlogv1.DifferenceKind_DIFFERENCE_KIND_FILE, BoardId: file.BoardIDs[0], Id: file.GetFileId(),
				Detail: detail, Repaired: repaired,
			})
		}
		loss, err := s.Copy(ctx, progress(func() error { return report(uint64(i), nil) }), file)
		if err != nil {
			return err
		}
		if loss != "" {
			note("it "+loss+"; put it back from a backup, or redact its attachment", false)
		}
		untracked, err := s.checkEntry(ctx, file, whole, repair)
		if err != nil {
			return err
		}
		if untracked {
			note("the list of the boards that have it is incomplete, so an erasure might leave it", repair)
		}
		if err := report(uint64(i+1), differences); err != nil {
			return err
		}
	}
	return nil
}

// progress is a writer that keeps nothing.
type progress func() error

func (p progress) Write(data []byte) (int, error) { return len(data), p() }

// checkEntry reports whether a file's entry lacks a board that can show the file, or may lack one.
func (s *Store) checkEntry(ctx context.Context, file Held, whole, repair bool) (untracked bool, _ error) {
	err := untilNoConflict(func() error {
		e, err := s.index.load(ctx, file.GetFileId())
		if err != nil {
			return err
		}
		unheld := slices.DeleteFunc(slices.Clone(file.BoardIDs), func(boardID string) bool { return e.GetHolds()[boardID] != nil })
		// A board may have dropped its hold since it was replayed.
		if unheld, err = s.stillOn(ctx, Held{File: file.File, BoardIDs: unheld}); err != nil {
			return err
		}
		if untracked = len(unheld) > 0 || whole && e.GetPartial(); !untracked || !repair {
			return nil
		}
		if e.revision == 0 || e.GetRemoving() {
			e.FileEntry = entryOf(file.File)
		}
		e.Partial = !whole
		writes, err := s.index.confirm(e, unheld)
		if err != nil {
			return err
		}
		_, err = s.index.apply(ctx, writes)
		return err
	})
	return untracked, err
}
