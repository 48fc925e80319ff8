// Package pipeline is the one way into the server. Every RPC, HTTP route and socket message passes
// through its steps, in this order:
//
//  1. Authenticate: verify the credential and, for an RPC, check that its scope allows the call.
//     A plain route that changes a board must call auth.RequireWritable itself.
//  2. Admit: apply the user's rate limit, and the limits on open streams and on calls in flight.
//  3. Validate: bound the request's size and pace, and check it against the API's schema. If workspaces
//     are isolated, then apply the rate limit of the workspace that the request is about.
//
// Handlers then only authorize and do the work. A Pipeline owns the server's only mux, so a route
// skips these steps only if it is mounted through Public.
package pipeline

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/server/tenancy"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/streams"
)

// Config is what a Pipeline needs. Zero limits mean the defaults; services.Config describes them.
type Config struct {
	Authenticator *auth.Authenticator
	Streams       *streams.Registry
	Monitor       *telemetry.Monitor
	Logger        *slog.Logger

	// BasePath comes before every route. Site is where browsers find it, which a proxy may change.
	BasePath       string
	Site           auth.Site
	AllowedOrigins []string

	// WorkspaceRates is nil unless workspaces are isolated. With it, every request's context says that they are.
	WorkspaceRates *tenancy.Rates

	RequestsPerSecond, RequestBurst int
	CallsInFlight, BytesInFlight    int
	AnonymousConnections            int
	ReceiveTimeout, SendTimeout     time.Duration
}

// Pipeline is an http.Handler. Mount every route before it serves.
type Pipeline struct {
	config  Config
	mux     *http.ServeMux
	handler http.Handler
	routes  []Mounted
	origins origins

	rates *admission.Rates
	gate  *admission.Gate
	// greetings bounds the sockets that have not yet authenticated.
	greetings admission.Slots
}

// New returns a Pipeline with no routes.
func New(config Config) *Pipeline {
	config.ReceiveTimeout = cmp.Or(config.ReceiveTimeout, defaults.ReceiveTimeout)
	config.SendTimeout = cmp.Or(config.SendTimeout, defaults.SendTimeout)
	p := &Pipeline{
		config: config, mux: http.NewServeMux(), origins: newOrigins(config.Site.Origin, config.AllowedOrigins),
		rates: admission.NewRates(
			cmp.Or(config.RequestsPerSecond, defaults.RequestsPerSecond), cmp.Or(config.RequestBurst, defaults.RequestBurst)),
		gate: admission.NewGate(
			cmp.Or(config.CallsInFlight, defaults.CallsInFlight), cmp.Or(config.BytesInFlight, defaults.BytesInFlight)),
		greetings: make(admission.Slots, cmp.Or(config.AnonymousConnections, defaults.AnonymousConnections)),
	}
	p.handler = p.underBasePath(p.origins.withCORS(http.HandlerFunc(p.observe)))
	return p
}

// terms say which steps apply to a request.
type terms struct {
	// call is the RPC that the token's scope must allow. It is nil for other routes, which only read.
	call *connect.Spec
	// stream counts the request among its user's open streams, and ends it when its credential ends.
	stream bool
	// inFlight counts the request among the calls in flight, and refuses it if there are too many.
	inFlight bool
}

// handler runs once a request is admitted. pass is nil unless the request counts as in flight.
type handler func(ctx context.Context, pass *admission.Pass) error

// run authenticates and admits a request, and then handles it.
func (p *Pipeline) run(ctx context.Context, presented auth.Credential, terms terms, handle handler) error {
	ctx, stream, err := p.authenticate(ctx, ctx, presented, terms.stream)
	if err != nil {
		return err
	}
	if stream != nil {
		defer stream.Close()
		defer p.config.Authenticator.KeepTicket(ctx, presented)()
	}
	err = p.admit(ctx, terms, handle)
	if err != nil && stream != nil && ctx.Err() != nil {
		return context.Cause(ctx) // Say why the stream was ended, and not just that it was.
	}
	return err
}

// authenticate verifies a credential, counts one request against its user's rate, and registers a
// stream if asked to. The caller's context derives from base, which for a socket outlives ctx.
func (p *Pipeline) authenticate(
	ctx, base context.Context, presented auth.Credential, stream bool,
) (context.Context, *streams.Stream, error) {
	grant, err := p.config.Authenticator.Verify(ctx, presented)
	if err != nil {
		return nil, nil, err
	}
	if stream {
		telemetry.TraceOf(base).SetStream()
	}
	caller := auth.WithGrant(base, grant)
	if err := p.limitRate(caller); err != nil {
		return nil, nil, err
	}
	if !stream {
		return caller, nil, nil
	}
	return p.config.Streams.Open(caller, grant)
}

func (p *Pipeline) admit(ctx context.Context, terms terms, handle handler) error {
	if terms.call != nil {
		if err := auth.RequireScope(ctx, *terms.call); err != nil {
			return err
		}
	}
	if !terms.inFlight {
		return handle(ctx, nil)
	}
	pass, err := p.enter(ctx)
	if err != nil {
		return err
	}
	defer pass.Leave()
	return handle(ctx, pass)
}

// limitRate counts one request against the caller's rate, or refuses it. Operators are exempt.
func (p *Pipeline) limitRate(ctx context.Context) error {
	if user := auth.UserOf(ctx); !auth.IsOperator(user) {
		return p.rates.Allow(user.GetId())
	}
	return nil
}

// enter counts one of the caller's calls as in flight, or refuses it. The call counts until Leave is called on the
// returned pass.
func (p *Pipeline) enter(ctx context.Context) (*admission.Pass, error) {
	user := auth.UserOf(ctx)
	return p.gate.Enter(user.GetId(), auth.IsOperator(user))
}
