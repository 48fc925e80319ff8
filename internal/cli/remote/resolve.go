package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Me can be given in place of a user's id or name, and means the caller.
const Me = "me"

const (
	maxCandidates = 20
	allOnTheBoard = "`boardlog show BOARD --json` has them all"
)

// SeqOf returns the event number in a cursor that came from the server.
func SeqOf(cursor string) uint64 {
	parsed, _ := api.ParseCursor(cursor) // A malformed cursor gives zero, which is the start of the history.
	return parsed.Seq
}

// Board identifies a board that FindBoard has found.
type Board struct {
	ID       string
	Name     string
	TimeZone string
}

// FindBoard returns the board with the given id or, if there is none, with the given name. A lookup by id reads
// only the log, so it works while MongoDB is down.
func (c *Client) FindBoard(ctx context.Context, ref string) (Board, error) {
	if api.ValidID(ref) {
		page, err := c.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{
			BoardId: ref, Filter: &boardlogv1.RecordFilter{WithoutComments: true, WithoutArchivedCards: true},
		})
		if api.RefusalOf(err).GetReason() != refusal.BoardNotFound {
			settings := StateOf(page).Board()
			return Board{ID: ref, Name: settings.GetName(), TimeZone: settings.GetTimeZone()}, err
		}
	}
	found, err := c.namedBoards(ctx, ref)
	if err == nil && len(found) == 0 {
		found, err = c.namedBoards(ctx, "")
	}
	if err != nil {
		return Board{}, whileNaming("board", ref, err)
	}
	return byName(found, c.ExactNames, "board", ref, "`boardlog boards` lists those that you may see")
}

// namedBoards returns the boards that have exactly a name, or all boards if it is empty.
func (c *Client) namedBoards(ctx context.Context, name string) ([]named[Board], error) {
	request := &boardlogv1.ListBoardsRequest{Name: name, PageSize: 500}
	views, err := All(ctx, c.Query.ListBoards, request, &request.PageToken, (*boardlogv1.ListBoardsResponse).GetBoards)
	found := make([]named[Board], len(views))
	for i, view := range views {
		found[i] = named[Board]{view.GetName(), candidate[Board]{
			value: Board{ID: view.GetId(), Name: view.GetName(), TimeZone: view.GetTimeZone()},
			line:  fmt.Sprintf("%s (%d cards, in workspace %s)", view.GetId(), view.GetVisibleCardCount(), view.GetWorkspaceId()),
		}}
	}
	return found, err
}

// FindWorkspace returns the id of the workspace with the given id or name. Me means the caller's personal
// workspace. An empty ref returns "".
func (c *Client) FindWorkspace(ctx context.Context, ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	if ref == Me || board.IsPersonalWorkspace(ref) {
		return c.FindUser(ctx, ref)
	}
	if api.ValidID(ref) {
		_, err := c.Workspace.GetWorkspace(ctx, &boardlogv1.GetWorkspaceRequest{WorkspaceId: ref})
		if reason := api.RefusalOf(err).GetReason(); reason != refusal.NotFound && reason != refusal.BoardNotFound {
			return ref, err
		}
	}
	workspaces, err := c.Workspaces(ctx)
	if err != nil {
		return "", whileNaming("workspace", ref, err)
	}
	var all []named[string]
	for _, view := range workspaces {
		line := fmt.Sprintf("%s (%d members)", view.GetId(), view.GetMemberCount())
		all = append(all, named[string]{view.GetName(), candidate[string]{view.GetId(), line}})
	}
	return byName(all, c.ExactNames, "workspace", ref, "`boardlog workspace list` lists yours")
}

// FindWorkspaceOfBoards is like FindWorkspace. It also accepts the id of a workspace in which the caller is only a
// member of some boards.
func (c *Client) FindWorkspaceOfBoards(ctx context.Context, ref string) (string, error) {
	id, err := c.FindWorkspace(ctx, ref)
	if err == nil {
		return id, nil
	}
	request := &boardlogv1.ListBoardsRequest{PageSize: 500}
	boards, _ := All(ctx, c.Query.ListBoards, request, &request.PageToken, (*boardlogv1.ListBoardsResponse).GetBoards)
	if slices.ContainsFunc(boards, func(view *boardlogv1.BoardView) bool { return view.GetWorkspaceId() == ref }) {
		return ref, nil
	}
	return "", err
}

// Workspaces returns all shared workspaces that the caller may see.
func (c *Client) Workspaces(ctx context.Context) ([]*boardlogv1.WorkspaceView, error) {
	request := &boardlogv1.ListWorkspacesRequest{PageSize: 500}
	return All(ctx, c.Query.ListWorkspaces, request, &request.PageToken, (*boardlogv1.ListWorkspacesResponse).GetWorkspaces)
}

