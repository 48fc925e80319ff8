package services

import (
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/services/admin"
)

// Projectors returns the projections that a server runs, for rebuilding or verifying them in
// another process.
func Projectors() []projections.Projector { return builtInProjectors() }

func (s *Server) newRunner() *runner.Runner {
	engine := runner.New(runner.Config{
		Log: s.log, Feed: s.feed, Boards: s.boards, Store: s.store, Logger: s.config.Logger, Projectors: builtInProjectors(),
		Audits: []runner.Audit{
			{Name: "users", Run: s.accounts.Audit}, {Name: "state", Run: s.state.Audit}, {Name: "audit log", Run: s.audit.Verify},
		},
		Summaries: s.summaries, Files: s.files.Verify,
	})
	s.metrics.MustRegister(engine.Metrics())
	return engine
}

func (s *Server) adminService() *admin.Service {
	return &admin.Service{Runner: s.runner, Usage: s.usage, Audit: s.audit}
}
