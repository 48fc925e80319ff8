// Package boards projects one document per board: its settings, its members and its size.
// The document is rendered whole from the board's state, so it depends on the log alone.
package boards

import (
	"context"
	"iter"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/search"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// Projector keeps the "boards" collection.
type Projector struct{}

// Spec implements projections.Projector.
func (Projector) Spec() projections.Spec {
	return projections.Spec{Name: documents.Boards, Version: 2, FromState: true, Indexes: []store.Index{
		documents.ByName, documents.ByViewer, documents.BoardsByWorkspace,
		documents.ByNaturalName, documents.ByViewerNaturally, documents.BoardsByWorkspaceNaturally,
	}}
}

// Project implements projections.Projector.
func (Projector) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		board := batch.State.Get(api.BoardKey).GetBoard()
		if board == nil {
			return
		}
		document := &documents.Board{
			ID: batch.BoardID, Name: board.GetName(), SortName: search.SortKey(board.GetName()), NaturalName: search.NaturalKey(board.GetName()),
			Description: board.GetDescription(), TimeZone: board.GetTimeZone(), Archived: board.GetArchived(),
			WorkspaceID: board.GetWorkspaceId(), Visibility: board.GetVisibility().String(),
			CardCount: batch.State.CardCount(), LastActivityAt: batch.State.Time(), Seq: int64(batch.State.Seq()),
		}
		for list := range batch.State.WithPrefix(api.ListKey("")) {
			if !list.GetList().GetArchived() {
				document.VisibleCardCount += batch.State.OpenCards(api.IDOf(list.GetKey()))
			}
		}
		document.Members, document.Viewers = documents.Members(batch.State.WithPrefix(api.MemberKey("")))
		if board.GetVisibility() == boardlogv1.Visibility_VISIBILITY_WORKSPACE {
			document.Viewers = append(document.Viewers, board.GetWorkspaceId())
		}
		yield(store.Write{ID: batch.BoardID, Document: document}, nil)
	}
}
