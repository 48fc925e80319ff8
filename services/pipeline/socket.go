package pipeline

import (
	"context"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/validate"
	"github.com/boardlog/boardlog/internal/formats/apijson"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/streams"
)

// SocketServer speaks the WebSocket protocol for requests that the pipeline has let in.
type SocketServer interface {
	// Serve upgrades a request whose header or cookie has authenticated it. It must Close conn.
	Serve(w http.ResponseWriter, r *http.Request, conn *Connection)
	// ServeGreeting upgrades a request with no credential. Its client must send a token in its first
	// message, the greeting, because a browser cannot set a header on a WebSocket.
	ServeGreeting(w http.ResponseWriter, r *http.Request, greeting Greeting)
}

// HandleSocket mounts a WebSocket route.
func (p *Pipeline) HandleSocket(pattern string, server SocketServer) {
	Mux{pipeline: p}.Handle(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := p.upgrade(w, r, server); err != nil && r.Context().Err() == nil {
			reply.Write(w, reply.Report(r.Context(), p.config.Logger, r.Pattern, err))
		}
	}))
}

func (p *Pipeline) upgrade(w http.ResponseWriter, r *http.Request, server SocketServer) error {
	if !p.origins.allow(r) {
		return refusal.New(refusal.Forbidden,
			"pages from %.100q may not open a socket; start the server with --allow-origin", r.Header.Get("Origin"))
	}
	presented, err := p.config.Authenticator.CredentialOf(r)
	var conn *Connection
	if err == nil {
		conn, err = p.connect(r.Context(), presented)
	}
	if err == nil {
		server.Serve(w, r, conn)
		return nil
	}
	// A cookie that is stale, or that came from another origin's page, is treated as no credential.
	if refusal.ReasonOf(err) != refusal.Unauthenticated || r.Header.Get("Authorization") != "" {
		return err
	}
	if !p.greetings.Take() {
		return refusal.New(refusal.Busy, "too many sockets are waiting to authenticate; try again shortly")
	}
	defer p.greetings.Free()
	server.ServeGreeting(w, r, Greeting{p})
	return nil
}

// SmallMessageBytes is the most that a greeting may have. Any message may take that much memory
// without being counted against the bytes in flight.
const SmallMessageBytes = anonymousBytes

// Message is a socket message that has begun to arrive.
type Message interface {
	// Read returns the whole message, or refuses one of more than maxBytes. Past SmallMessageBytes, it
	// calls take before it holds more memory, and stops if take refuses.
	Read(maxBytes int, take func(bytes int) error) ([]byte, error)
	IsBinary() bool
}

// Greeting admits a socket that authenticates in its first message.
type Greeting struct{ pipeline *Pipeline }

// Read reads and validates the first message. The user is not known yet, so no user's limits apply to it.
func (Greeting) Read(message Message) (*boardlogv1.SocketRequest, error) {
	return readRequest(message, SmallMessageBytes, func(int) error { return nil })
}

// Connect authenticates the token in that message.
func (g Greeting) Connect(ctx context.Context, token string) (*Connection, error) {
	presented, err := g.pipeline.config.Authenticator.CredentialOfToken(ctx, token)
	if err != nil {
		return nil, err
	}
	return g.pipeline.connect(ctx, presented)
}

// Connection is an authenticated socket. It outlives the HTTP request that opened it.
type Connection struct {
	pipeline *Pipeline
	ctx      context.Context
	stream   *streams.Stream
}

func (p *Pipeline) connect(ctx context.Context, presented auth.Credential) (*Connection, error) {
	lifetime, stream, err := p.authenticate(ctx, p.isolate(telemetry.Beyond(ctx)), presented, true)
	if err != nil {
		return nil, err
	}
	return &Connection{pipeline: p, ctx: lifetime, stream: stream}, nil
}

// Context returns a context that carries the caller. It is cancelled when the socket has to close, and
// context.Cause gives the reason.
func (c *Connection) Context() context.Context { return c.ctx }

// End ends the connection's context, unless it has ended for another cause.
func (c *Connection) End(cause error) { c.stream.End(cause) }

// Close says that the socket is gone. The server waits for that when it shuts down.
func (c *Connection) Close() {
	telemetry.TraceOf(c.ctx).End(c.ctx, "socket", "ok")
	c.stream.Close()
}

// Reauthenticate replaces the connection's credential with another token of the same user and scope.
func (c *Connection) Reauthenticate(token string) error {
	presented, err := c.pipeline.config.Authenticator.CredentialOfToken(c.ctx, token)
	if err != nil {
		return err
	}
	grant, err := c.pipeline.config.Authenticator.Verify(c.ctx, presented)
	if err != nil {
		return err
	}
	return c.stream.Swap(grant)
}

// Serve reads, admits, validates and handles one message, as one call by the connection's user.
// With an error it returns as much of the request as it decoded, so that the refusal can carry the
// request's id. If that is nil, the socket cannot go on.
func (c *Connection) Serve(
	message Message, handle func(context.Context, *boardlogv1.SocketRequest) error,
) (*boardlogv1.SocketRequest, error) {
	// Read a small message before applying the limit on calls in flight. If the call is then refused, the refusal
	// can include the request's id.
	var pass *admission.Pass
	defer func() {
		if pass != nil {
			pass.Leave()
		}
	}()
	take := func(bytes int) (err error) {
		if pass == nil {
			if pass, err = c.pipeline.enter(c.ctx); err != nil {
				return err
			}
		}
		return pass.Take(bytes)
	}
	request, invalid := readRequest(message, limits.RequestBytes.Max, take)
	if request == nil || c.ctx.Err() != nil {
		return nil, invalid
	}
	if err := c.pipeline.limitRate(c.ctx); err != nil {
		return request, err
	}
	if invalid != nil {
		return request, invalid
	}
	// A socket must be able to stay open, and to renew its token, while its workspace is over its rate.
	if request.GetPing() == nil && request.GetAuthenticate() == nil {
		if err := c.pipeline.limitWorkspace(c.ctx, boardOf(request), ""); err != nil {
			return request, err
		}
	}
	if err := take(0); err != nil {
		return request, err
	}
	return request, handle(c.ctx, request)
}

// readRequest returns a nil request if it refuses a message before decoding it.
func readRequest(message Message, maxBytes int, take func(bytes int) error) (*boardlogv1.SocketRequest, error) {
	encoded, err := message.Read(maxBytes, take)
	if err != nil {
		return nil, err
	}
	request := new(boardlogv1.SocketRequest)
	weight, err := validate.Weigh(encoded, message.IsBinary(), request.ProtoReflect().Descriptor())
	if err == nil && weight > SmallMessageBytes {
		err = take(weight - len(encoded))
	}
	if err != nil {
		return nil, err
	}
	if message.IsBinary() {
		err = proto.Unmarshal(encoded, request)
	} else if err = apijson.Unmarshal(encoded, request); err != nil {
		// A refusal needs the request's id, which may come after the field at fault.
		_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(encoded, request)
	}
	if err != nil {
		return request, refusal.New(refusal.Invalid, "the message cannot be read: %.300s", err.Error())
	}
	return request, validate.Request(request)
}
