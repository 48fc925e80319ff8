package command

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// removalReader reads a board's log to find the deletions that a request would restore.
type removalReader struct {
	log *eventlog.Log
	// found is the result so far, and read is the last commit that it includes.
	found board.Removals
	read  eventlog.Mark
}

// readRemovals searches a board's history from its end for the cards and lists that commands restore. It runs before
// the write is queued, so that this slow read does not delay other writes.
func (s Service) readRemovals(ctx context.Context, write *pendingWrite, commands []*boardlogv1.Command) error {
	keys := board.RestoredKeys(commands)
	if len(keys) == 0 {
		return nil
	}
	ctx, release, err := s.Writer.boards.Reserve(ctx, 2*searchBytes+2*limits.RequestEventBytes.Max)
	defer release()
	if err != nil {
		return err
	}
	view, err := access.Authorize(ctx, s.Writer.boards.Current, write.user, write.key.BoardID(), boardlogv1.Role_ROLE_EDITOR)
	if err != nil {
		return transientOnly(err) // Decide refuses later, unless this request creates the board.
	}
	write.removals = &removalReader{log: s.Writer.log, found: board.Removals{}, read: view.Head}
	bytes, err := write.removals.search(ctx, write.key, view, keys)
	write.bytes += bytes
	return err
}

// search finds the newest removal of each key that the board lacks, and of those cards' missing lists. It returns their size.
func (r *removalReader) search(ctx context.Context, key eventlog.Key, view boardcache.View, keys []string) (bytes int, _ error) {
	wanted := map[string]bool{}
	want := func(key string) {
		if view.State.Get(key) == nil && r.found[key] == nil {
			wanted[key] = true
		}
	}
	for _, key := range keys {
		want(key)
	}
	// A list can only be deleted after its cards, so this reads the history twice if a list is missing.
	for len(wanted) > 0 {
		var lists []string
		for commit, err := range r.log.ReadBackward(ctx, key, view.Head, 1, board.RemovalTypes...) {
			if err != nil {
				return 0, err
			}
			for _, event := range slices.Backward(commit.Events) {
				for _, record := range board.RemovedBy(event) {
					if wanted[record.GetKey()] {
						delete(wanted, record.GetKey())
						r.found[record.GetKey()], bytes = event, bytes+proto.Size(event)
						lists = append(lists, record.GetCard().GetListId())
					}
				}
			}
			if bytes > 2*limits.RequestEventBytes.Max { // A restore is as large as the deletion, so it could not be stored.
				return 0, limits.RequestEventBytes.Check(bytes)
			}
			if len(wanted) == 0 {
				break
			}
		}
		clear(wanted)
		for _, listID := range slices.DeleteFunc(lists, func(id string) bool { return id == "" }) {
			want(api.ListKey(listID))
		}
	}
	return bytes, nil
}

// asOf returns the removals for the state on which a write is about to be decided. The reader may be nil.
func (r *removalReader) asOf(ctx context.Context, pending *pendingCommit) (board.Removals, error) {
	if r == nil || pending.base.Purged {
		return nil, nil
	}
	for commit, err := range r.log.Read(ctx, pending.key, r.read, pending.base.Head) {
		if err != nil {
			return nil, err
		}
		r.found, r.read = r.found.With(commit.Events), commit.Mark
	}
	return r.found.With(pending.events), nil
}
