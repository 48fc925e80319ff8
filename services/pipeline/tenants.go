package pipeline

import (
	"context"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/services/auth"
)

// isolate marks the context of a request or a socket, if workspaces are isolated.
func (p *Pipeline) isolate(ctx context.Context) context.Context {
	if p.config.WorkspaceRates == nil {
		return ctx
	}
	return access.WithIsolation(ctx)
}

// limitWorkspace counts one request against the rate of the caller's workspace, or refuses it.
func (p *Pipeline) limitWorkspace(ctx context.Context, boardID, workspaceID string) error {
	if p.config.WorkspaceRates == nil {
		return nil
	}
	return p.config.WorkspaceRates.Allow(auth.UserOf(ctx), boardID, workspaceID)
}

// limitWorkspaces applies limitWorkspace to the first message of each call.
func (p *Pipeline) limitWorkspaces(next connect.ServerFunc) connect.ServerFunc {
	if p.config.WorkspaceRates == nil {
		return next
	}
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		admit := func(request any) error { return p.limitWorkspace(ctx, boardOf(request), workspaceOf(request)) }
		return next(ctx, spec, &admittingStream{ServerStream: stream, admit: admit})
	}
}

type admittingStream struct {
	connect.ServerStream
	// admit is nil after the first message.
	admit func(request any) error
}

func (s *admittingStream) Receive(request any) error {
	if err := s.ServerStream.Receive(request); err != nil || s.admit == nil {
		return err
	}
	admit := s.admit
	s.admit = nil
	return admit(request)
}

// boardOf returns the board that a request is about, or "".
func boardOf(request any) string {
	switch request := request.(type) {
	case interface{ GetBoardId() string }:
		return request.GetBoardId()
	case *boardlogv1.SocketRequest:
		return request.GetSubmit().GetBoardId() + request.GetSetPresence().GetBoardId() + boardOf(request.GetSubscribe())
	case *boardlogv1.WatchRequest:
		if boards := request.GetBoards(); len(boards) > 0 {
			return boards[0].GetBoardId()
		}
	}
	return ""
}

func workspaceOf(request any) string {
	if about, ok := request.(interface{ GetWorkspaceId() string }); ok {
		return about.GetWorkspaceId()
	}
	return ""
}
