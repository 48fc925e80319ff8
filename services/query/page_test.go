package query

import (
	"context"
	"iter"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// bare keeps a document for each board that says nothing of it.
type bare struct{}

func (bare) Spec() projections.Spec { return projections.Spec{Name: "bare", Version: 1} }

func (bare) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		yield(store.Write{ID: batch.BoardID, Document: bson.M{}}, nil)
	}
}

func TestAnyProjectionsDocumentsAreAuthorizedByTheirBoard(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do(t, "b", `{"createBoard":{"name":"Plans"}}`)
	service, _ := r.projectOnly(t, mongoStore(t), 0, bare{})
	r.stored(t, service, "bare", 1)
	for user, want := range map[*boardlogv1.User]boardlogv1.Role{
		r.admin: boardlogv1.Role_ROLE_ADMIN, r.newUser(t, "stranger"): noRole,
	} {
		ctx := as(t, user)
		found, _, err := service.newCall(ctx, "").fetch(ctx, "bare", []store.Query{{Sort: []string{store.FieldID}}}, nil, 10)
		if err != nil || len(found) != 1 || found[0].role != want {
			t.Errorf("%s gets %v, %v", user.GetName(), found, err)
		}
	}
}
