package query

import (
	"context"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

const noRole = boardlogv1.Role_ROLE_UNSPECIFIED

// grant is the caller's access to a board or a workspace, according to the log. It holds no reference to the
// state, since one query may touch more boards than the cache holds.
type grant struct {
	role boardlogv1.Role
	head eventlog.Mark
	// redactedAt is the seq of the last redaction. It is reset to zero once the query waits for the projection
	// to pass it.
	redactedAt uint64
}

// open checks that the caller may see a board, and limits the call to that board.
func (c *call) open(ctx context.Context, boardID string) (*board.State, error) {
	view, err := access.Authorize(ctx, c.boards.Current, c.user, boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	c.read.BoardIDs, c.read.Covers, c.oneBoard = []string{boardID}, nil, true
	if c.read.MinPosition == runner.Now {
		c.read.MinPosition = view.Head.Position().String() // The query need not wait for later writes to other boards.
	}
	c.grants[eventlog.Board(boardID)] = newGrant(view, boardlogv1.Role_ROLE_VIEWER)
	return view.State, nil
}

// grantOn returns the caller's access to the board or workspace that a document came from. If this node cannot
// read that history, the caller gets no role there, and the query goes on with the others.
func (c *call) grantOn(ctx context.Context, key eventlog.Key) (*grant, error) {
	if known := c.grants[key]; known != nil {
		return known, nil
	}
	view, err := c.summaries.Current(ctx, key)
	var caller board.Caller
	if err == nil {
		caller, err = access.Caller(ctx, c.boards.Current, c.user, access.WorkspaceOf(ctx, view.State))
	}
	switch reason := refusal.ReasonOf(err); {
	case reason == refusal.Quarantined || reason == refusal.UpgradeNeeded:
		c.grants[key] = &grant{}
	case err != nil:
		return nil, err
	case !caller.Reaches(key.BoardID()), key.WorkspaceID() != "" && !caller.ReachesWorkspace(key.WorkspaceID()):
		c.grants[key] = &grant{}
	default:
		c.grants[key] = newGrant(view, caller.RoleOn(view.State))
	}
	return c.grants[key], nil
}

// covers reports whether a query across boards can return a board's documents, and so must wait for them.
func (c *call) covers(ctx context.Context, boardID string) (bool, error) {
	if c.candidates != nil && !slices.Contains(c.candidates, boardID) {
		return false, nil
	}
	granted, err := c.grantOn(ctx, eventlog.Board(boardID))
	return err == nil && granted.role != noRole, err
}

// hideBroken removes the caller's role on the documents' boards that are parked because their log is damaged.
// Such a board may still load from a snapshot, but its documents are no longer updated.
func (c *call) hideBroken(ctx context.Context, projection string, found []store.Document) error {
	owners := map[string]bool{}
	for _, document := range found {
		if owner, ok := document.Lookup(store.FieldOwner).StringValueOK(); ok {
			owners[owner] = true
		}
	}
	notes, err := c.runner.Parked(ctx, projection, slices.Collect(maps.Keys(owners)))
	for _, note := range notes {
		if note.Reason == refusal.Quarantined.String() {
			c.grants[eventlog.Key(note.Owner)] = &grant{}
		}
	}
	return err
}

// mayBeIncomplete reports whether the results of a query across boards may be missing a parked board. It is often
// unknown who may see such a board, so the answer is the same for every caller.
func (c *call) mayBeIncomplete(ctx context.Context, projection string) (bool, error) {
	if c.oneBoard {
		return false, nil
	}
	return c.runner.HasParked(ctx, projection)
}

func newGrant(view boardcache.View, role boardlogv1.Role) *grant {
	granted := &grant{role: role, head: view.Head}
	for record := range view.State.WithPrefix(api.RedactionKey("")) {
		granted.redactedAt = max(granted.redactedAt, view.State.Entry(record.GetKey()).Seq)
	}
	return granted
}

func (c *call) seesEverything() bool {
	role := c.user.GetRole()
	return role == boardlogv1.ServerRole_SERVER_ROLE_OPERATOR || role == boardlogv1.ServerRole_SERVER_ROLE_AUDITOR
}

// workspacesQuery selects the workspaces that the caller is likely to see.
func (c *call) workspacesQuery() store.Query {
	if c.seesEverything() {
		return store.Query{Sort: byName, Hint: documents.ByName}
	}
	return store.Query{Where: []store.Condition{equal("_viewers", c.user.GetId())}, Sort: byName, Hint: documents.ByViewer}
}

// boardsQuery selects the boards that the caller is likely to see, in one workspace or in all.
func (c *call) boardsQuery(ctx context.Context, workspaceID string) (store.Query, error) {
	query := store.Query{Sort: byName, Hint: documents.ByName}
	seesAll := c.seesEverything()
	if workspaceID != "" {
		// Fail if the workspace cannot be read. Otherwise its shared boards would silently be missing.
		caller, err := access.Caller(ctx, c.boards.Current, c.user, workspaceID)
		if err != nil {
			return query, err
		}
		seesAll = seesAll || caller.Isolated && caller.RoleInWorkspace(workspaceID) == boardlogv1.Role_ROLE_ADMIN
		query.Where, query.Hint = []store.Condition{equal("workspaceId", workspaceID)}, documents.BoardsByWorkspace
	}
	if only := c.user.GetTokenScope().GetBoardIds(); len(only) > 0 {
		query.Where = append(query.Where, oneOf(store.FieldID, only))
	}
	if seesAll {
		return query, nil
	}
	workspaceIDs, err := c.allIDs(ctx, documents.Workspaces, c.workspacesQuery())
	query.Where = append(query.Where, oneOf("_viewers", append(workspaceIDs, c.user.GetId())))
	query.Hint = documents.ByViewer
	return query, err
}

// candidateBoards returns the ids of the boards that the caller is likely to see.
func (c *call) candidateBoards(ctx context.Context, workspaceID string) ([]string, error) {
	query, err := c.boardsQuery(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	c.candidates, err = c.allIDs(ctx, documents.Boards, query)
	return c.candidates, err
}

// onCandidateBoards returns the conditions that keep a query to those boards.
func (c *call) onCandidateBoards(ctx context.Context, workspaceID string) ([]store.Condition, error) {
	if c.seesEverything() && workspaceID == "" && len(c.user.GetTokenScope().GetBoardIds()) == 0 {
		return nil, nil
	}
	boardIDs, err := c.candidateBoards(ctx, workspaceID)
	return []store.Condition{oneOf("boardId", boardIDs)}, err
}

func (c *call) allIDs(ctx context.Context, projection string, query store.Query) ([]string, error) {
	query.Limit, query.Omit = 1000, []string{"name", "description", "members", "_viewers"}
	ids := []string{}
	for {
		found, err := c.find(ctx, projection, c.read, query)
		if err != nil {
			return nil, err
		}
		for _, document := range found {
			ids = append(ids, document.Lookup(store.FieldID).StringValue())
		}
		if len(found) < query.Limit {
			return ids, nil
		}
		query.After = keyOf(found[len(found)-1], query.Sort)
	}
}
