package filestore

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// Inventory finds the files that a log can show, for backups and checks. Its keys are board ids.
type Inventory map[string]*board.FileHistory

// Add takes the log's next decoded commit, blanked or not.
func (v Inventory) Add(commit *eventlog.Commit) {
	switch boardID := commit.Key.BoardID(); {
	case commit.Purged:
		delete(v, boardID)
	case boardID != "" && commit.Level > schema.FirstLevel:
		if v[boardID] == nil {
			v[boardID] = new(board.FileHistory)
		}
		v[boardID].Add(commit.Events...)
	}
}

// Held is a file, and the boards whose histories can show it.
type Held struct {
	*boardlogv1.File
	BoardIDs []string
}

// Files returns each file once, in order of id.
func (v Inventory) Files() []Held {
	byID := map[string]Held{}
	for _, boardID := range slices.Sorted(maps.Keys(v)) {
		for _, file := range v[boardID].Files() {
			byID[file.GetFileId()] = Held{File: file, BoardIDs: append(byID[file.GetFileId()].BoardIDs, boardID)}
		}
	}
	var files []Held
	for _, fileID := range slices.Sorted(maps.Keys(byID)) {
		files = append(files, byID[fileID])
	}
	return files
}

// Copy writes a file's bytes, and checks them. If they are missing or damaged, it says so in loss, such as "is
// missing". A file that has been erased since the inventory was made is no loss, and nothing is written for it.
func (s *Store) Copy(ctx context.Context, to io.Writer, file Held) (loss string, _ error) {
	content, _, err := s.Open(ctx, file.GetFileId())
	if errors.Is(err, blobstore.ErrNotFound) {
		if boardIDs, err := s.stillOn(ctx, file); len(boardIDs) == 0 {
			return "", err
		}
		return "is missing", nil
	}
	if err != nil {
		return "", err
	}
	defer content.Close()
	read := newDigest()
	if _, err := io.Copy(io.MultiWriter(&read, to), storeReader{ctx, s, content}); err != nil {
		return "", err
	}
	if !read.matches(file.File) {
		return "is damaged: its size or its SHA-256 is not what its attachment says", nil
	}
	return "", nil
}

// storeReader gives a blob store's faults as refusals.
type storeReader struct {
	ctx   context.Context
	store *Store
	from  io.Reader
}

func (r storeReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, r.store.unavailable(r.ctx, err)
}

// stillOn returns those of a file's boards that can show it now.
func (s *Store) stillOn(ctx context.Context, file Held) (boardIDs []string, _ error) {
	for _, boardID := range file.BoardIDs {
		found, err := s.histories.look(ctx, boardID, file.GetFileId())
		if err != nil {
			return nil, err
		}
		if found.file != nil {
			boardIDs = append(boardIDs, boardID)
		}
	}
	return boardIDs, nil
}

// RestoreIndex replaces what the state store says about files with what a restored log says. No server may be running.
func RestoreIndex(ctx context.Context, state *statestore.Store, log Inventory) error {
	x := newIndex(state)
	if err := errors.Join(x.entries.Delete(ctx, ">"), x.byBoard.Delete(ctx, ">"), x.pending.Delete(ctx, ">")); err != nil {
		return err
	}
	batch := state.Batch()
	for _, file := range log.Files() {
		writes, err := x.confirm(entry{FileEntry: entryOf(file.File), id: file.GetFileId()}, file.BoardIDs)
		if err != nil {
			return err
		}
		for _, write := range writes {
			if err := batch.Add(ctx, write); err != nil {
				return err
			}
		}
	}
	return batch.Flush(ctx)
}

// confirm gives an entry a confirmed hold for each of some boards, and returns the writes. The entry's is the last.
func (x index) confirm(e entry, boardIDs []string) ([]statestore.Write, error) {
	var writes []statestore.Write
	for _, boardID := range boardIDs {
		e.setHold(boardID, new(stored.FileHold))
		write, err := x.byBoard.write(boardID, e)
		if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}
	last, err := x.writes(e, "", "")
	return append(writes, last...), err
}
