// Package workspaces projects one document per shared workspace: its name and its members.
// The document is rendered whole from the workspace's state, so it depends on the log alone.
package workspaces

import (
	"context"
	"iter"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/internal/readmodel/search"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// Projector keeps the "workspaces" collection.
type Projector struct{}

// Spec implements projections.Projector.
func (Projector) Spec() projections.Spec {
	return projections.Spec{Name: documents.Workspaces, Version: 2, FromState: true, Indexes: []store.Index{
		documents.ByName, documents.ByViewer, documents.ByNaturalName, documents.ByViewerNaturally,
	}}
}

// Project implements projections.Projector.
func (Projector) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		workspace := batch.State.Get(api.WorkspaceKey).GetWorkspace()
		if workspace == nil {
			return
		}
		document := &documents.Workspace{
			ID: batch.WorkspaceID, Name: workspace.GetName(), SortName: search.SortKey(workspace.GetName()),
			NaturalName: search.NaturalKey(workspace.GetName()),
		}
		document.Members, document.Viewers = documents.Members(batch.State.WithPrefix(api.MemberKey("")))
		document.MemberCount = len(document.Members)
		yield(store.Write{ID: batch.WorkspaceID, Document: document}, nil)
	}
}
