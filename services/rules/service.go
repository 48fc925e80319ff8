// Package rules runs the rules of every board, and serves RuleService. It needs only JetStream.
//
// A rule acts exactly once for each trigger. The consumer and the timers deliver a trigger at least once, and the
// writer stores a run at most once, because every run leaves an event under a request id derived from its trigger.
package rules

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/rule"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// Service implements RuleService.
type Service struct {
	Log    *eventlog.Log
	Boards *boardcache.Cache
}

// ListRules implements RuleService.
func (s Service) ListRules(ctx context.Context, request *boardlogv1.ListRulesRequest) (*boardlogv1.ListRulesResponse, error) {
	view, err := access.Authorize(ctx, s.Boards.Current, auth.UserOf(ctx), request.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	state, now := view.State, time.Now()
	running := rule.SetOf(request.GetBoardId(), state)
	response := &boardlogv1.ListRulesResponse{TimeZone: state.Board().GetTimeZone()}
	for entry := range state.Rules() {
		definition, unreadable := board.DefinitionOf(entry.Record)
		status := &boardlogv1.RuleStatus{
			Rule: definition, AuthorId: entry.Record.GetRule().GetAuthorId(),
			Failure: state.Get(api.RuleFailureKey(definition.GetRuleId())).GetRuleFailure(),
		}
		if unreadable != nil {
			status.Failure = &boardlogv1.RuleFailure{Message: unreadable.Error(), Time: timestamppb.New(now), AuthorId: status.GetAuthorId()}
		}
		if next := running.Only(definition.GetRuleId()).NextTime(state, now); !next.IsZero() {
			status.NextTime = timestamppb.New(next)
		}
		response.Rules = append(response.Rules, status)
	}
	return response, nil
}
