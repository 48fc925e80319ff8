package boardsummary

import (
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// A summary has the records at these keys, and those with these prefixes.
var (
	keptKeys     = []string{api.BoardKey, api.WorkspaceKey}
	keptPrefixes = []string{api.MemberKey(""), api.RedactionKey("")}
)

// summarize returns a view without the records that a summary leaves out.
func summarize(view boardcache.View) boardcache.View {
	var entries []board.Entry
	for _, key := range keptKeys {
		if entry := view.State.Entry(key); entry.Record != nil {
			entries = append(entries, entry)
		}
	}
	for _, prefix := range keptPrefixes {
		for record := range view.State.WithPrefix(prefix) {
			entries = append(entries, view.State.Entry(record.GetKey()))
		}
	}
	view.State = board.Restore(slices.Values(entries), view.State.Seq(), view.State.Time())
	return view
}

// mayChange reports whether a commit may change its board's summary, apart from the head.
func mayChange(commit *eventlog.Commit) bool {
	if commit.Purged || commit.Decode() != nil {
		return true
	}
	for _, event := range commit.Events {
		for _, change := range event.GetChanges() {
			if isKept(change.GetKey()) {
				return true
			}
		}
	}
	return false
}

func isKept(key string) bool {
	return slices.Contains(keptKeys, key) ||
		slices.ContainsFunc(keptPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// bytesOf estimates the memory of a cached summary. state is nil while the summary is not known.
func bytesOf(state *board.State) int {
	const perEntry, perState, perRecord = 300, 400, 300
	if state == nil {
		return perEntry
	}
	return perEntry + perState + state.Bytes() + perRecord*state.Len()
}
