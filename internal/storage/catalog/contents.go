package catalog

import (
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// contents is the catalog's data. It does no I/O.
type contents struct {
	// at is the stream sequence up to which the log has been read.
	at         uint64
	boards     map[string]*boardEntry
	workspaces map[string]workspaceEntry
	// memberOf holds each user's workspaces.
	memberOf map[string][]string
	// tally counts the commits that have been read, to find those that NATS has dropped.
	tally eventlog.Tally
}

type boardEntry struct {
	workspaceID string
	bytes       int
	// unreadable is true if one of the board's commits could not be read.
	unreadable bool
	// broughtIn is the end of the import or copy that made the board, if one did.
	broughtIn eventlog.Mark
	// people holds the users that those events name. It is nil until someone has asked.
	people map[string]bool
}

type workspaceEntry struct {
	boards      map[string]*boardEntry
	bytes       int
	limits      *boardlogv1.WorkspaceLimits
	memberships map[string][]period
}

// period is one membership. until is zero while it lasts.
type period struct{ from, until time.Time }

func newContents() *contents {
	return &contents{
		boards: map[string]*boardEntry{}, workspaces: map[string]workspaceEntry{}, memberOf: map[string][]string{},
	}
}

// mayChange reports whether add needs a commit's events. Every event that sets a board's workspace, and the
// last event of an import or copy, has a type that starts with "board.".
func mayChange(commit *eventlog.Commit) bool {
	return commit.Key.WorkspaceID() != "" || commit.MayContain("board.")
}

func (c *contents) add(commit *eventlog.Commit) {
	c.tally.Add(commit)
	if id := commit.Key.BoardID(); id != "" {
		c.addToBoard(id, commit)
	} else if id := commit.Key.WorkspaceID(); id != "" {
		c.addToWorkspace(id, commit)
	}
}

func (c *contents) addToBoard(boardID string, commit *eventlog.Commit) {
	entry := c.boards[boardID]
	if entry == nil {
		entry = new(boardEntry)
		c.boards[boardID] = entry
	}
	before := *entry
	entry.bytes += commit.Size
	entry.unreadable = entry.unreadable || commit.Err != nil
	for _, event := range commit.Events {
		if event.GetType() == api.EventBoardImported || event.GetType() == api.EventBoardCopied {
			entry.broughtIn, entry.people = commit.Mark, nil
		}
		for _, change := range event.GetChanges() {
			if settings := change.GetAfter().GetBoard(); settings != nil {
				entry.workspaceID = settings.GetWorkspaceId()
			}
		}
	}
	c.change(before.workspaceID, func(from *workspaceEntry) {
		delete(from.boards, boardID)
		from.bytes -= before.bytes
	})
	if commit.Purged {
		delete(c.boards, boardID)
		return
	}
	c.change(entry.workspaceID, func(to *workspaceEntry) {
		to.boards[boardID] = entry
		to.bytes += entry.bytes
	})
}

// change edits a workspace's entry. It ignores the empty id.
func (c *contents) change(workspaceID string, edit func(*workspaceEntry)) {
	if workspaceID == "" {
		return
	}
	entry, known := c.workspaces[workspaceID]
	if !known {
		entry = workspaceEntry{boards: map[string]*boardEntry{}, memberships: map[string][]period{}}
	}
	edit(&entry)
	c.workspaces[workspaceID] = entry
}

func (c *contents) addToWorkspace(workspaceID string, commit *eventlog.Commit) {
	c.change(workspaceID, func(entry *workspaceEntry) {
		if commit.Purged {
			entry.limits = nil
			for userID := range entry.memberships {
				c.leave(workspaceID, userID, entry, commit.Time)
			}
		}
		for _, event := range commit.Events {
			for _, change := range event.GetChanges() {
				before, after, userID := change.GetBefore(), change.GetAfter(), api.IDOf(change.GetKey())
				switch {
				case after.GetWorkspace() != nil:
					entry.limits = after.GetWorkspace().GetLimits()
				case after.GetMember() != nil && before == nil:
					entry.memberships[userID] = append(entry.memberships[userID], period{from: event.GetTime().AsTime()})
					c.memberOf[userID] = append(c.memberOf[userID], workspaceID)
				case before.GetMember() != nil && after == nil:
					c.leave(workspaceID, userID, entry, event.GetTime().AsTime())
				}
			}
		}
	})
}

func (c *contents) leave(workspaceID, userID string, entry *workspaceEntry, at time.Time) {
	if periods := entry.memberships[userID]; len(periods) > 0 && periods[len(periods)-1].until.IsZero() {
		periods[len(periods)-1].until = at
	}
	c.memberOf[userID] = slices.DeleteFunc(c.memberOf[userID], func(id string) bool { return id == workspaceID })
	if len(c.memberOf[userID]) == 0 {
		delete(c.memberOf, userID)
	}
}
