package query

import (
	"context"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

// ListActivity implements QueryService.
func (s Service) ListActivity(
	ctx context.Context, request *boardlogv1.ListActivityRequest,
) (*boardlogv1.ListActivityResponse, error) {
	return s.newCall(ctx, request.GetMinPosition()).listActivity(ctx, request)
}

func (c *call) listActivity(
	ctx context.Context, request *boardlogv1.ListActivityRequest,
) (*boardlogv1.ListActivityResponse, error) {
	queries, err := c.activityQueries(ctx, request)
	if err != nil {
		return nil, err
	}
	activities, next, err := listing[documents.Activity, *boardlogv1.Activity]{
		projection: documents.Activities, queries: queries, show: activityView,
	}.page(ctx, c, request)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ListActivityResponse{Activities: activities, NextPageToken: next}, nil
}

// ownersPerQuery bounds the boards in one query. MongoDB merges up to 200 index ranges in order.
const ownersPerQuery = 192

var activityOmits = []string{"card", "keys", "_describes"}

func (c *call) activityQueries(ctx context.Context, request *boardlogv1.ListActivityRequest) ([]store.Query, error) {
	query := store.Query{Sort: bySeq, Descending: true, Hint: documents.ActivityByBoard, Omit: activityOmits}
	boardID, workspaceID := request.GetBoardId(), request.GetWorkspaceId()
	actorIDs, err := c.idsOf(ctx, request.GetActorId())
	if err != nil {
		return nil, err
	}
	if len(actorIDs) > 0 {
		query.Where, query.Hint = append(query.Where, isUser("actorId", actorIDs)), documents.ActivityByActor
	}
	if cardID := request.GetCardId(); cardID != "" {
		query.Where, query.Hint = append(query.Where, equal("cardId", cardID)), documents.ActivityByCard
	}
	switch {
	case boardID != "":
		state, err := c.open(ctx, boardID)
		if err == nil && workspaceID != "" && workspaceID != state.Board().GetWorkspaceId() {
			return []store.Query{with(query, oneOf("boardId", nil))}, nil
		}
		return []store.Query{with(query, equal("boardId", boardID))}, err
	case request.GetCardId() != "":
		return nil, errCardWithoutBoard()
	case workspaceID != "":
		return c.workspaceActivity(ctx, workspaceID, query)
	case len(actorIDs) == 0:
		return nil, refusal.New(refusal.Invalid, "give boardId, workspaceId or actorId")
	}
	where, err := c.onCandidateBoards(ctx, "")
	if len(where) == 0 { // The events of workspaces have no board.
		where = []store.Condition{{Field: "boardId", Op: store.Above, Value: ""}}
	}
	query.Sort, query.Hint = byTime, documents.ActivityOfUser
	return []store.Query{with(query, where...)}, err
}

// workspaceActivity limits a query to what the caller may see of a workspace: its boards and its own events.
func (c *call) workspaceActivity(ctx context.Context, workspaceID string, query store.Query) ([]store.Query, error) {
	if err := c.openWorkspace(ctx, workspaceID); err != nil {
		return nil, err
	}
	var owners []string
	for _, boardID := range c.read.BoardIDs {
		owners = append(owners, string(eventlog.Board(boardID)))
	}
	if !board.IsPersonalWorkspace(workspaceID) {
		granted, err := c.grantOn(ctx, eventlog.Workspace(workspaceID))
		if err != nil {
			return nil, err
		}
		if granted.role != noRole {
			owners = append(owners, string(eventlog.Workspace(workspaceID)))
		}
	}
	ofActor := len(query.Where) > 0
	query.Sort, query.Hint = byTime, documents.ActivityByTime
	if ofActor {
		query.Hint = documents.ActivityOfUser
	}
	if ofActor || len(owners) == 0 {
		return []store.Query{with(query, oneOf(store.FieldOwner, owners))}, nil
	}
	var queries []store.Query
	for some := range slices.Chunk(owners, ownersPerQuery) {
		queries = append(queries, with(query, oneOf(store.FieldOwner, some)))
	}
	return queries, nil
}

func errCardWithoutBoard() error {
	return refusal.New(refusal.Invalid, "cardId needs boardId, since a card's id is unique only on its board")
}

func activityView(activity *documents.Activity, _ boardlogv1.Role) (*boardlogv1.Activity, error) {
	event, err := activity.Event()
	return &boardlogv1.Activity{BoardId: activity.BoardID, WorkspaceId: activity.WorkspaceID, Event: event}, err
}

// ListDescriptionVersions implements QueryService.
func (s Service) ListDescriptionVersions(
	ctx context.Context, request *boardlogv1.ListDescriptionVersionsRequest,
) (*boardlogv1.ListDescriptionVersionsResponse, error) {
	return s.newCall(ctx, request.GetMinPosition()).listDescriptionVersions(ctx, request)
}

func (c *call) listDescriptionVersions(
	ctx context.Context, request *boardlogv1.ListDescriptionVersionsRequest,
) (*boardlogv1.ListDescriptionVersionsResponse, error) {
	if _, err := c.open(ctx, request.GetBoardId()); err != nil {
		return nil, err
	}
	query := store.Query{
		Where: []store.Condition{equal("boardId", request.GetBoardId()), equal("_describes", request.GetCardId())},
		Sort:  bySeq, Descending: true, Hint: documents.ActivityByDescription, Omit: activityOmits,
	}
	versions, next, err := listing[documents.Activity, *boardlogv1.DescriptionVersion]{
		projection: documents.Activities, queries: []store.Query{query},
		show: func(activity *documents.Activity, _ boardlogv1.Role) (*boardlogv1.DescriptionVersion, error) {
			event, err := activity.Event()
			return descriptionVersion(event, request.GetCardId()), err
		},
	}.page(ctx, c, request)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ListDescriptionVersionsResponse{Versions: versions, NextPageToken: next}, nil
}

func descriptionVersion(event *boardlogv1.Event, cardID string) *boardlogv1.DescriptionVersion {
	version := &boardlogv1.DescriptionVersion{Seq: event.GetSeq(), Time: event.GetTime(), ActorId: event.GetActorId()}
	for _, change := range event.GetChanges() {
		if change.GetKey() == api.DescriptionKey(cardID) {
			version.Text = change.GetAfter().GetDescription().GetText()
		}
	}
	return version
}
