package terminal

import (
	"cmp"
	"fmt"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const unknown = "unknown"

// Bytes returns a size in the largest unit that it fills: "512 B", "1.5 KiB".
func Bytes(bytes uint64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, units := float64(bytes)/1024, "KMGTPE"
	for size >= 1023.95 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// Usage returns a report of disk use as tables. The two functions return a name for an id, or "".
func Usage(report *boardlogv1.GetUsageResponse, workspaceName, boardName func(id string) string) string {
	var stores, workspaces, boards [][]string
	for _, store := range report.GetStores() {
		size := unknown
		if store.Bytes != nil {
			size = Bytes(store.GetBytes())
		}
		stores = append(stores, []string{store.GetName(), size})
	}
	for _, workspace := range report.GetWorkspaces() {
		id := workspace.GetWorkspaceId()
		workspaces = append(workspaces, []string{
			cmp.Or(id, unknown), Bytes(workspace.GetBytes()), Bytes(workspace.GetFileBytes()), fmt.Sprint(workspace.GetCommits()),
			fmt.Sprint(workspace.GetBoards()), workspaceName(id),
		})
	}
	for _, board := range report.GetBoards() {
		boards = append(boards, []string{
			board.GetBoardId(), Bytes(board.GetBytes()), Bytes(board.GetFileBytes()), fmt.Sprint(board.GetCommits()),
			cmp.Or(board.GetWorkspaceId(), unknown), boardName(board.GetBoardId()),
		})
	}
	return Table([]string{"STORE", "SIZE"}, stores) +
		largestOf([]string{"WORKSPACE", "HISTORY", "FILES", "COMMITS", "BOARDS", "NAME"}, workspaces, report.GetWorkspaceCount()) +
		largestOf([]string{"BOARD", "HISTORY", "FILES", "COMMITS", "WORKSPACE", "NAME"}, boards, report.GetBoardCount())
}

func largestOf(header []string, rows [][]string, total uint64) string {
	if len(rows) == 0 {
		return ""
	}
	table := "\n" + Table(header, rows)
	if rest := total - uint64(len(rows)); rest > 0 {
		table += fmt.Sprintf("and %d more\n", rest)
	}
	return table
}

// UsageGaps returns a line for each reason why a report's figures are missing or too low.
func UsageGaps(report *boardlogv1.GetUsageResponse) (gaps []string) {
	addFault := func(what, fault string) {
		if fault != "" {
			gaps = append(gaps, Clean(what+": "+fault))
		}
	}
	for _, store := range report.GetStores() {
		addFault(store.GetName(), store.GetFault())
	}
	addFault("workspaces and boards", report.GetBoardsFault())
	addFault("workspaces", report.GetWorkspacesFault())
	switch uncounted := Count(report.GetUncountedCommits(), "commit"); {
	case report.GetIndexFilling():
		gaps = append(gaps, "this node's board index is still filling, and has yet to count "+uncounted+"; try again later")
	case report.GetUncountedCommits() > 0:
		gaps = append(gaps, "no board's figures include "+uncounted+
			": a board is damaged, needs a newer build, or is being purged; `boardlog verify` names it")
	}
	return gaps
}
