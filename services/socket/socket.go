package socket

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/coder/websocket"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/pipeline"
	"github.com/boardlog/boardlog/services/replay"
)

// socket is one authenticated WebSocket. It outlives the HTTP request that opened it, so that an
// idle one costs only a goroutine with a small stack, which waits for its next request.
type socket struct {
	server   *Server
	wire     *wire
	conn     *pipeline.Connection
	presence presences
	sender   onDemand

	// order is held from deciding on a message to having sent it, so that frames and the answers
	// to subscribe and unsubscribe arrive in the order in which they took effect.
	order       sync.Mutex
	session     *replay.Session
	heartbeat   *time.Timer
	heartbeatAt time.Time
}

func (s *socket) start() {
	ctx := s.conn.Context()
	var disconnected func()
	s.session, disconnected = s.server.Replay.OpenSocketSession(ctx, s.sender.wake)
	s.presence = presences{service: s.server.Presence, conn: s.wire.conn, logger: s.server.Logger}
	s.startSending(ctx, s.conn.End)
	var reader sync.WaitGroup
	reader.Go(func() { s.conn.End(s.handleRequests(ctx)) })
	context.AfterFunc(ctx, func() {
		defer s.conn.Close()
		defer disconnected()
		fault.Contain(ctx, s.server.Logger, "socket", func() {
			// A send may be stuck on a client that has stopped reading.
			defer time.AfterFunc(closingTime, func() { _ = s.wire.conn.CloseNow() }).Stop()
			s.sender.stop()
			s.heartbeat.Stop()
			s.server.close(ctx, s.wire, context.Cause(ctx))
			reader.Wait()
			s.session.Close()
			s.presence.leaveAll(context.WithoutCancel(ctx))
		})
	})
}

// handleRequests gives each request a goroutine, so that the stack of this one never grows.
func (s *socket) handleRequests(ctx context.Context) error {
	for {
		message, err := s.wire.await()
		if err != nil {
			return err
		}
		var serving sync.WaitGroup
		serving.Go(func() { err = fault.Catch(func() error { return s.answer(ctx, message) }) })
		serving.Wait()
		if err != nil {
			return err
		}
	}
}

// answer returns an error only if the socket cannot go on.
func (s *socket) answer(ctx context.Context, message pipeline.Message) error {
	request, err := s.conn.Serve(message, s.handle)
	if request == nil {
		return cmp.Or(ctx.Err(), err)
	}
	if err != nil && !errors.Is(err, errHungUp) && ctx.Err() == nil {
		return s.refuse(ctx, request, err)
	}
	return err
}

// handle carries out a request and answers it, or returns its refusal.
func (s *socket) handle(ctx context.Context, request *boardlogv1.SocketRequest) (err error) {
	switch kind := request.GetKind().(type) {
	case *boardlogv1.SocketRequest_Submit:
		return s.submit(ctx, request)
	case *boardlogv1.SocketRequest_Subscribe:
		s.order.Lock()
		defer s.order.Unlock()
		err = s.session.Subscribe(kind.Subscribe)
	case *boardlogv1.SocketRequest_Unsubscribe:
		s.order.Lock()
		defer s.order.Unlock()
		s.session.Unsubscribe(kind.Unsubscribe.GetBoardIds(), kind.Unsubscribe.GetHome())
	case *boardlogv1.SocketRequest_SetPresence:
		err = s.presence.set(ctx, kind.SetPresence)
	case *boardlogv1.SocketRequest_Authenticate:
		err = s.conn.Reauthenticate(kind.Authenticate.GetToken())
	}
	if err != nil {
		return err
	}
	return s.wire.write(done(request))
}

// submit answers a write, which has a trace of its own.
func (s *socket) submit(ctx context.Context, request *boardlogv1.SocketRequest) error {
	ctx, trace := telemetry.Within(ctx)
	defer trace.End(ctx, "socket/Submit", "ok")
	var submitted *boardlogv1.SubmitResponse
	err := fault.Catch(func() (err error) {
		submitted, err = s.server.Submit(ctx, request.GetSubmit())
		return err
	})
	switch {
	case ctx.Err() != nil && err != nil:
		return err
	case err != nil:
		return s.refuse(ctx, request, err)
	}
	return s.wire.write(&boardlogv1.SocketResponse{
		Id: request.GetId(), Kind: &boardlogv1.SocketResponse_Submitted{Submitted: submitted},
	})
}

func (s *socket) refuse(ctx context.Context, request *boardlogv1.SocketRequest, err error) error {
	refused := reply.Report(ctx, s.server.Logger, "socket", err).ToFailure()
	return s.wire.write(&boardlogv1.SocketResponse{
		Id: request.GetId(), Kind: &boardlogv1.SocketResponse_Refused{Refused: refused},
	})
}

func done(request *boardlogv1.SocketRequest) *boardlogv1.SocketResponse {
	return &boardlogv1.SocketResponse{
		Id: request.GetId(), Kind: &boardlogv1.SocketResponse_Done{Done: &boardlogv1.SocketDone{}},
	}
}

// closeStatus tells a client that reads only the close frame whether to connect again.
func closeStatus(refused *refusal.Error) websocket.StatusCode {
	switch reason := refused.Detail.GetReason(); {
	case refused.Passes():
		return websocket.StatusTryAgainLater
	case reason == refusal.TooLarge:
		return websocket.StatusMessageTooBig
	case reason == refusal.Internal:
		return websocket.StatusInternalError
	default:
		return websocket.StatusPolicyViolation
	}
}
