package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/reports"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	// pagesAtOnce limits the pages of counters that each concurrent part of a report holds in memory. A page takes
	// a few kilobytes.
	pagesAtOnce = 1000
	// A report splits its boards into parts of up to partBoards, and reads partsAtOnce parts concurrently.
	partsAtOnce, partBoards = 2, 256
	// partBytes estimates the memory for one part of a report: its pages, and its share of the sums.
	partBytes = 4 << 20
	// nameCharacters is the longest name that a report includes. Longer names are shortened.
	nameCharacters = 100
)

// CountEvents implements QueryService.
func (s Service) CountEvents(
	ctx context.Context, request *boardlogv1.CountEventsRequest,
) (*boardlogv1.CountEventsResponse, error) {
	count, err := reports.NewCount(request)
	if err != nil {
		return nil, err
	}
	c := s.newCall(ctx, request.GetMinPosition())
	switch boardID, workspaceID := request.GetBoardId(), request.GetWorkspaceId(); {
	case (boardID == "") == (workspaceID == ""):
		err = refusal.New(refusal.Invalid, "give either boardId or workspaceId")
	case boardID != "":
		_, err = c.open(ctx, boardID)
	case request.GetCardId() != "":
		err = errCardWithoutBoard()
	default:
		err = c.openWorkspace(ctx, workspaceID)
	}
	if err != nil {
		return nil, err
	}
	if err := c.followMerges(ctx, count); err != nil {
		return nil, err
	}
	if err := c.eachPage(ctx, count.Needs(), count.Add); err != nil {
		return nil, err
	}
	response := count.Result()
	if err := c.nameBuckets(ctx, request.GetGroupBy(), response.GetBuckets()); err != nil {
		return nil, err
	}
	return response, nil
}

// GetFlow implements QueryService.
func (s Service) GetFlow(ctx context.Context, request *boardlogv1.GetFlowRequest) (*boardlogv1.GetFlowResponse, error) {
	flow, err := reports.NewFlow(request)
	if err != nil {
		return nil, err
	}
	c := s.newCall(ctx, request.GetMinPosition())
	state, err := c.open(ctx, request.GetBoardId())
	if err != nil {
		return nil, err
	}
	// Copy what is needed from the state now, so that it can be freed while MongoDB answers.
	names := map[string]string{}
	var openListIDs []string
	for list := range state.Lists() {
		names[api.IDOf(list.GetKey())] = nameAt(state, list.GetKey())
		if !list.GetList().GetArchived() {
			openListIDs = append(openListIDs, api.IDOf(list.GetKey()))
		}
	}
	zone, err := time.LoadLocation(state.Board().GetTimeZone())
	if err != nil {
		zone = time.UTC // The domain model does the same with a zone that this build does not know.
	}
	if err := c.eachPage(ctx, flow.Needs(), flow.Add); err != nil {
		return nil, err
	}
	response, err := flow.Result(time.Now().In(zone), openListIDs)
	if err != nil {
		return nil, err
	}
	for _, list := range response.GetLists() {
		list.Name = names[list.GetListId()]
	}
	return response, nil
}

// eachPage visits the counters of the boards that the call has opened, one page at a time. Many
// boards are read in parts, so that MongoDB's work and the counting overlap.
func (c *call) eachPage(ctx context.Context, needs reports.Needs, visit func(*reports.Page) error) error {
	if err := c.awaitCounters(ctx, needs); err != nil {
		return err
	}
	parts := min((len(c.read.BoardIDs)+partBoards-1)/partBoards, partsAtOnce)
	release, err := c.boards.ReserveForReport(ctx, parts*partBytes)
	defer release()
	if err != nil {
		return err
	}
	var visiting sync.Mutex
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(partsAtOnce)
	for boardIDs := range slices.Chunk(c.read.BoardIDs, partBoards) {
		readers.Go(func() (err error) {
			defer fault.Recover(&err)
			return c.eachPageOf(ctx, boardIDs, needs, func(page *reports.Page) error {
				visiting.Lock()
				defer visiting.Unlock()
				return visit(page)
			})
		})
	}
	return readers.Wait()
}

