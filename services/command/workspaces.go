package command

import (
	"cmp"
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// SubmitWorkspace implements WorkspaceService.
func (s Service) SubmitWorkspace(
	ctx context.Context,
	request *boardlogv1.SubmitWorkspaceRequest,
) (*boardlogv1.SubmitWorkspaceResponse, error) {
	commands := request.GetCommands()
	if err := limits.RequestCommands.Check(len(commands)); err != nil {
		return nil, err
	}
	write, err := newWrite(ctx, request.GetRequestId(), &boardlogv1.SubmitWorkspaceRequest{Commands: commands})
	if err != nil {
		return nil, err
	}
	workspaceID := request.GetWorkspaceId()
	if workspaceID == "" {
		if commands[0].GetCreateWorkspace() == nil {
			return nil, refusal.New(refusal.Invalid, "workspaceId is missing; it may be left out only with createWorkspace")
		}
		workspaceID = ids.Derived(write.user.GetId(), write.requestID)
	}
	userErr := s.checkUsers(ctx, len(commands), func(i int) *boardlogv1.SetMember { return commands[i].GetSetMember() })
	if access.Isolated(ctx) {
		userErr = s.checkJoiners(ctx, workspaceID, commands)
	}
	if err := transientOnly(userErr); err != nil {
		return nil, err
	}
	write.key, write.confirm = eventlog.Workspace(workspaceID), s.keepAnAdmin
	write.decide = func(state *board.State, request board.Request) (board.Decision, error) {
		outcome, err := board.DecideWorkspace(state, request, commands)
		return board.Decision{Outcome: outcome}, cmp.Or(err, userErr)
	}
	var joiners []string
	for _, command := range commands {
		if member := command.GetSetMember(); member != nil && userErr == nil {
			joiners = append(joiners, member.GetUserId())
		}
	}
	result, err := s.submitToWorkspace(ctx, write, joiners)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.SubmitWorkspaceResponse{
		Events: result.events, Position: result.position.String(), WorkspaceId: workspaceID, RequestId: write.requestID,
	}, nil
}

// GetWorkspace implements WorkspaceService.
func (s Service) GetWorkspace(ctx context.Context, request *boardlogv1.GetWorkspaceRequest) (*boardlogv1.GetWorkspaceResponse, error) {
	id := request.GetWorkspaceId()
	caller, err := access.Caller(ctx, s.Writer.boards.Current, auth.UserOf(ctx), id)
	if err == nil {
		err = caller.RequireInWorkspace(id, boardlogv1.Role_ROLE_VIEWER)
	}
	if err != nil {
		return nil, err
	}
	if board.IsPersonalWorkspace(id) {
		return s.personalWorkspace(ctx, id)
	}
	response := new(boardlogv1.GetWorkspaceResponse)
	for entry := range caller.Workspaces[id].From("") {
		response.Records = append(response.Records, entry.Record)
	}
	return response, nil
}

// personalWorkspace builds the records of a personal workspace, which has no stored events.
func (s Service) personalWorkspace(ctx context.Context, userID string) (*boardlogv1.GetWorkspaceResponse, error) {
	if exists, err := s.Users.Exists(ctx, userID); err != nil {
		return nil, err
	} else if !exists {
		return nil, auth.NoUser(userID)
	}
	return &boardlogv1.GetWorkspaceResponse{Records: []*boardlogv1.Record{
		{Key: api.MemberKey(userID), Value: &boardlogv1.Record_Member{Member: &boardlogv1.Member{Role: boardlogv1.Role_ROLE_ADMIN}}},
		{Key: api.WorkspaceKey, Value: &boardlogv1.Record_Workspace{Workspace: &boardlogv1.Workspace{Name: "Personal"}}},
	}}, nil
}
