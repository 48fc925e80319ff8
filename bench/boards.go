package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
)

const (
	workspaceID = "team"
	teamSize    = 32

	boardLists  = 5
	boardLabels = 4
	// firstCards is how many cards a board starts with. setupEvents is the board's seq after its setup.
	firstCards  = 10
	setupEvents = 1 + boardLists + boardLabels + firstCards
)

func listID(n int) string  { return fmt.Sprint("list-", n%boardLists) }
func labelID(n int) string { return fmt.Sprint("label-", n%boardLabels) }
func cardID(n int) string  { return fmt.Sprint("card-", n) }

// titles numbers the card titles. It starts at the current time, so that a rename always changes the title,
// even in a fixture kept from an earlier run.
var titles atomic.Int64

func init() { titles.Store(time.Now().UnixMicro()) }

func newTitle() string { return fmt.Sprint("Review the notes for release ", titles.Add(1)) }

func teamCommands(users []*user) []*boardlogv1.WorkspaceCommand {
	commands := []*boardlogv1.WorkspaceCommand{
		{Kind: &boardlogv1.WorkspaceCommand_CreateWorkspace{CreateWorkspace: &boardlogv1.CreateWorkspace{Name: "Team"}}},
	}
	for _, u := range users[1:] {
		member := &boardlogv1.SetMember{UserId: u.ID, Role: boardlogv1.Role_ROLE_EDITOR}
		commands = append(commands, &boardlogv1.WorkspaceCommand{Kind: &boardlogv1.WorkspaceCommand_SetMember{SetMember: member}})
	}
	return commands
}

func setupCommands() []*boardlogv1.Command {
	settings := &boardlogv1.CreateBoard{Name: "Releases", WorkspaceId: workspaceID, Visibility: boardlogv1.Visibility_VISIBILITY_WORKSPACE}
	commands := []*boardlogv1.Command{{Kind: &boardlogv1.Command_CreateBoard{CreateBoard: settings}}}
	for n := range boardLists {
		list := &boardlogv1.CreateList{ListId: listID(n), Name: fmt.Sprint("Stage ", n)}
		commands = append(commands, &boardlogv1.Command{Kind: &boardlogv1.Command_CreateList{CreateList: list}})
	}
	for n := range boardLabels {
		label := &boardlogv1.CreateLabel{LabelId: labelID(n), Name: fmt.Sprint("Area ", n)}
		commands = append(commands, &boardlogv1.Command{Kind: &boardlogv1.Command_CreateLabel{CreateLabel: label}})
	}
	for n := range firstCards {
		commands = append(commands, createCard(n))
	}
	return commands
}

func createCard(n int) *boardlogv1.Command {
	card := &boardlogv1.CreateCard{CardId: cardID(n), ListId: listID(n), Title: newTitle(), LabelIds: []string{labelID(n)}}
	return &boardlogv1.Command{Kind: &boardlogv1.Command_CreateCard{CreateCard: card}}
}

func renameCard(n int) *boardlogv1.Command {
	update := &boardlogv1.UpdateCard{CardId: cardID(n), Title: new(newTitle())}
	return &boardlogv1.Command{Kind: &boardlogv1.Command_UpdateCard{UpdateCard: update}}
}

func (s *server) addUsers(ctx context.Context) error {
	for n := range teamSize {
		created, err := s.operator.User.CreateUser(ctx, &boardlogv1.CreateUserRequest{Name: fmt.Sprint("user-", n)})
		if err != nil {
			return err
		}
		u := &user{ID: created.GetUser().GetId(), Token: created.GetToken()}
		if u.api, err = s.dial(u.Token); err != nil {
			return err
		}
		s.users = append(s.users, u)
	}
	_, err := s.user(
		0,
	).api.Workspace.SubmitWorkspace(
		ctx,
		&boardlogv1.SubmitWorkspaceRequest{WorkspaceId: workspaceID, Commands: teamCommands(s.users)},
	)
	return err
}

// boardIDs returns count ids. They look like those that the server picks, and are the same in every run.
func boardIDs(count int) []string {
	boards := make([]string, count)
	for n := range boards {
		boards[n] = ids.Derived("board", fmt.Sprint(n))
	}
	return boards
}

// createBoards makes boards through the API.
func createBoards(ctx context.Context, on backend, boards []string, cards int) error {
	return inParallel(ctx, teamSize, len(boards), func(ctx context.Context, n int) error {
		commands := setupCommands()
		for card := firstCards; card < cards; card++ {
			commands = append(commands, createCard(card))
		}
		_, err := on.user(n).api.Board.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: boards[n], Commands: commands})
		return err
	})
}

// addBoards makes new boards through the API, and returns their ids once they are projected.
func (s *server) addBoards(ctx context.Context, count, cards int) ([]string, error) {
	boards := make([]string, count)
	for n := range boards {
		boards[n] = ids.New()
	}
	if err := createBoards(ctx, s, boards, cards); err != nil {
		return nil, err
	}
	return boards, s.settle(ctx)
}

// renameRequest returns the write that all benchmarks use: a request with a new id and one command, which
// produces one event.
func renameRequest(boardID string, card int) *boardlogv1.SubmitRequest {
	return &boardlogv1.SubmitRequest{BoardId: boardID, RequestId: ids.New(), Commands: []*boardlogv1.Command{renameCard(card)}}
}

func (u *user) rename(ctx context.Context, boardID string, card int) (*boardlogv1.Event, error) {
	return onlyEvent(u.api.Board.Submit(ctx, renameRequest(boardID, card)))
}

func onlyEvent(answer *boardlogv1.SubmitResponse, err error) (*boardlogv1.Event, error) {
	if err != nil {
		return nil, err
	}
	if events := answer.GetEvents(); len(events) != 1 {
		return nil, fmt.Errorf("a rename gave %d events", len(events))
	}
	return answer.GetEvents()[0], nil
}
