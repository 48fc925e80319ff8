package services

import (
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/services/admin"
)

func (s *Server) newRunner() *projections.Runner {
	return projections.NewRunner(projections.Config{
		Log: s.log, Feed: s.feed, Boards: s.boards, Store: s.store, Logger: s.config.Logger, Projectors: builtInProjectors(),
	})
}

func (s *Server) adminService() *admin.Service { return &admin.Service{Runner: s.runner} }
