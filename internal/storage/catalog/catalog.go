// Package catalog knows which boards and people each workspace has, and how large the boards' histories are. It is
// made from one sequential read of the log and lives in memory, so it works while MongoDB is down. It reads nothing
// until Sync or Run is called.
//
// It misses the changes in a damaged commit. So check a caller's role on the workspace's own state, and call Doubtful
// before you rely on having all of a workspace's boards.
package catalog

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// readInterval is the pause between two reads by Run, so that each read of a busy log gets many commits.
const readInterval = 50 * time.Millisecond

// Catalog answers as of the last commit that it has read.
type Catalog struct {
	log    *eventlog.Log
	feed   *eventlog.Feed
	logger *slog.Logger
	// turn allows one read of the log at a time.
	turn chan struct{}

	mu       sync.RWMutex
	contents *contents
}

// New returns an empty Catalog. The caller must register it as an observer of the feed.
func New(log *eventlog.Log, feed *eventlog.Feed, logger *slog.Logger) *Catalog {
	return &Catalog{log: log, feed: feed, logger: logger, turn: make(chan struct{}, 1), contents: newContents()}
}

// Observe implements eventlog.Observer. The catalog reads the log by itself, since it starts long before the feed.
func (*Catalog) Observe(*eventlog.Commit) {}

// Reset empties the catalog, because the log has been replaced.
func (c *Catalog) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contents = newContents()
}

// Run keeps the catalog close to the end of the log, until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	failing := false
	for {
		_, at := c.position()
		end, err := c.feed.Wait(ctx, at)
		if err != nil {
			return
		}
		pause := readInterval
		err = c.readTo(ctx, end)
		if err != nil && !failing && ctx.Err() == nil {
			c.logger.WarnContext(ctx, "could not update the catalog of workspaces, and will keep trying", "error", err)
		}
		failing = err != nil
		if failing {
			pause = time.Second
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// Sync returns once the catalog includes every commit that was acknowledged before the call.
func (c *Catalog) Sync(ctx context.Context) error {
	end, err := c.log.End(ctx)
	if err != nil {
		return err
	}
	return c.readTo(ctx, end)
}

func (c *Catalog) position() (*contents, uint64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.contents, c.contents.at
}

func (c *Catalog) readTo(ctx context.Context, end uint64) error {
	if _, at := c.position(); at >= end {
		return nil
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	filling, at := c.position()
	for scanner := c.log.Skim(at); at < end; {
		commits, err := scanner.Next(ctx, end)
		if err != nil {
			return err
		}
		at = end
		for _, commit := range commits {
			if mayChange(commit) {
				_ = commit.Decode() // It sets commit.Err, which makes the board doubtful.
			}
			at = commit.StreamSeq
		}
		c.mu.Lock()
		for _, commit := range commits {
			filling.add(commit)
		}
		filling.at = at
		c.mu.Unlock()
	}
	return nil
}

// Usage is what a workspace holds.
type Usage struct {
	Boards int
	// Bytes is the size of those boards' commits.
	Bytes int
}

// Usage returns what a workspace holds.
func (c *Catalog) Usage(workspaceID string) Usage {
	c.mu.RLock()
	defer c.mu.RUnlock()
	workspace := c.contents.workspaces[workspaceID]
	return Usage{Boards: len(workspace.boards), Bytes: workspace.bytes}
}

// Limits returns a workspace's limits, or nil if it has none.
func (c *Catalog) Limits(workspaceID string) *boardlogv1.WorkspaceLimits {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.contents.workspaces[workspaceID].limits
}

// Boards returns the ids of a workspace's boards, in order.
func (c *Catalog) Boards(workspaceID string) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.contents.workspaces[workspaceID].boards))
}

// Board returns a board's workspace and the size of its commits. Both are zero for an unknown board.
func (c *Catalog) Board(boardID string) (workspaceID string, bytes int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if known := c.contents.boards[boardID]; known != nil {
		return known.workspaceID, known.bytes
	}
	return "", 0
}

// WorkspacesOf returns the shared workspaces that a user is a member of.
func (c *Catalog) WorkspacesOf(userID string) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Clone(c.contents.memberOf[userID])
}

// EverMembers returns everyone who is or was a member of a workspace, in order.
func (c *Catalog) EverMembers(workspaceID string) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.contents.workspaces[workspaceID].memberships))
}

// EverMember reports whether a user is or was a member of a workspace.
func (c *Catalog) EverMember(workspaceID, userID string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.contents.workspaces[workspaceID].memberships[userID]) > 0
}

// MemberAt reports whether a user was a member of a workspace at some time.
func (c *Catalog) MemberAt(workspaceID, userID string, at time.Time) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.ContainsFunc(c.contents.workspaces[workspaceID].memberships[userID], func(during period) bool {
		return !at.Before(during.from) && (during.until.IsZero() || at.Before(during.until))
	})
}
