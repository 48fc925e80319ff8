package pipeline

import (
	"context"
	"net/http"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/validate"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
)

// Kind says how a plain HTTP request is authenticated and admitted.
type Kind int

const (
	// Call needs a user, and counts as in flight until it is answered.
	Call Kind = iota
	// Stream needs a user, counts among their open streams, and ends when their credential does.
	Stream
	// Control needs a user, but is served even while the node sheds calls.
	Control
	// SignIn needs no user. It counts among the credentials that are being looked up.
	SignIn
)

// Handler serves an admitted request. ctx carries the caller, unless the kind is SignIn.
type Handler func(ctx context.Context, w http.ResponseWriter, r *http.Request) error

// Endpoint says how to serve one plain HTTP request.
type Endpoint struct {
	Kind  Kind
	Serve Handler
	// Refuse answers with an error from the route, the pipeline or Serve. By default it writes JSON.
	Refuse func(w http.ResponseWriter, r *http.Request, err error)
	// BoardID is the board in the path, if there is one. The pipeline validates it.
	BoardID string
	// Ticket, unless it is nil, is a ticket for that board, and replaces the request's own credential.
	Ticket *string
}

// Route picks the Endpoint for a request. It runs before authentication, so it must not touch any
// store. If it returns an error, only the Endpoint's Refuse is used.
type Route func(w http.ResponseWriter, r *http.Request) (Endpoint, error)

// Always returns a Route that serves every request in the same way.
func Always(endpoint Endpoint) Route {
	return func(http.ResponseWriter, *http.Request) (Endpoint, error) { return endpoint, nil }
}

// Validated returns a Handler that builds an API message from a request, and validates it before serve.
func Validated[M proto.Message](
	parse func(*http.Request) (M, error), serve func(context.Context, http.ResponseWriter, *http.Request, M) error,
) Handler {
	return func(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
		message, err := parse(r)
		if err != nil {
			return err
		}
		if err := validate.Request(message); err != nil {
			return err
		}
		return serve(ctx, w, r, message)
	}
}

// Handle mounts a plain HTTP route.
func (p *Pipeline) Handle(pattern string, route Route) {
	Mux{pipeline: p}.Handle(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		endpoint, err := route(w, r)
		if err == nil {
			err = p.serve(w, r, endpoint)
		}
		switch {
		case err == nil:
		case endpoint.Refuse != nil:
			endpoint.Refuse(w, r, err)
		default:
			reply.Write(w, reply.Report(r.Context(), p.config.Logger, r.Pattern, err))
		}
	}))
}

func (p *Pipeline) serve(w http.ResponseWriter, r *http.Request, endpoint Endpoint) error {
	if endpoint.Kind == SignIn {
		done, err := p.config.Authenticator.BeginLookup()
		if err != nil {
			return err
		}
		defer done()
		return endpoint.Serve(r.Context(), w, r)
	}
	validBoard := api.ValidID(endpoint.BoardID)
	presented, err := p.credentialOf(r, endpoint)
	if validBoard {
		telemetry.TraceOf(r.Context()).SetBoard(endpoint.BoardID)
	}
	if err != nil {
		return err
	}
	if endpoint.BoardID != "" && !validBoard {
		return refusal.New(refusal.Invalid,
			"%.80q is not a board id: ids have 1 to 64 letters, digits, _ and -", endpoint.BoardID)
	}
	applied := terms{stream: endpoint.Kind == Stream, inFlight: endpoint.Kind == Call}
	return p.run(r.Context(), presented, applied, func(ctx context.Context, _ *admission.Pass) error {
		if err := p.limitWorkspace(ctx, endpoint.BoardID, ""); err != nil && endpoint.Kind != Control {
			return err
		}
		return endpoint.Serve(ctx, w, r)
	})
}

func (p *Pipeline) credentialOf(r *http.Request, endpoint Endpoint) (auth.Credential, error) {
	if endpoint.Ticket != nil {
		return p.config.Authenticator.ParseTicket(r.Context(), *endpoint.Ticket, endpoint.BoardID)
	}
	return p.config.Authenticator.CredentialOf(r)
}

// Mux mounts handlers as they are.
type Mux struct {
	pipeline *Pipeline
	public   bool
}

// Public returns a Mux for routes that anyone may use without limit, such as health checks and the
// page. They must reveal nothing about users or boards.
func (p *Pipeline) Public() Mux { return Mux{pipeline: p, public: true} }

// Handle mounts a handler.
func (m Mux) Handle(pattern string, handler http.Handler) {
	m.pipeline.mux.Handle(pattern, handler)
	m.pipeline.routes = append(m.pipeline.routes, Mounted{Pattern: pattern, Public: m.public})
}

// Mounted describes a route.
type Mounted struct {
	Pattern string
	Public  bool
}

// Routes lists every route that is mounted.
func (p *Pipeline) Routes() []Mounted { return slices.Clone(p.routes) }
