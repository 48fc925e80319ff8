package replay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// What a caller gets to say who they are.
	greetingTime  = 10 * time.Second
	greetingBytes = 16 << 10
	// closingTime is how long a socket that has to end may take to say why.
	closingTime = 2 * time.Second
)

// errHungUp means that the client has gone, so there is nobody to tell.
var errHungUp = errors.New("the client hung up")

// Sockets serves GET /v1/socket.
type Sockets struct {
	Replay *Service
	Submit func(context.Context, *boardlogv1.SubmitRequest) (*boardlogv1.SubmitResponse, error)
	// AllowsOrigin says whether a page may open a socket.
	AllowsOrigin func(r *http.Request) bool
	// SendTimeout is how long a client may take to accept each 64 KiB of a message.
	SendTimeout time.Duration
	// ReceiveTimeout is how long it may take to send each 64 KiB of one.
	ReceiveTimeout time.Duration
	// Greetings has room for the sockets that may wait to authenticate.
	Greetings chan struct{}
}

func (s *Sockets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.AllowsOrigin(r) {
		s.Replay.writeFailure(w, r, refusal.New(refusal.Forbidden,
			"pages from %.100q may not open a socket; start the server with --allow-origin", r.Header.Get("Origin")))
		return
	}
	presented, err := s.Replay.config.Users.CredentialOf(r)
	var open *socket
	if err == nil {
		open, err = s.admit(r, presented)
	}
	switch {
	case err == nil:
		if open.wire, err = s.accept(w, r); err != nil {
			open.release()
			return
		}
		open.start()
	case refusal.ReasonOf(err) == refusal.Unauthenticated && r.Header.Get("Authorization") == "":
		// A cookie that is stale, or that another origin's page brought along, counts for nothing.
		s.serveWithGreeting(w, r)
	default:
		s.Replay.writeFailure(w, r, err)
	}
}

// serveWithGreeting serves a client that cannot set a header, and sends its token first instead.
func (s *Sockets) serveWithGreeting(w http.ResponseWriter, r *http.Request) {
	waiting := admission.Slots(s.Greetings)
	if !waiting.Take() {
		s.Replay.writeFailure(w, r, refusal.New(refusal.Busy, "too many sockets are waiting to authenticate; try again shortly"))
		return
	}
	defer waiting.Free()
	wire, err := s.accept(w, r)
	if err != nil {
		return
	}
	noGreeting := refusal.New(refusal.Unauthenticated, "send authenticate first, within %v", greetingTime)
	late := time.AfterFunc(greetingTime, func() { wire.close(noGreeting) })
	var first *boardlogv1.SocketRequest
	message, err := wire.await()
	if err == nil {
		first, err = wire.read(message, greetingBytes, countless)
	}
	if !late.Stop() {
		return
	}
	var presented auth.Credential
	if err == nil && first.GetAuthenticate() == nil {
		err = noGreeting
	} else if err == nil {
		presented, err = auth.ParseToken(first.GetAuthenticate().GetToken())
	}
	var open *socket
	if err == nil {
		open, err = s.admit(r, presented)
	}
	if err != nil {
		s.close(r.Context(), wire, err)
		return
	}
	_ = wire.write(done(first)) // The socket's reader notices a client that has gone.
	open.wire = wire
	open.start()
}

func (s *Sockets) close(ctx context.Context, wire *socketWire, cause error) {
	if errors.Is(cause, errHungUp) || errors.Is(cause, context.Canceled) {
		_ = wire.conn.CloseNow()
		return
	}
	wire.close(s.Replay.report(ctx, "socket", cause))
}

// socket is one authenticated WebSocket. It outlives the HTTP request that opened it, so that an
// idle one costs only a goroutine with a small stack, which waits for its next request.
type socket struct {
	*Sockets
	// lifetime ends with the socket's reason to be open.
	lifetime context.Context
	wire     *socketWire
	held     *auth.Stream
	presence socketPresence
	sender   onDemand

	// turn is held from deciding on a message to having sent it, so that frames and the answers
	// to subscribe and unsubscribe arrive in the order in which they took effect.
	turn        sync.Mutex
	session     *session
	heartbeat   *time.Timer
	heartbeatAt time.Time
}

