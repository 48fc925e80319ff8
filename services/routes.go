package services

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectgzip"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect/v2"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/backup"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/importer"
	"github.com/boardlog/boardlog/services/replay"
)

// compressFrom is the size below which compressing an answer costs more than it saves.
const compressFrom = 8 << 10

// inflatedAtOnce leaves turns for other calls while imports inflate.
const inflatedAtOnce = 4

// anonymousBytes bounds a request that needs no token.
const anonymousBytes = 16 << 10

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	var names []string
	if s.config.Role != RoleProjector {
		names = s.mountAPI(mux)
		s.mountPage(mux)
	}
	s.mountHealth(mux, names)
	s.mountTelemetry(mux)
	return s.underBasePath(s.origins().withCORS(s.observe(mux)))
}

func (s *Server) origins() origins { return newOrigins(s.login.Site.Origin, s.config.AllowedOrigins) }

// mountAPI returns the names of the services that it mounts.
func (s *Server) mountAPI(mux *http.ServeMux) []string {
	api := connect.NewServer(s.refuse, s.authenticate, requireScope, s.shed, admitImports(), validateRequests, replay.KeepStream)
	commands := command.Service{Writer: s.writer, Users: s.users}
	boardlogv1connect.RegisterBoardServiceHandler(api, commands)
	boardlogv1connect.RegisterWorkspaceServiceHandler(api, commands)
	boardlogv1connect.RegisterReplayServiceHandler(api, s.replay)
	boardlogv1connect.RegisterPresenceServiceHandler(api, s.presence)
	boardlogv1connect.RegisterQueryServiceHandler(api, s.queryService())
	boardlogv1connect.RegisterUserServiceHandler(api, auth.Service{Users: s.users})
	boardlogv1connect.RegisterImportServiceHandler(api, &importer.Service{
		Log: s.log, Writer: s.writer, Boards: s.boards, Users: s.users,
		Progress: func(ctx context.Context, bytes int) { inboundOf(ctx).advance(bytes) },
	})
	boardlogv1connect.RegisterAdminServiceHandler(api, s.adminService())
	boardlogv1connect.RegisterBackupServiceHandler(api, backup.Service{Log: s.log, Users: s.accounts})

	connecthttp.Mount(mux, api, connecthttp.WithCodecs(codecs()...), connecthttp.WithCompressMinBytes(compressFrom),
		connecthttp.WithCompressors(fewAtOnce{connectgzip.New(), make(admission.Slots, inflatedAtOnce)}),
		connecthttp.WithConditionalOptions(optionsFor))

	s.login.Mount(mux)
	mux.HandleFunc("GET /v1/boards/{board}/events", s.replay.ServeEvents)
	mux.HandleFunc("GET /v1/cursors", s.replay.ServeCursors)
	mux.Handle("GET /v1/socket", &replay.Sockets{
		Replay: s.replay, Submit: commands.Submit, AllowsOrigin: s.origins().allow, SendTimeout: s.config.SendTimeout,
		ReceiveTimeout: s.config.ReceiveTimeout, Greetings: make(chan struct{}, s.config.AnonymousConnections),
	})

	// The schema is no secret, so it needs no token.
	names := serviceNames(api)
	reflection := connect.NewServer()
	grpcreflect.Register(reflection, grpcreflect.WithNamer(grpcreflect.NamerFunc(func() []string {
		return append(slices.Clone(names), grpchealth.HealthV1ServiceName)
	})))
	connecthttp.Mount(mux, reflection, connecthttp.WithReadMaxBytes(anonymousBytes))
	return names
}

func optionsFor(spec connect.Spec) []connecthttp.Option {
	options := []connecthttp.Option{connecthttp.WithReadMaxBytes(requestLimit(spec).Max)}
	if streamsAnswer(spec) {
		// Each subscriber's frames would be compressed anew, at many times the cost of sending them.
		options = append(options, connecthttp.WithCompressMinBytes(1<<30))
	}
	return options
}

func isImport(spec connect.Spec) bool {
	return strings.HasPrefix(spec.Procedure, "/"+boardlogv1connect.ImportServiceName+"/")
}

// streamsAnswer reports whether a call's answer is a stream, which may stay open for any time.
func streamsAnswer(spec connect.Spec) bool {
	return spec.StreamType == connect.StreamTypeServer || spec.StreamType == connect.StreamTypeBidi
}

// requestLimit bounds a message as it is read. An import in one message has room for its file in
// base64; the importer checks the file itself.
func requestLimit(spec connect.Spec) limits.Limit {
	limit := limits.RequestBytes
	if isImport(spec) && spec.StreamType == connect.StreamTypeUnary {
		limit.Max += limits.ImportBytes.Max / 3 * 4
	}
	return limit
}

func serviceNames(server *connect.Server) []string {
	var names []string
	for spec := range server.Specs() {
		name, _, _ := strings.Cut(spec.Procedure[1:], "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
