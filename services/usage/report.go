package usage

import (
	"cmp"
	"context"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

const defaultLimit = 10

// Config says what a Meter measures.
type Config struct {
	Stores []Store
	// Sizes is eventlog.Indexer.Sizes.
	Sizes func(context.Context, func([]eventlog.HistorySize) error) (eventlog.Coverage, error)
	// FileBytes is filestore.Store.BoardBytes.
	FileBytes func(context.Context) (map[string]uint64, error)
	// Find is runner.Runner.Find. The projection of boards says which workspace each board is in.
	Find func(context.Context, string, runner.Read, store.Query) ([]store.Document, error)
}

// Meter makes reports of disk use.
type Meter struct {
	config Config
	// turn allows one report at a time, because a report's work grows with the number of boards.
	turn chan struct{}
}

// New returns a Meter.
func New(config Config) *Meter { return &Meter{config: config, turn: make(chan struct{}, 1)} }

// Report measures the stores, workspaces and boards. It fails only if ctx ends.
func (m *Meter) Report(
	ctx context.Context, request *boardlogv1.GetUsageRequest,
) (*boardlogv1.GetUsageResponse, error) {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	report := m.measureHistories(ctx, request)
	report.Stores = measureStores(ctx, m.config.Stores)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return report, nil
}

func (m *Meter) measureHistories(
	ctx context.Context, request *boardlogv1.GetUsageRequest,
) *boardlogv1.GetUsageResponse {
	ranked := newRanking(int(cmp.Or(request.GetLimit(), defaultLimit)), request.GetWorkspaceId())
	var workspacesErr, err error
	if ranked.fileBytes, err = m.config.FileBytes(ctx); err != nil {
		return &boardlogv1.GetUsageResponse{BoardsFault: faultText(err)}
	}
	coverage, err := m.config.Sizes(ctx, func(page []eventlog.HistorySize) error {
		var workspaceOf map[string]string
		if workspacesErr == nil {
			workspaceOf, workspacesErr = m.workspacesOf(ctx, page)
		}
		if workspacesErr != nil && request.GetWorkspaceId() != "" {
			return workspacesErr
		}
		for _, size := range page {
			ranked.add(size, workspaceOf[size.Key.BoardID()])
		}
		return nil
	})
	if err != nil {
		return &boardlogv1.GetUsageResponse{BoardsFault: faultText(err)}
	}
	report := ranked.report()
	report.IndexFilling, report.UncountedCommits = coverage.Filling, coverage.Uncounted
	if workspacesErr != nil {
		report.Workspaces, report.WorkspaceCount, report.WorkspacesFault = nil, 0, faultText(workspacesErr)
	}
	return report
}

// workspacesOf returns the workspace of each board on a page, by board id.
func (m *Meter) workspacesOf(ctx context.Context, page []eventlog.HistorySize) (map[string]string, error) {
	var boardIDs []string
	for _, size := range page {
		if id := size.Key.BoardID(); id != "" {
			boardIDs = append(boardIDs, id)
		}
	}
	if len(boardIDs) == 0 {
		return nil, nil
	}
	found, err := m.config.Find(ctx, documents.Boards, runner.Read{}, store.Query{
		Where: []store.Condition{{Field: store.FieldID, Op: store.In, Value: boardIDs}},
		Omit:  []string{"description", "members", "_viewers"},
	})
	if err != nil {
		return nil, err
	}
	workspaceOf := make(map[string]string, len(found))
	for _, document := range found {
		var board documents.Board
		if err := bson.Unmarshal(document, &board); err != nil {
			return nil, err
		}
		workspaceOf[board.ID] = board.WorkspaceID
	}
	return workspaceOf, nil
}

// faultText returns an error as one line of valid UTF-8, which a protobuf string must be.
func faultText(err error) string {
	return strings.ReplaceAll(strings.ToValidUTF8(err.Error(), "?"), "\n", ": ")
}
