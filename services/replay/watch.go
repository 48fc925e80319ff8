package replay

import (
	"context"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/limits"
	"github.com/boardlog/boardlog/services/auth"
)

type streamKey struct{}

// KeepStream is an interceptor that lets Watch send a *Frame, for which the generated stream
// type has no method. It must be the innermost, and the codecs must know Frame.
func KeepStream(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		if spec.Procedure == boardlogv1connect.ReplayServiceWatchProcedure {
			ctx = context.WithValue(ctx, streamKey{}, stream)
		}
		return next(ctx, spec, stream)
	}
}

// Watch implements ReplayService.
func (s *Service) Watch(ctx context.Context, request *boardlogv1.WatchRequest, _ boardlogv1connect.ReplayServiceWatchServerStream) error {
	stream, _ := ctx.Value(streamKey{}).(connect.ServerStream)
	if err := limits.WatchBoards.Check(len(request.GetBoards())); err != nil {
		return err
	}
	session := s.newSession(auth.UserOf(ctx), request.GetFilter())
	defer session.close()
	for _, watched := range request.GetBoards() {
		var after *api.Cursor
		if watched.GetAfter() != "" {
			cursor, err := parseCursor("after", watched.GetAfter())
			if err != nil {
				return err
			}
			after = &cursor
		}
		if err := session.subscribe(watched.GetBoardId(), after); err != nil {
			return err
		}
	}
	for {
		frame, err := session.next(ctx, s.Heartbeat)
		if err != nil {
			return err
		}
		if err := stream.Send(frame); err != nil {
			return err
		}
	}
}
