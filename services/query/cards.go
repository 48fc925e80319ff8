package query

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

// searchFields are the fields of a card's document that no answer needs.
var searchFields = []string{"_text", "_terms", "_dataKeys"}

// GetCard implements QueryService. The log decides whether the card exists. So the call waits for a card that
// was just made, and never returns one that was just deleted.
func (s Service) GetCard(ctx context.Context, request *boardlogv1.GetCardRequest) (*boardlogv1.GetCardResponse, error) {
	c := s.newCall(ctx, request.GetMinPosition())
	boardID, cardID := request.GetBoardId(), request.GetCardId()
	state, err := c.openCard(ctx, boardID, cardID)
	if err != nil {
		return nil, err
	}
	byID := []store.Query{{Where: []store.Condition{equal(store.FieldID, documents.CardID(boardID, cardID))}, Omit: searchFields}}
	found, _, err := c.fetch(ctx, documents.Cards, byID, nil, 1)
	if err == nil && len(found) == 0 {
		c.read.MinPosition = c.grants[eventlog.Board(boardID)].head.Position().String()
		found, _, err = c.fetch(ctx, documents.Cards, byID, nil, 1)
	}
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		// The card may have been deleted meanwhile, so check the log again.
		if _, err := c.openCard(ctx, boardID, cardID); err != nil {
			return nil, err
		}
		return nil, refusal.New(refusal.Unavailable, "card %q has no document; try again, or have an operator run verify", cardID)
	}
	var card documents.Card
	if err := bson.Unmarshal(found[0].document, &card); err != nil {
		return nil, fmt.Errorf("decode the document of card %s: %w", cardID, err)
	}
	view := cardView(&card)
	return &boardlogv1.GetCardResponse{Card: view}, c.markDeparted(ctx, state, view)
}

// ListComments implements QueryService. It needs no projection: the board's state, which is loaded to
// authorize the call, has every comment and includes every acknowledged write.
func (s Service) ListComments(
	ctx context.Context, request *boardlogv1.ListCommentsRequest,
) (*boardlogv1.ListCommentsResponse, error) {
	if _, err := api.ParseCursor(request.GetMinPosition()); err != nil && request.GetMinPosition() != runner.Now {
		return nil, refusal.New(refusal.CursorMalformed, "minPosition %v", err)
	}
	state, err := s.newCall(ctx, "").openCard(ctx, request.GetBoardId(), request.GetCardId())
	if err != nil {
		return nil, err
	}
	after, err := decodeToken(request, byCreation)
	if err != nil {
		return nil, err
	}
	filled := page[*boardlogv1.CommentView]{request: request}
	for _, comment := range documents.Comments(state.WithPrefix(api.CommentKey(request.GetCardId(), ""))) {
		key := []any{comment.CreatedAt, comment.ID}
		if (after == nil || compareKeys(key, after) < 0) && !filled.add(commentView(comment), key) {
			break
		}
	}
	return &boardlogv1.ListCommentsResponse{Comments: filled.results, NextPageToken: filled.next}, nil
}

// openCard is open for a card that must be on the board now.
func (c *call) openCard(ctx context.Context, boardID, cardID string) (*board.State, error) {
	state, err := c.open(ctx, boardID)
	if err != nil || state.Get(api.CardKey(cardID)) != nil {
		return state, err
	}
	if moved := state.Get(api.MovedCardKey(cardID)).GetMovedCard(); moved != nil {
		refused := refusal.New(refusal.CardMoved, "card %q has moved to board %q", cardID, moved.GetBoardId())
		refused.Detail.MovedToBoardId = moved.GetBoardId()
		return nil, refused
	}
	return nil, noCard(cardID)
}

func noCard(cardID string) error {
	return refusal.New(refusal.NotFound, "card %q does not exist on this board", cardID)
}