// awaitCounters waits for the call's position, so that no memory is reserved while the projection catches up.
func (c *call) awaitCounters(ctx context.Context, needs reports.Needs) error {
	if c.read.MinPosition == "" || len(c.read.BoardIDs) == 0 {
		return nil
	}
	first := pagesQuery(c.read.BoardIDs[:1], reports.Needs{Without: needs.Without})
	first.Limit = 1
	_, err := c.find(ctx, documents.Stats, c.read, first)
	return err
}

func (c *call) eachPageOf(ctx context.Context, boardIDs []string, needs reports.Needs, visit func(*reports.Page) error) error {
	query, read := pagesQuery(boardIDs, needs), runner.Read{MinPosition: c.read.MinPosition, BoardIDs: boardIDs}
	for {
		found, err := c.find(ctx, documents.Stats, read, query)
		if err != nil {
			return err
		}
		for _, stored := range found {
			page, err := reports.ReadPage(stored)
			if err == nil {
				err = visit(page)
			}
			if err != nil {
				return err
			}
		}
		if len(found) < query.Limit {
			return nil
		}
		query.After = keyOf(found[len(found)-1], query.Sort)
	}
}

func pagesQuery(boardIDs []string, needs reports.Needs) store.Query {
	query := store.Query{
		Where: []store.Condition{oneOf("boardId", boardIDs)}, Sort: []string{"boardId", store.FieldID},
		Hint: documents.StatsByBoard, Omit: needs.Without, Limit: pagesAtOnce,
	}
	if needs.From != "" {
		query.Where = append(query.Where, store.Condition{Field: "to", Op: store.AtLeast, Value: needs.From})
	}
	if needs.To != "" {
		query.Where = append(query.Where, store.Condition{Field: "from", Op: store.AtMost, Value: needs.To})
	}
	for field, text := range needs.Containing {
		query.Where = append(query.Where, store.Condition{Field: field, Op: store.Contains, Value: text})
	}
	return query
}

// nameBuckets takes names from the log, so that counters hold no text to redact. It loads each board at most once.
func (c *call) nameBuckets(ctx context.Context, by boardlogv1.GroupBy, buckets []*boardlogv1.Bucket) error {
	source, boardOf := c.boards.Cached, (*boardlogv1.Bucket).GetBoardId
	var recordKey func(id string) string
	switch by {
	case boardlogv1.GroupBy_GROUP_BY_LIST:
		recordKey = api.ListKey
	case boardlogv1.GroupBy_GROUP_BY_LABEL:
		recordKey = api.LabelKey
	case boardlogv1.GroupBy_GROUP_BY_BOARD:
		boardOf, recordKey = (*boardlogv1.Bucket).GetKey, func(string) string { return api.BoardKey }
		if c.workspaceViews != nil {
			source = c.workspaceViews
		}
	default:
		return nil
	}
	byBoard := map[string][]*boardlogv1.Bucket{}
	for _, bucket := range buckets {
		if boardID := boardOf(bucket); boardID != "" {
			byBoard[boardID] = append(byBoard[boardID], bucket)
		}
	}
	for boardID, buckets := range byBoard {
		view, err := source(ctx, eventlog.Board(boardID))
		if err != nil {
			return err
		}
		for _, bucket := range buckets {
			bucket.Name = nameAt(view.State, recordKey(bucket.GetKey()))
		}
	}
	return nil
}

func nameAt(state *board.State, key string) string {
	record := state.Get(key)
	name := cmp.Or(record.GetList().GetName(), record.GetBoard().GetName(), record.GetLabel().GetName(),
		record.GetLabel().GetColor())
	return fmt.Sprintf("%.*s", nameCharacters, name)
}
