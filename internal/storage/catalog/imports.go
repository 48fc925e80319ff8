package catalog

import (
	"context"
	"maps"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// ImportedPeople returns the users that came into a workspace with its imported and copied boards. It reads
// the events of each such import or copy once. It leaves out a board that nobody can read.
func (c *Catalog) ImportedPeople(ctx context.Context, workspaceID string) (map[string]bool, error) {
	all, unread := map[string]bool{}, map[string]eventlog.Mark{}
	c.mu.RLock()
	for boardID, entry := range c.contents.workspaces[workspaceID].boards {
		maps.Copy(all, entry.people)
		if entry.people == nil && entry.broughtIn.Seq > 0 {
			unread[boardID] = entry.broughtIn
		}
	}
	c.mu.RUnlock()

	for boardID, end := range unread {
		people, err := c.readPeople(ctx, boardID, end)
		if reason := refusal.ReasonOf(err); reason == refusal.Quarantined || reason == refusal.UpgradeNeeded {
			continue
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(all, people)
		c.mu.Lock()
		if entry := c.contents.boards[boardID]; entry != nil && entry.broughtIn.Position() == end.Position() {
			entry.people = people
		}
		c.mu.Unlock()
	}
	return all, nil
}

func (c *Catalog) readPeople(ctx context.Context, boardID string, end eventlog.Mark) (map[string]bool, error) {
	people := map[string]bool{}
	note := func(userID string) string {
		people[userID] = true
		return userID
	}
	for commit, err := range c.log.Read(ctx, eventlog.Board(boardID), eventlog.Mark{}, end) {
		if err != nil {
			return nil, err
		}
		for _, event := range commit.Events {
			for value := range schema.Values(event) {
				switch value.Content {
				case boardlogv1.Content_CONTENT_USER_ID:
					note(value.String())
				case boardlogv1.Content_CONTENT_KEY:
					schema.ReplaceUserInKey(value.String(), note)
				default:
				}
			}
		}
	}
	return people, nil
}
