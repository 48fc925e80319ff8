package boardcache

import "github.com/boardlog/boardlog/internal/eventlog"

// Holds reports whether a board is in memory, if perhaps not up to date.
func (c *Cache) Holds(key eventlog.Key) bool {
	entry := c.peek(key)
	if entry == nil {
		return false
	}
	view, _ := entry.upToDate()
	return view.Head.Seq > 0
}

// Preload takes the next commits of a scan of the whole log from its start. That loads many
// boards far sooner than reading each by itself, which searches the whole log every time.
// It takes on no more boards once the cache is half full, so it pushes none out.
func (c *Cache) Preload(commits []*eventlog.Commit) {
	byKey := map[eventlog.Key][]*eventlog.Commit{}
	for _, commit := range commits {
		if commit.Err == nil {
			byKey[commit.Key] = append(byKey[commit.Key], commit)
		}
	}
	for key, commits := range byKey {
		entry := c.peek(key)
		if entry == nil && commits[0].First == 1 && c.Bytes() < c.config.Bytes/2 {
			entry = c.entry(key)
		}
		if entry != nil {
			entry.advance(commits, nil)
			c.resize(entry)
		}
	}
}