// Users returns all users that the caller may list.
func (c *Client) Users(ctx context.Context) ([]*boardlogv1.User, error) { return c.UsersOf(ctx, "") }

// FindUser returns the id of the user with the given id, name or e-mail address. Me is the caller.
// A name needs the list of users, which only operators and auditors get.
func (c *Client) FindUser(ctx context.Context, ref string) (string, error) {
	if ref == Me {
		caller, err := c.User.GetCaller(ctx, &boardlogv1.GetCallerRequest{})
		return caller.GetUser().GetId(), err
	}
	if api.ValidID(ref) && strings.HasPrefix(ref, board.UserIDPrefix) {
		return ref, nil
	}
	users, err := c.Users(ctx)
	if api.RefusalOf(err).GetReason() == refusal.Forbidden {
		if strings.Contains(ref, "@") {
			found, err := c.User.FindUser(ctx, &boardlogv1.FindUserRequest{Email: ref})
			return found.GetUser().GetId(), err
		}
		return "", fmt.Errorf("only operators and auditors can find a user by name: give the e-mail address of %q, "+
			"or the id that they get from `boardlog user whoami`", ref)
	}
	if err != nil {
		return "", err
	}
	var active, all []named[string]
	for _, user := range users {
		match := named[string]{user.GetName(), candidate[string]{user.GetId(), strings.TrimSpace(user.GetId() + " " + user.GetEmail())}}
		if ref != "" && strings.EqualFold(user.GetEmail(), ref) {
			match.name = ref
		}
		all = append(all, match)
		if user.GetMergedInto() == "" {
			active = append(active, match)
		}
	}
	// A merged user often has the same name as the one that it joined, and must not make that name ambiguous.
	const advice = "`boardlog user list` lists them"
	exact := c.ExactNames || slices.ContainsFunc(all, func(user named[string]) bool { return user.name == ref })
	id, err := byName(active, exact, "user", ref, advice)
	if _, missing := errors.AsType[noMatchError](err); missing {
		return byName(all, exact, "user", ref, advice)
	}
	return id, err
}

// FindRecord returns the record with the given id or, if there is none, with the given name or title. kind says
// what the records are, for error messages.
func FindRecord(records iter.Seq[*boardlogv1.Record], kind, ref string) (*boardlogv1.Record, error) {
	var all []named[*boardlogv1.Record]
	for record := range records {
		if api.IDOf(record.GetKey()) == ref {
			return record, nil
		}
		all = append(all, named[*boardlogv1.Record]{nameOf(record), candidate[*boardlogv1.Record]{record, api.IDOf(record.GetKey())}})
	}
	if kind == "card" || kind == "list" {
		return byName(all, false, kind, ref, "`boardlog show BOARD` has those on the board, and `boardlog trash BOARD` the deleted ones")
	}
	return byName(all, false, kind, ref, allOnTheBoard)
}

func nameOf(record *boardlogv1.Record) string {
	return record.GetCard().GetTitle() + record.GetList().GetName() + record.GetLabel().GetName() + record.GetField().GetName()
}

// FindCard returns the id of the card with the given id or title. A card that is no longer on the board can be
// found only by its id.
func FindCard(state *board.State, ref string) (string, error) {
	card, err := FindRecord(Cards(state), "card", ref)
	if _, missing := errors.AsType[noMatchError](err); missing && api.ValidID(ref) {
		return ref, nil
	}
	return api.IDOf(card.GetKey()), err
}

// candidate is one possible match for a name. line describes the match in the error for an ambiguous name.
type candidate[T any] struct {
	value T
	line  string
}

func only[T any](found []candidate[T], kind, ref, advice string) (T, error) {
	var none T
	switch len(found) {
	case 0:
		return none, noMatchError{kind: kind, ref: ref, advice: advice}
	case 1:
		return found[0].value, nil
	}
	var lines strings.Builder
	for _, one := range found[:min(len(found), maxCandidates)] {
		lines.WriteString("\n  " + one.line)
	}
	if len(found) > maxCandidates {
		lines.WriteString("\n  and more")
	}
	return none, fmt.Errorf("more than one %s is named %q; give its id instead:%s", kind, ref, &lines)
}

func whileNaming(kind, ref string, err error) error {
	if api.RefusalOf(err).GetReason() != refusal.Unavailable {
		return err
	}
	return fmt.Errorf("no %s has the id %q, and names cannot be looked up now, so give its id: %w", kind, ref, err)
}
