package services

import (
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/activity"
	"github.com/boardlog/boardlog/projections/boards"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/workspaces"
)

// builtInProjectors returns the projections that the queries read.
func builtInProjectors() []projections.Projector {
	return []projections.Projector{cards.Projector{}, boards.Projector{}, workspaces.Projector{}, activity.Projector{}}
}
