package remote

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// namesPerCall is the maximum number of ids in one GetUserNames call.
const namesPerCall = 1000

// UserNames returns the names of users by id. Unknown and erased users are left out.
func (c *Client) UserNames(ctx context.Context, userIDs []string) (map[string]string, error) {
	names := map[string]string{}
	for some := range slices.Chunk(userIDs, namesPerCall) {
		answer, err := WhenAdmitted(ctx, func() (*boardlogv1.GetUserNamesResponse, error) {
			return c.User.GetUserNames(ctx, &boardlogv1.GetUserNamesRequest{UserIds: some})
		})
		if err != nil {
			return nil, err
		}
		maps.Copy(names, answer.GetNames())
	}
	return names, nil
}

// UserLookup returns a function that looks up a user's name and caches it. The name is only for display, so the
// function returns "" if the lookup fails.
func (c *Client) UserLookup(ctx context.Context) func(userID string) string {
	known := map[string]string{"": ""}
	return func(userID string) string {
		if _, asked := known[userID]; !asked {
			if names, err := c.UserNames(ctx, []string{userID}); err == nil {
				known[userID] = names[userID]
			}
		}
		return known[userID]
	}
}

// SameUser returns a function that reports whether an id stands for the same person as userID, even after merges. It
// caches its answers. If a lookup fails, it calls fail and compares the ids as they are.
func (c *Client) SameUser(ctx context.Context, userID string, fail func(error)) func(otherID string) bool {
	known := map[string]string{"": ""}
	present := func(id string) string {
		if _, asked := known[id]; !asked {
			answer, err := c.User.GetUserNames(ctx, &boardlogv1.GetUserNamesRequest{UserIds: []string{id}})
			if err != nil {
				fail(err)
				return id
			}
			known[id] = cmp.Or(answer.GetMergedInto()[id], id)
		}
		return known[id]
	}
	return func(otherID string) bool { return otherID == userID || present(otherID) == present(userID) }
}

// RecordLookup returns a function that looks up a board's current records. The board is read once, on the first
// call. The records are only for display, so the function returns nil if the lookup fails.
func (c *Client) RecordLookup(ctx context.Context, boardID string) func(key string) *boardlogv1.Record {
	outline := sync.OnceValue(func() *board.State {
		state, _ := c.Outline(ctx, boardID)
		return state
	})
	return func(key string) *boardlogv1.Record { return outline().Get(key) }
}

// BoardLookup returns a function that looks up a board's name. The name is only for display, so the function returns
// "" if the lookup fails.
func (c *Client) BoardLookup(ctx context.Context) func(boardID string) string {
	return func(boardID string) string {
		found, err := c.FindBoard(ctx, boardID)
		if err != nil || found.ID != boardID {
			return ""
		}
		return found.Name
	}
}

// WorkspaceLookup is like BoardLookup, for a workspace. A personal workspace gets its user's name.
func (c *Client) WorkspaceLookup(ctx context.Context) func(workspaceID string) string {
	userName := c.UserLookup(ctx)
	return func(workspaceID string) string {
		if workspaceID == "" || board.IsPersonalWorkspace(workspaceID) {
			return userName(workspaceID)
		}
		answer, _ := c.Workspace.GetWorkspace(ctx, &boardlogv1.GetWorkspaceRequest{WorkspaceId: workspaceID})
		for _, record := range answer.GetRecords() {
			if workspace := record.GetWorkspace(); workspace != nil {
				return workspace.GetName()
			}
		}
		return ""
	}
}
