package filestore

import (
	"cmp"
	"context"
	"hash/fnv"
	"math"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// sizes holds the sizes of files by id, so that a file on several boards counts once.
type sizes map[string]uint64

func (s sizes) total() (total uint64) {
	for _, size := range s {
		total += size
	}
	return total
}

func (s sizes) addFrom(ctx context.Context, from listing, owner string) error {
	keys, err := from.list(ctx, owner)
	for _, key := range keys {
		s[key.fileID] = max(s[key.fileID], key.size)
	}
	return err
}

func asInt(size uint64) int { return int(min(size, math.MaxInt)) }

// Bytes returns the size of all files.
func (s *Store) Bytes(ctx context.Context) (uint64, error) {
	all := sizes{}
	err := cmp.Or(all.addFrom(ctx, s.index.byBoard, "*"), all.addFrom(ctx, s.index.pending, "*"))
	return all.total(), err
}

// BoardBytes returns the size of each board's files, by board id. It leaves out boards that have none.
func (s *Store) BoardBytes(ctx context.Context) (map[string]uint64, error) {
	keys, err := s.index.byBoard.list(ctx, "*")
	bytes := map[string]uint64{}
	for _, key := range keys {
		bytes[key.owner] += key.size
	}
	return bytes, err
}

// WorkspaceBytes returns what counts toward a workspace's quota.
func (s *Store) WorkspaceBytes(ctx context.Context, workspaceID string) (uint64, error) {
	used, err := s.usedBy(ctx, workspaceID)
	return used.total(), err
}

func (s *Store) usedBy(ctx context.Context, workspaceID string) (sizes, error) {
	if err := s.config.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	// A file leaves the pending list only once its board lists it, so reading in this order misses none.
	used := sizes{}
	if err := used.addFrom(ctx, s.index.pending, workspaceID); err != nil {
		return nil, err
	}
	for _, boardID := range s.config.Catalog.Boards(workspaceID) {
		if err := used.addFrom(ctx, s.index.byBoard, boardID); err != nil {
			return nil, err
		}
	}
	return used, nil
}

// CheckTransfer refuses to let a board enter a workspace that has no room for its files.
func (s *Store) CheckTransfer(ctx context.Context, boardID, workspaceID string) error {
	files := sizes{}
	if err := files.addFrom(ctx, s.index.byBoard, boardID); err != nil {
		return err
	}
	return s.withinQuota(ctx, workspaceID, files, func(quota) error { return nil })
}

// quota is a workspace's limit, and how much of it is used. The zero quota has no limit.
type quota struct {
	limit limits.Limit
	used  uint64
}

func (q quota) fits(more uint64) bool { return q.limit.Max == 0 || asInt(q.used+more) <= q.limit.Max }

// withinQuota calls add, which lists some files in a workspace, unless they would take it past its quota. Files that
// it already has always fit. Such calls take turns on one node. Those on different nodes can together pass the quota.
func (s *Store) withinQuota(ctx context.Context, workspaceID string, files sizes, add func(without quota) error) error {
	if len(files) == 0 {
		return add(quota{})
	}
	most, err := s.quotaOf(ctx, workspaceID)
	if err != nil {
		return err
	}
	if most == 0 {
		return add(quota{})
	}
	done, err := s.quotaTurns.take(ctx, workspaceID)
	if err != nil {
		return err
	}
	defer done()
	used, err := s.usedBy(ctx, workspaceID)
	if err != nil {
		return err
	}
	grows := false
	for fileID, size := range files {
		grows = grows || size > used[fileID]
		delete(used, fileID)
	}
	without := quota{limit: limits.WorkspaceFileBytes(most), used: used.total()}
	if grows && !without.fits(files.total()) {
		return without.limit.Check(asInt(without.used + files.total()))
	}
	return add(without)
}

func (s *Store) quotaOf(ctx context.Context, workspaceID string) (int, error) {
	if board.IsPersonalWorkspace(workspaceID) {
		return s.config.QuotaBytes, nil
	}
	view, err := s.config.Boards.Current(ctx, eventlog.Workspace(workspaceID))
	if err != nil {
		return 0, err
	}
	own := view.State.Get(api.WorkspaceKey).GetWorkspace().GetLimits().GetFileBytes()
	return cmp.Or(asInt(own), s.config.QuotaBytes), nil
}

// turns is a fixed number of locks, which the workspaces share by a hash of their ids.
type turns [64]chan struct{}

func newTurns() (t turns) {
	for i := range t {
		t[i] = make(chan struct{}, 1)
	}
	return t
}

func (t *turns) take(ctx context.Context, workspaceID string) (done func(), _ error) {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(workspaceID)) // A hash never fails.
	turn := t[hash.Sum32()%uint32(len(t))]
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
