// Package activity projects one document for each event of a board or a workspace, except housekeeping events.
//
// When text is redacted, the documents of earlier events are rendered again without it, so they are the same as a
// rebuild would make them.
package activity

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// Projector keeps the "activity" collection.
type Projector struct{}

// Spec implements projections.Projector.
func (Projector) Spec() projections.Spec {
	return projections.Spec{Name: documents.Activities, Version: 2, MostlyInserts: true, Indexes: []store.Index{
		documents.ActivityByBoard, documents.ActivityByCard, documents.ActivityByActor,
		documents.ActivityByDescription, documents.ActivityOfUser, documents.ActivityByTime,
	}}
}

// Project implements projections.Projector.
func (Projector) Project(ctx context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		for _, where := range redactedScopes(batch) {
			for stored, err := range batch.Find(ctx, where...) {
				var blanked *boardlogv1.Event
				if err == nil {
					blanked, err = blankAgain(batch.State, stored)
				}
				if err != nil {
					yield(store.Write{}, err)
					return
				}
				if blanked != nil && !yield(render(batch, blanked)) {
					return
				}
			}
		}
		for _, event := range batch.Events {
			if !event.GetHousekeeping() && !yield(render(batch, event)) {
				return
			}
		}
	}
}

// redactedScopes returns conditions that select the documents which may hold text that a
// batch redacts. A card's text is only in events about that card, or about no card in particular.
func redactedScopes(batch projections.Batch) [][]store.Condition {
	var scopes [][]store.Condition
	seen := map[string]bool{}
	for _, event := range batch.Events {
		for _, change := range event.GetChanges() {
			key, redacted := strings.CutPrefix(change.GetKey(), api.RedactionKey(""))
			if !redacted {
				continue
			}
			if api.CardIDOf(key) == "" {
				return [][]store.Condition{nil}
			}
			for _, cardID := range []string{api.CardIDOf(key), ""} {
				if !seen[cardID] {
					seen[cardID] = true
					scopes = append(scopes, []store.Condition{
						{Field: "boardId", Op: store.Equal, Value: batch.BoardID},
						{Field: "cardId", Op: store.Equal, Value: cardID},
					})
				}
			}
		}
	}
	return scopes
}

// blankAgain returns a document's event without redacted text, or nil if it holds none.
func blankAgain(state projections.State, stored store.Document) (*boardlogv1.Event, error) {
	var document documents.Activity
	if err := bson.Unmarshal(stored, &document); err != nil {
		return nil, fmt.Errorf("decode an activity document: %w", err)
	}
	event, err := document.Event()
	if err != nil {
		return nil, err
	}
	if blanked := state.Blank(event); !proto.Equal(blanked, event) {
		return blanked, nil
	}
	return nil, nil // There is nothing to blank.
}

func render(batch projections.Batch, event *boardlogv1.Event) (store.Write, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(event)
	if err != nil {
		return store.Write{}, fmt.Errorf("encode event %d: %w", event.GetSeq(), err)
	}
	document := &documents.Activity{
		BoardID: batch.BoardID, Seq: int64(event.GetSeq()), Type: event.GetType(), Time: event.GetTime().AsTime(),
		ActorID: event.GetActorId(), RequestID: event.GetRequestId(), Encoded: encoded,
	}
	if card := event.GetCard(); card != nil {
		document.CardID = card.GetId()
		document.Card = &documents.ActivityCard{
			Title: card.GetTitle(), ListID: card.GetListId(), ListName: card.GetListName(),
			FromListID: card.GetFromListId(), FromListName: card.GetFromListName(),
		}
	}
	for _, change := range event.GetChanges() {
		document.Keys = append(document.Keys, change.GetKey())
	}
	document.Describes = described(event)
	owner := batch.BoardID
	if owner == "" {
		owner, document.WorkspaceID, document.Unlisted = "workspace/"+batch.WorkspaceID, batch.WorkspaceID, true
	}
	return store.Write{ID: owner + "/" + strconv.FormatUint(event.GetSeq(), 10), Document: document}, nil
}

// described returns the cards whose description an event changed, other than by removing the card.
func described(event *boardlogv1.Event) []string {
	var cardIDs, removed []string
	for _, change := range event.GetChanges() {
		switch cardID := api.CardIDOf(change.GetKey()); {
		case change.GetKey() == api.DescriptionKey(cardID):
			cardIDs = append(cardIDs, cardID)
		case change.GetKey() == api.CardKey(cardID) && change.GetAfter() == nil:
			removed = append(removed, cardID)
		}
	}
	return slices.DeleteFunc(cardIDs, func(cardID string) bool { return slices.Contains(removed, cardID) })
}
