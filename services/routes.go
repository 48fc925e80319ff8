package services

import (
	"net/http"
	"slices"

	"connectrpc.com/connect/v2"
	"connectrpc.com/grpcreflect/v2"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/server/health"
	"github.com/boardlog/boardlog/internal/server/page"
	"github.com/boardlog/boardlog/internal/server/tenancy"
	"github.com/boardlog/boardlog/services/audit"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/backup"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/files"
	"github.com/boardlog/boardlog/services/history"
	"github.com/boardlog/boardlog/services/importer"
	"github.com/boardlog/boardlog/services/pipeline"
	"github.com/boardlog/boardlog/services/recovery"
	"github.com/boardlog/boardlog/services/replay"
	"github.com/boardlog/boardlog/services/rules"
	"github.com/boardlog/boardlog/services/socket"
	"github.com/boardlog/boardlog/services/tenants"
)

// newPipeline mounts every route of the node.
func (s *Server) newPipeline() *pipeline.Pipeline {
	c := s.config
	var workspaceRates *tenancy.Rates
	if c.IsolateWorkspaces {
		workspaceRates = tenancy.NewRates(s.walls.Catalog)
	}
	p := pipeline.New(pipeline.Config{
		Authenticator: s.authenticator, Streams: s.streams, Monitor: s.monitor, Logger: c.Logger,
		BasePath: c.BasePath, Site: s.login.Site, AllowedOrigins: c.AllowedOrigins, WorkspaceRates: workspaceRates,
		RequestsPerSecond: c.RequestsPerSecond, RequestBurst: c.RequestBurst,
		CallsInFlight: c.CallsInFlight, BytesInFlight: c.BytesInFlight, AnonymousConnections: c.AnonymousConnections,
		ReceiveTimeout: c.ReceiveTimeout, SendTimeout: c.SendTimeout,
	})
	var names []string
	if c.Role != RoleProjector {
		names = s.mountAPI(p)
		page.Mount(p.Public(), s.login.Site.BasePath)
		p.Public().Handle("/", http.NotFoundHandler())
	}
	s.mountHealth(p, names)
	s.mountTelemetry(p)
	return p
}

// replayService joins the two halves of ReplayService: events, and states.
type replayService struct {
	*replay.Service
	history.Reader
}

// mountAPI returns the names of the services that it mounts.
func (s *Server) mountAPI(p *pipeline.Pipeline) []string {
	commands := command.Service{Writer: s.writer, Users: s.users, Walls: s.walls, Audit: s.audit}
	accounts := auth.Service{Users: s.users, Authenticator: s.authenticator, Walls: s.walls, Audit: s.audit, Issuer: s.config.OIDC.Issuer}
	names := p.HandleRPCs(func(server *connect.Server) {
		boardlogv1connect.RegisterBoardServiceHandler(server, commands)
		boardlogv1connect.RegisterWorkspaceServiceHandler(server, commands)
		boardlogv1connect.RegisterReplayServiceHandler(server, replayService{
			s.replay, history.Reader{Boards: s.boards, PageBytes: s.config.FrameBytes},
		})
		boardlogv1connect.RegisterSubscriptionServiceHandler(server, s.subscriptions)
		boardlogv1connect.RegisterPresenceServiceHandler(server, s.presence)
		boardlogv1connect.RegisterQueryServiceHandler(server, s.queryService())
		boardlogv1connect.RegisterUserServiceHandler(server, userService{accounts, s.merger})
		boardlogv1connect.RegisterInvitationServiceHandler(server, s.invitations)
		boardlogv1connect.RegisterTenantServiceHandler(server, tenants.Service{
			Log: s.log, Summaries: s.summaries, Commands: commands, Accounts: accounts, Files: s.files,
		})
		boardlogv1connect.RegisterAuditServiceHandler(server, audit.Service{
			Log: s.audit, Walls: s.walls, Users: s.users, Heartbeat: s.config.Heartbeat,
		})
		boardlogv1connect.RegisterRecoveryServiceHandler(server, recovery.New(recovery.Config{
			Log: s.log, Boards: s.boards, Summaries: s.summaries, Commands: commands, Heartbeat: s.config.Heartbeat,
		}))
		boardlogv1connect.RegisterRuleServiceHandler(server, rules.Service{Log: s.log, Boards: s.boards})
		boardlogv1connect.RegisterNotificationServiceHandler(server, s.notifications)
		boardlogv1connect.RegisterImportServiceHandler(server, &importer.Service{
			Log: s.log, Writer: s.writer, Boards: s.boards, Users: s.users, Audit: s.audit, Progress: pipeline.CountProgress,
			Files: s.files,
		})
		boardlogv1connect.RegisterAdminServiceHandler(server, s.adminService())
		boardlogv1connect.RegisterBackupServiceHandler(server, backup.Service{
			Log: s.log, Users: s.accounts, State: s.state, Audit: s.audit, Files: s.files, Runs: new(backup.Runs),
		})
	}, replay.KeepStream)

	s.login.Mount(p)
	s.replay.Mount(p)
	files.New(files.Config{Store: s.files, Boards: s.boards, Logger: s.config.Logger}).Mount(p)
	s.notifications.Mount(p)
	p.HandleSocket("GET /v1/socket", &socket.Server{
		Replay: s.replay, Presence: s.presence, Submit: commands.Submit, Logger: s.config.Logger,
		SendTimeout: s.config.SendTimeout, ReceiveTimeout: s.config.ReceiveTimeout,
	})

	// The schema is no secret, so reflection needs no token.
	p.HandlePublicRPCs(func(server *connect.Server) {
		grpcreflect.Register(server, grpcreflect.WithNamer(grpcreflect.NamerFunc(func() []string {
			return append(slices.Clone(names), health.ServiceName)
		})))
	})
	return names
}
