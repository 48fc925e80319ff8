package query

import (
	"context"
	"slices"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

func TestEveryPageComesFromAnIndexInOrder(t *testing.T) {
	t.Parallel()
	const pageSize, cardsPerBoard = 3, 100
	r := newRig(t)
	for number := range teamBoards + 2 {
		r.create(t, boardName(number), fixture(t, number, cardsPerBoard))
	}
	// More boards than MongoDB merges in one query, which the operator sees.
	for number := range 2 * boardsPerQuery {
		r.create(t, boardName(1000+number), fixture(t, 1000+number, 0))
	}
	service, _ := r.project(t, mongoStore(t), 0)
	r.catchUp(t, service)

	// Every card has the word "ticket" and a number, so most pieces of these texts are on every card.
	for _, text := range []string{"ticket77", "cket77", "ticket ket77", "ticketing", "ticket prüfung"} {
		t.Run("a search for "+text+" reads few cards", func(t *testing.T) {
			c, examined := service.newCall(as(t, memberOf(0)), ""), 0
			c.find = func(ctx context.Context, projection string, read runner.Read, query store.Query) ([]store.Document, error) {
				plan, err := service.Runner.Explain(ctx, projection, query)
				if err != nil {
					return nil, err
				}
				if projection == documents.Cards {
					examined += plan.DocumentsExamined
				}
				return service.Runner.Find(ctx, projection, read, query)
			}
			ask(t.Context(), t, c, &boardlogv1.SearchCardsRequest{WorkspaceId: memberOf(0).GetId(), Text: text})
			t.Logf("read %d of %d cards", examined, teamBoards*cardsPerBoard)
			if examined > teamBoards*cardsPerBoard/5 {
				t.Fail()
			}
		})
	}
	t.Run("a range of data reads only the cards in it", func(t *testing.T) {
		c := service.newCall(as(t, memberOf(0)), "")
		c.find = func(ctx context.Context, projection string, read runner.Read, query store.Query) ([]store.Document, error) {
			plan, err := service.Runner.Explain(ctx, projection, query)
			if err != nil || !slices.Equal(slices.Concat(plan.Indexes...), documents.CardsByData) || plan.KeysExamined > 12 {
				t.Errorf("%+v is answered by %+v, %v", query, plan, err)
			}
			return service.Runner.Find(ctx, projection, read, query)
		}
		ranged := sample{kind: searchKind, filters: `"boardId":%[1]q,"archived":"ARCHIVED_FILTER_INCLUDE",
			"data":[{"namespace":"time","path":"minutes","atLeast":40,"below":50}]`}
		if count, _ := ask(as(t, memberOf(0)), t, c, ranged.request(t, 0, 50, "")); count != 10 {
			t.Errorf("it finds %d cards", count)
		}
	})
	for _, sample := range samples {
		for name, ctx := range map[string]context.Context{"member": as(t, memberOf(0)), "operator": as(t, operator)} {
			t.Run(sample.name+"/"+name, func(t *testing.T) {
				token := ""
				for range 2 {
					var last store.Plan
					c := service.newCall(ctx, "")
					c.find = func(ctx context.Context, projection string, read runner.Read,
						query store.Query,
					) ([]store.Document, error) {
						plan, err := service.Runner.Explain(ctx, projection, query)
						if err != nil || len(plan.Indexes) != 1 || plan.SortedInMemory {
							t.Errorf("%+v is answered by %+v, %v", query, plan, err)
						}
						last = plan
						// Only the list of candidate boards is read to its end.
						if query.Limit <= fetchSize && plan.DocumentsExamined > cardsPerBoard/2 {
							t.Errorf("a page of %d takes %+v", pageSize, plan)
						}
						return service.Runner.Find(ctx, projection, read, query)
					}
					count, next := ask(ctx, t, c, sample.request(t, 0, pageSize, token))
					if count == 0 {
						t.Fatal("the query finds nothing")
					}
					if name == "member" && !slices.Equal(slices.Concat(last.Indexes...), sample.index) {
						t.Errorf("the query reads %v, want %v", last.Indexes, sample.index)
					}
					token = next
				}
			})
		}
	}
}
