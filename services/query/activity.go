package query

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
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
	query, err := c.activityQuery(ctx, request.GetBoardId(), request.GetCardId(), request.GetActorId())
	if err != nil {
		return nil, err
	}
	activities, next, err := listing[documents.Activity, *boardlogv1.Activity]{
		projection: documents.Activities, queries: []store.Query{query}, show: activityView,
	}.page(ctx, c, request)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ListActivityResponse{Activities: activities, NextPageToken: next}, nil
}

func (c *call) activityQuery(ctx context.Context, boardID, cardID, actorID string) (store.Query, error) {
	query := store.Query{
		Sort: bySeq, Descending: true, Hint: documents.ActivityByBoard, Omit: []string{"card", "keys", "_describes"},
	}
	if actorID != "" {
		actorIDs, err := c.idsOf(ctx, actorID)
		if err != nil {
			return query, err
		}
		query.Where, query.Hint = append(query.Where, isUser("actorId", actorIDs)), documents.ActivityByActor
	}
	if cardID != "" {
		query.Where, query.Hint = append(query.Where, equal("cardId", cardID)), documents.ActivityByCard
	}
	switch {
	case boardID != "":
		_, err := c.open(ctx, boardID)
		query.Where = append(query.Where, equal("boardId", boardID))
		return query, err
	case cardID != "":
		return query, errCardWithoutBoard()
	case actorID == "":
		return query, refusal.New(refusal.Invalid, "give boardId, actorId or both")
	}
	where, err := c.onCandidateBoards(ctx, "")
	query.Where, query.Sort, query.Hint = append(query.Where, where...), byTime, documents.ActivityOfUser
	return query, err
}

func errCardWithoutBoard() error {
	return refusal.New(refusal.Invalid, "cardId needs boardId, since a card's id is unique only on its board")
}

func activityView(activity *documents.Activity, _ boardlogv1.Role) (*boardlogv1.Activity, error) {
	event, err := activity.Event()
	return &boardlogv1.Activity{BoardId: activity.BoardID, Event: event}, err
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
	query, err := c.activityQuery(ctx, request.GetBoardId(), "", "")
	if err != nil {
		return nil, err
	}
	query.Where, query.Hint = append(query.Where, equal("_describes", request.GetCardId())), documents.ActivityByDescription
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
