package query

import (
	"context"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/store"
)

func TestReportsWaitForMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do(t, "b", `{"createBoard":{"name":"b"}}, {"createList":{"listId":"l","name":"List"}}`)
	service, _ := r.project(t, store.NewMemory(), 0)
	r.catchUp(t, service)
	for name, report := range map[string]func(context.Context) error{
		"counts": func(ctx context.Context) error {
			_, err := service.CountEvents(ctx, &boardlogv1.CountEventsRequest{BoardId: "b", MinPosition: r.position})
			return err
		},
		"a flow": func(ctx context.Context) error {
			_, err := service.GetFlow(ctx, &boardlogv1.GetFlowRequest{BoardId: "b"})
			return err
		},
	} {
		// The first takes the user's half of the budget, and the second overdraws.
		var releases []func()
		for range 2 {
			release, err := r.Boards.ReserveForReport(t.Context(), 64<<20)
			if err != nil {
				t.Fatal(err)
			}
			releases = append(releases, release)
		}
		answered := make(chan error, 1)
		go func() { answered <- report(as(t, r.admin)) }()
		testenv.Eventually(t, "the report of "+name+" waits", func() bool { return r.Boards.Waiting() == 1 })
		for _, release := range releases {
			release()
		}
		if err := <-answered; err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
