package usage

import (
	"cmp"
	"maps"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// ranking adds up the sizes of histories, and keeps the largest.
type ranking struct {
	limit int
	// only, unless it is empty, is the one workspace to count.
	only string
	// fileBytes holds the size of each board's files.
	fileBytes map[string]uint64

	// boards has at most twice the limit.
	boards     []*boardlogv1.BoardUsage
	boardCount uint64
	workspaces map[string]*boardlogv1.WorkspaceUsage
}

func newRanking(limit int, onlyWorkspaceID string) *ranking {
	return &ranking{limit: limit, only: onlyWorkspaceID, workspaces: map[string]*boardlogv1.WorkspaceUsage{}}
}

// add counts a workspace's own history, or that of a board in the given workspace.
func (r *ranking) add(size eventlog.HistorySize, workspaceID string) {
	workspaceID = cmp.Or(size.Key.WorkspaceID(), workspaceID)
	if r.only != "" && workspaceID != r.only {
		return
	}
	workspace := r.workspaces[workspaceID]
	if workspace == nil {
		workspace = &boardlogv1.WorkspaceUsage{WorkspaceId: workspaceID}
		r.workspaces[workspaceID] = workspace
	}
	workspace.Bytes += size.Bytes
	workspace.Commits += size.Commits
	if size.Key.BoardID() == "" {
		return
	}
	workspace.Boards++
	workspace.FileBytes += r.fileBytes[size.Key.BoardID()]
	r.boardCount++
	r.boards = append(r.boards, &boardlogv1.BoardUsage{
		BoardId: size.Key.BoardID(), WorkspaceId: workspaceID, Bytes: size.Bytes, Commits: size.Commits,
		FileBytes: r.fileBytes[size.Key.BoardID()],
	})
	if len(r.boards) == 2*r.limit {
		r.boards = largest(r.boards, r.limit, (*boardlogv1.BoardUsage).GetBoardId)
	}
}

func (r *ranking) report() *boardlogv1.GetUsageResponse {
	workspaces := slices.Collect(maps.Values(r.workspaces))
	return &boardlogv1.GetUsageResponse{
		Boards:         largest(r.boards, r.limit, (*boardlogv1.BoardUsage).GetBoardId),
		BoardCount:     r.boardCount,
		Workspaces:     largest(workspaces, r.limit, (*boardlogv1.WorkspaceUsage).GetWorkspaceId),
		WorkspaceCount: uint64(len(workspaces)),
	}
}

// sized is a board or a workspace.
type sized interface {
	GetBytes() uint64
	GetFileBytes() uint64
}

// largest sorts items by falling size, files included, and then by id, and returns the first limit of them.
func largest[Item sized](items []Item, limit int, idOf func(Item) string) []Item {
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(b.GetBytes()+b.GetFileBytes(), a.GetBytes()+a.GetFileBytes()), cmp.Compare(idOf(a), idOf(b)))
	})
	return items[:min(limit, len(items))]
}
