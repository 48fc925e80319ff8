package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/rule"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	defaultPageRuns = 100
	pageBytes       = 1 << 20
	// backtestTimeout bounds the time that one page may take.
	backtestTimeout = 30 * time.Second
)

var errPageFull = errors.New("the page is full")

// BacktestRule implements RuleService. Each run depends on those before it, so every page plays the history from the
// start, and leaves out the runs of the earlier pages.
func (s Service) BacktestRule(
	ctx context.Context, request *boardlogv1.BacktestRuleRequest,
) (*boardlogv1.BacktestRuleResponse, error) {
	if err := rule.Check(request.GetRule()); err != nil {
		return nil, err
	}
	page, err := newPage(request)
	if err != nil {
		return nil, err
	}
	start := boardcache.Point{Seq: new(uint64(0))}
	if request.GetSince() != nil {
		start = boardcache.Point{Time: request.GetSince()}
	}
	present := func(ctx context.Context) (boardcache.View, error) {
		return access.Authorize(ctx, s.Boards.Current, auth.UserOf(ctx), request.GetBoardId(), boardlogv1.Role_ROLE_EDITOR)
	}
	// The board that the backtest plays on grows to about the size of the present one.
	visit := boardcache.Visit{Key: eventlog.Board(request.GetBoardId()), Present: present, Points: []boardcache.Point{start, {}}, Copies: 1}
	err = s.Boards.Visit(ctx, visit, func(now boardcache.View, views []boardcache.View) error {
		limited, cancel := context.WithTimeout(ctx, backtestTimeout)
		defer cancel()
		err := s.backtest(limited, request, views[0], now, page)
		if err != nil && limited.Err() != nil && ctx.Err() == nil {
			return refusal.New(refusal.TooLarge, "the backtest takes longer than %v; give a later since", backtestTimeout)
		}
		return err
	})
	if err != nil && !errors.Is(err, errPageFull) {
		return nil, err
	}
	return page.response, nil
}

func (s Service) backtest(ctx context.Context, request *boardlogv1.BacktestRuleRequest, start, now boardcache.View, page *page) error {
	trial, err := s.newTrial(ctx, request, now)
	if err != nil {
		return err
	}
	trial.Report, trial.Stop = page.add, ctx.Err
	key := eventlog.Board(request.GetBoardId())
	if start.Head.Seq == 0 {
		first, err := s.Log.Locate(ctx, key, now.Head, 1)
		if err != nil {
			return err
		}
		trial.Request.Now = first.Events[0].GetTime().AsTime()
	}
	backtest, err := rule.NewBacktest(start.State, trial)
	if err != nil {
		return err
	}
	page.lastSeq = min(cmp.Or(page.lastSeq, now.Head.Seq), now.Head.Seq)
	for events, err := range requests(ctx, s.Log, key, now, start.Head.Seq, page.lastSeq) {
		if err == nil {
			err = backtest.Add(events)
		}
		if err != nil {
			return err
		}
	}
	return backtest.Until(time.UnixMicro(page.endMicro))
}

// newTrial refuses a rule that the caller could not set now.
func (s Service) newTrial(ctx context.Context, request *boardlogv1.BacktestRuleRequest, now boardcache.View) (rule.Trial, error) {
	user, workspaces := auth.UserOf(ctx), []string{access.WorkspaceOf(ctx, now.State)}
	as := board.Request{Target: request.GetBoardId(), Now: request.GetSince().AsTime()}
	if others := board.NeedsOf(request.GetRule().GetThen()).OtherBoards; len(others) > 0 {
		other, err := access.Authorize(ctx, s.Boards.Current, user, others[0], boardlogv1.Role_ROLE_EDITOR)
		if err != nil {
			return rule.Trial{}, err
		}
		as.Other, workspaces = board.Other{ID: others[0], State: other.State}, append(workspaces, access.WorkspaceOf(ctx, other.State))
	}
	var err error
	if as.Caller, err = access.Caller(ctx, s.Boards.Current, user, workspaces...); err != nil {
		return rule.Trial{}, err
	}
	trial := rule.Trial{Request: as, Role: as.Caller.RoleOn(now.State), Rule: request.GetRule()}
	return trial, board.TryRule(now.State, as, request.GetRule())
}

// page collects one page of runs. Its token pins the end of the history, so that all pages are of one backtest.
type page struct {
	response *boardlogv1.BacktestRuleResponse
	// skip is how many runs the earlier pages had, and seen how many have been reported.
	skip, seen  uint32
	size, bytes int
	lastSeq     uint64
	endMicro    int64
}

const tokenForm = "%d-%d-%d"

func newPage(request *boardlogv1.BacktestRuleRequest) (*page, error) {
	p := &page{
		response: new(boardlogv1.BacktestRuleResponse), size: int(cmp.Or(request.GetPageSize(), defaultPageRuns)),
		endMicro: time.Now().UnixMicro(),
	}
	if token := request.GetPageToken(); token != "" {
		_, err := fmt.Sscanf(token, tokenForm, &p.skip, &p.lastSeq, &p.endMicro)
		if err != nil || token != fmt.Sprintf(tokenForm, p.skip, p.lastSeq, p.endMicro) {
			return nil, refusal.New(refusal.Invalid, "pageToken is not one that this call returned; start again without it")
		}
	}
	return p, nil
}

func (p *page) add(run *boardlogv1.RuleRun) error {
	if p.seen >= p.skip {
		p.bytes += proto.Size(run)
		if taken := len(p.response.GetRuns()); taken == p.size || taken > 0 && p.bytes > pageBytes {
			p.response.NextPageToken = fmt.Sprintf(tokenForm, p.seen, p.lastSeq, p.endMicro)
			return errPageFull
		}
		p.response.Runs = append(p.response.Runs, run)
	}
	p.seen++
	return nil
}
