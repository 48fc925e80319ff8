package migrationsfree

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/boards"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/standalone"
	"github.com/boardlog/boardlog/projections/store"
)

// nestedCards is a next version of cards, whose documents this build could not read.
type nestedCards struct{ cards.Projector }

func (p nestedCards) Spec() projections.Spec {
	spec := p.Projector.Spec()
	spec.Version, spec.Indexes = spec.Version+1, nil
	return spec
}

func (p nestedCards) Project(ctx context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		for write, err := range p.Projector.Project(ctx, batch) {
			if write.Document != nil {
				write.Document = map[string]any{"card": write.Document}
			}
			if !yield(write, err) {
				return
			}
		}
	}
}

func TestTwoBuildsServeFromOneDatabase(t *testing.T) {
	t.Parallel()
	older, ctx := newSite(t, nil, servertest.WithMongo()), t.Context()
	older.Operator.NewBoard(t, "b")
	older.Operator.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Before"}}`)
	older.verify(t)

	// The newer build has its own version of cards, and shares that of boards.
	newer := servertest.Must(standalone.Open(ctx, standalone.Config{
		NATSURL: older.Config.NATS.URL, MongoURI: older.Config.MongoURI, MongoDatabase: older.Config.MongoDatabase, Logger: testenv.Logger(t),
	}, nestedCards{}, boards.Projector{}))
	defer newer.Close()
	running, stop := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { newer.Run(running) })
	defer working.Wait()
	defer stop()

	verifyNewer := func() {
		t.Helper()
		must(t, newer.Verify(ctx, &boardlogv1.VerifyRequest{}, func(step *boardlogv1.VerifyResponse) error {
			if step.GetFound() > 0 {
				return fmt.Errorf("the newer build finds %v", step.GetDifferences())
			}
			return nil
		}))
	}
	bothServe := func(title string) {
		t.Helper()
		position := older.Operator.Do(t, "b", `{"updateCard":{"cardId":"c","title":%q}}`, title).GetPosition()
		older.verify(t)
		verifyNewer()
		plain := servertest.Must(older.Operator.Query.GetCard(ctx, &boardlogv1.GetCardRequest{BoardId: "b", CardId: "c", MinPosition: position}))
		nested := servertest.Must(newer.Find(ctx, "cards", runner.Read{MinPosition: position}, store.Query{}))
		if plain.GetCard().GetTitle() != title || len(nested) != 1 || nested[0].Lookup("card", "title").StringValue() != title {
			t.Fatalf("the builds give %v and %v, want %q", plain, nested, title)
		}
	}
	bothServe("Side by side")
	must(t, newer.Rebuild(ctx, &boardlogv1.RebuildRequest{}, func(*boardlogv1.RebuildResponse) error { return nil }))
	bothServe("After the newer one's rebuild")

	// Once the older build has gone, the newer one keeps up the projection that they shared.
	older.Operator.Do(t, "b", `{"updateBoard":{"name":"Last"}}`)
	older.Stop()
	older.append(t, "b", &boardlogv1.Event{Type: "board.viewed"})
	verifyNewer()
}
