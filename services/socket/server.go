// Package socket serves the WebSocket transport: subscriptions, writes and presence on one connection.
// An idle socket costs one goroutine with a small stack, and no write buffer.
package socket

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/services/pipeline"
	"github.com/boardlog/boardlog/services/presence"
	"github.com/boardlog/boardlog/services/replay"
)

const (
	// greetingTime is how long a client may take to send its token.
	greetingTime = 10 * time.Second
	// closingTime is how long the server tries to tell a client why its socket is closing.
	closingTime = 2 * time.Second
)

// errHungUp means that the client has gone, so there is nobody to tell.
var errHungUp = errors.New("the client hung up")

// Server implements pipeline.SocketServer.
type Server struct {
	Replay   *replay.Service
	Presence *presence.Service
	Submit   func(context.Context, *boardlogv1.SubmitRequest) (*boardlogv1.SubmitResponse, error)
	Logger   *slog.Logger
	// SendTimeout is how long a client may take to accept each 64 KiB of a message.
	SendTimeout time.Duration
	// ReceiveTimeout is how long it may take to send each 64 KiB of one.
	ReceiveTimeout time.Duration

	senders starter
}

// Serve implements pipeline.SocketServer.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, conn *pipeline.Connection) {
	wire, err := s.accept(w, r)
	if err != nil {
		conn.Close()
		return
	}
	(&socket{server: s, wire: wire, conn: conn}).start()
}

// ServeGreeting implements pipeline.SocketServer.
func (s *Server) ServeGreeting(w http.ResponseWriter, r *http.Request, greeting pipeline.Greeting) {
	wire, err := s.accept(w, r)
	if err != nil {
		return
	}
	noGreeting := refusal.New(refusal.Unauthenticated, "send authenticate first, within %v", greetingTime)
	late := time.AfterFunc(greetingTime, func() { wire.close(noGreeting) })
	var first *boardlogv1.SocketRequest
	message, err := wire.await()
	if err == nil {
		first, err = greeting.Read(message)
	}
	if !late.Stop() {
		return
	}
	if err == nil && first.GetAuthenticate() == nil {
		err = noGreeting
	}
	var conn *pipeline.Connection
	if err == nil {
		conn, err = greeting.Connect(r.Context(), first.GetAuthenticate().GetToken())
	}
	if err != nil {
		s.close(r.Context(), wire, err)
		return
	}
	_ = wire.write(done(first)) // The socket's reader notices a client that has gone.
	(&socket{server: s, wire: wire, conn: conn}).start()
}

func (s *Server) close(ctx context.Context, wire *wire, cause error) {
	if errors.Is(cause, errHungUp) || errors.Is(cause, context.Canceled) {
		_ = wire.conn.CloseNow()
		return
	}
	wire.close(reply.Report(ctx, s.Logger, "socket", cause))
}
