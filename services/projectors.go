package services

import (
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/activity"
	"github.com/boardlog/boardlog/projections/boards"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/stats"
	"github.com/boardlog/boardlog/projections/workspaces"
	"github.com/boardlog/boardlog/services/query"
)

// builtInProjectors returns the projections that the queries read.
func builtInProjectors() []projections.Projector {
	return []projections.Projector{
		cards.Projector{}, boards.Projector{}, workspaces.Projector{}, activity.Projector{}, stats.Projector{},
	}
}

func (s *Server) queryService() *query.Service {
	return &query.Service{Runner: s.runner, Log: s.log, Boards: s.boards, Summaries: s.summaries, Users: s.users}
}
