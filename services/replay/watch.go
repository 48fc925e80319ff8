package replay

import (
	"context"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/telemetry"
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
func (s *Service) Watch(
	ctx context.Context, request *boardlogv1.WatchRequest, _ boardlogv1connect.ReplayServiceWatchServerStream,
) error {
	stream, _ := ctx.Value(streamKey{}).(connect.ServerStream)
	defer s.metrics.connected(overConnect)()
	return s.stream(ctx, request, func(frame *Frame) error { return stream.Send(frame) })
}

// stream sends the frames of a watch until the session or send returns an error.
func (s *Service) stream(ctx context.Context, request *boardlogv1.WatchRequest, send func(*Frame) error) error {
	session := s.newSession(ctx)
	defer session.Close()
	if err := session.Subscribe(request); err != nil {
		return err
	}
	if boards := request.GetBoards(); len(boards) == 1 {
		telemetry.TraceOf(ctx).SetBoard(boards[0].GetBoardId())
	}
	for {
		frame, err := session.next(ctx, s.NextHeartbeat())
		if err != nil {
			return err
		}
		if err := send(frame); err != nil {
			return err
		}
	}
}
