// Package query answers QueryService from the projections.
//
// Documents may be out of date, so access is never decided from them: every result is checked against the log
// as it is now. No document is returned that is older than a redaction on its board. Pages are ordered by keys
// that edits don't change, and are bounded by count and by bytes.
package query

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/users"
)

// Service implements QueryService. Its Runner must run the projectors of the packages cards,
// boards, workspaces, activity and stats.
type Service struct {
	Runner *runner.Runner
	Log    *eventlog.Log
	Boards *boardcache.Cache
	// Summaries checks access for queries across boards, so that they need not load each board.
	Summaries *boardsummary.Cache
	// Users says who was merged into whom, and who has left a board. If it is nil, nobody has.
	Users *users.Directory
}

// finder reads the projections.
type finder func(context.Context, string, runner.Read, store.Query) ([]store.Document, error)

// call is one caller's query.
type call struct {
	find      finder
	runner    *runner.Runner
	log       *eventlog.Log
	boards    *boardcache.Cache
	summaries *boardsummary.Cache
	users     *users.Directory
	user      *boardlogv1.User
	read      runner.Read
	// oneBoard is set for a query of one board, which is refused if that is parked.
	oneBoard bool
	// candidates, unless nil, are the only boards whose documents the call goes on to read.
	candidates []string
	// workspaceViews is set by openWorkspace. Its summaries include every commit from before the call.
	workspaceViews boardcache.Source
	// grants caches the caller's access to each board and workspace.
	grants map[eventlog.Key]*grant
}

func (s Service) newCall(ctx context.Context, minPosition string) *call {
	c := &call{
		find: s.Runner.Find, runner: s.Runner, boards: s.Boards, summaries: s.Summaries, user: auth.UserOf(ctx),
		read: runner.Read{MinPosition: minPosition}, grants: map[eventlog.Key]*grant{}, users: s.Users, log: s.Log,
	}
	c.read.Covers = c.covers
	return c
}

func equal(field string, value any) store.Condition {
	return store.Condition{Field: field, Op: store.Equal, Value: value}
}

func oneOf(field string, values []string) store.Condition {
	return store.Condition{Field: field, Op: store.In, Value: values}
}
