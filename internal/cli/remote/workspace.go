package remote

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// busyAttempts bounds how often one call of a long job waits for a rate limit.
const busyAttempts = 60

// WhenAdmitted calls call again while the server answers that it is busy. It is for the jobs that make many calls
// in a row, and so can reach a workspace's rate limit.
func WhenAdmitted[Answer any](ctx context.Context, call func() (Answer, error)) (Answer, error) {
	for attempt := 1; ; attempt++ {
		answer, err := call()
		refused := api.RefusalOf(err)
		if refused.GetReason() != refusal.Busy || attempt == busyAttempts {
			return answer, err
		}
		select {
		case <-time.After(refused.GetRetryAfter().AsDuration()):
		case <-ctx.Done():
			return answer, ctx.Err()
		}
	}
}

// WorkspaceContents calls ExportWorkspace, and merges all messages into one.
func (c *Client) WorkspaceContents(ctx context.Context, workspaceID string) (*boardlogv1.ExportWorkspaceResponse, error) {
	stream, err := c.Tenant.ExportWorkspace(ctx, &boardlogv1.ExportWorkspaceRequest{WorkspaceId: workspaceID})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	whole := new(boardlogv1.ExportWorkspaceResponse)
	for {
		part, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return whole, nil
		}
		if err != nil {
			return nil, err
		}
		whole.Events, whole.BoardIds = append(whole.Events, part.GetEvents()...), append(whole.BoardIds, part.GetBoardIds()...)
	}
}

// UsersOf returns the members and managed users of a workspace, or all the users that the caller may list if
// workspaceID is empty.
func (c *Client) UsersOf(ctx context.Context, workspaceID string) ([]*boardlogv1.User, error) {
	request := &boardlogv1.ListUsersRequest{WorkspaceId: workspaceID}
	list := func(ctx context.Context, request *boardlogv1.ListUsersRequest) (*boardlogv1.ListUsersResponse, error) {
		return WhenAdmitted(ctx, func() (*boardlogv1.ListUsersResponse, error) { return c.User.ListUsers(ctx, request) })
	}
	return All(ctx, list, request, &request.PageToken, (*boardlogv1.ListUsersResponse).GetUsers)
}