// admit returns a socket that lacks only its wire. Call its start or its release.
func (s *Sockets) admit(r *http.Request, presented auth.Credential) (*socket, error) {
	lifetime, held, err := s.Replay.config.Users.Open(r.Context(), telemetry.Beyond(r.Context()), presented)
	if err != nil {
		return nil, err
	}
	return &socket{Sockets: s, lifetime: lifetime, held: held}, nil
}

// release ends what admit began. The directory, which the server awaits, owns a socket until then.
func (s *socket) release() {
	telemetry.TraceOf(s.lifetime).End(s.lifetime, "socket", "ok")
	s.held.Close()
}

func (s *socket) start() {
	ctx := s.lifetime
	disconnected := s.Replay.metrics.connected(overWebSocket)
	s.session = s.Replay.newSession(ctx)
	s.session.mayBeEmpty = true
	s.presence = socketPresence{service: s.Replay.config.Presence, conn: s.wire.conn, logger: s.Replay.config.Logger}
	s.startSending(ctx, s.held.End)
	var reader sync.WaitGroup
	reader.Go(func() { s.held.End(s.handleRequests(ctx)) })
	context.AfterFunc(ctx, func() {
		defer s.release()
		defer disconnected()
		fault.Contain(ctx, s.Replay.config.Logger, "socket", func() {
			// A send that is stuck must not outlast the socket's reason to be open.
			defer time.AfterFunc(closingTime, func() { _ = s.wire.conn.CloseNow() }).Stop()
			s.sender.stop()
			s.heartbeat.Stop()
			s.close(ctx, s.wire, context.Cause(ctx))
			reader.Wait()
			s.session.close()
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
		if serving.Wait(); err != nil {
			return err
		}
	}
}

// answer returns an error only if the socket cannot go on.
func (s *socket) answer(ctx context.Context, message io.Reader) error {
	request, err := s.serve(ctx, message)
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
		s.turn.Lock()
		defer s.turn.Unlock()
		err = s.session.subscribe(kind.Subscribe)
	case *boardlogv1.SocketRequest_Unsubscribe:
		s.turn.Lock()
		defer s.turn.Unlock()
		for _, boardID := range kind.Unsubscribe.GetBoardIds() {
			s.session.unsubscribe(eventlog.Board(boardID))
		}
		if kind.Unsubscribe.GetHome() {
			s.session.leaveHome()
		}
	case *boardlogv1.SocketRequest_SetPresence:
		err = s.presence.set(ctx, kind.SetPresence)
	case *boardlogv1.SocketRequest_Authenticate:
		var presented auth.Credential
		if presented, err = auth.ParseToken(kind.Authenticate.GetToken()); err == nil {
			err = s.held.Swap(ctx, presented)
		}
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
		submitted, err = s.Submit(ctx, request.GetSubmit())
		return err
	})
	switch {
	case ctx.Err() != nil && err != nil:
		return err
	case err != nil:
		return s.refuse(ctx, request, err)
	}
	return s.wire.write(&boardlogv1.SocketResponse{Id: request.GetId(), Kind: &boardlogv1.SocketResponse_Submitted{Submitted: submitted}})
}

func (s *socket) refuse(ctx context.Context, request *boardlogv1.SocketRequest, err error) error {
	refused := s.Replay.report(ctx, "socket", err).ToFailure()
	return s.wire.write(&boardlogv1.SocketResponse{Id: request.GetId(), Kind: &boardlogv1.SocketResponse_Refused{Refused: refused}})
}

func done(request *boardlogv1.SocketRequest) *boardlogv1.SocketResponse {
	return &boardlogv1.SocketResponse{Id: request.GetId(), Kind: &boardlogv1.SocketResponse_Done{Done: &boardlogv1.SocketDone{}}}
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
