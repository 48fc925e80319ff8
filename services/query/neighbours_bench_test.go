package query

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/projections/store"
)

var neighbourCards = flag.Int("neighbour-cards", 100_000, "the cards of the large board in BenchmarkNoisyNeighbour")

// BenchmarkNoisyNeighbour does heavy work on one large board, and meanwhile writes to a small one. Lag runs from such
// a write's answer until every projection has it. The time of an operation runs until the large board's documents are
// complete. Run it with -benchtime 1x.
func BenchmarkNoisyNeighbour(b *testing.B) {
	const perRequest = 500
	r := newRig(b)
	for _, boardID := range []string{"small", "large"} {
		r.do(b, boardID, `{"createBoard":{"name":"Board"}}, {"createList":{"listId":"l","name":"List"}},
			{"createLabel":{"labelId":"x","name":"Label"}}`)
	}
	card := []string{`{"createCard":{"listId":"l","title":"Send the invoice","labelIds":["x"]}}`}
	for left := *neighbourCards; left > 0; left -= perRequest {
		r.do(b, "large", "%s", strings.Join(slices.Repeat(card, min(left, perRequest)), ","))
	}
	service, _ := r.project(b, mongoStore(b), 0)
	r.catchUp(b, service)

	submit := func(command string) func(*testing.B) (string, error) {
		return func(b *testing.B) (string, error) {
			request := parse(b, new(boardlogv1.SubmitRequest), `{"boardId":"large","commands":[%s]}`, command)
			response, err := r.commands.Submit(as(b, r.admin), request)
			return response.GetPosition(), err
		}
	}
	for _, heavy := range []struct {
		name string
		do   func(*testing.B) (position string, err error)
	}{
		{"rename", submit(`{"updateBoard":{"name":"Renamed"}}`)},
		{"delete-label", submit(`{"deleteLabel":{"labelId":"x"}}`)},
		// A copy stores the new board in the same way as an import.
		{"import", func(b *testing.B) (string, error) {
			request := &boardlogv1.CopyBoardRequest{BoardId: "large", NewBoardId: "copy", Name: "Copy"}
			response, err := r.commands.CopyBoard(as(b, r.admin), request)
			return response.GetPosition(), err
		}},
		{"rebuild-board", func(b *testing.B) (string, error) {
			request := &boardlogv1.RebuildRequest{BoardId: "large"}
			return "", service.Runner.Rebuild(b.Context(), request, func(*boardlogv1.RebuildResponse) error { return nil })
		}},
	} {
		b.Run(heavy.name, func(b *testing.B) {
			if b.N > 1 {
				b.Fatal("each change can be made only once: use -benchtime 1x")
			}
			done := make(chan struct{})
			go func() {
				defer close(done)
				position, err := heavy.do(b)
				if err != nil {
					b.Error(err)
					return
				}
				awaitEveryProjection(b, service, runner.Read{MinPosition: position})
			}()
			lags := r.probeUntil(b, service, done)
			slices.Sort(lags)
			b.ReportMetric(lags[len(lags)/2].Seconds()*1000, "lag-p50-ms")
			b.ReportMetric(lags[len(lags)-1].Seconds()*1000, "lag-max-ms")
		})
	}
}

// probeUntil writes to the small board ten times a second, and returns the lag of each write.
func (r *rig) probeUntil(b *testing.B, service Service, done <-chan struct{}) (lags []time.Duration) {
	for {
		r.do(b, "small", `{"createCard":{"listId":"l","title":"Probe"}}`)
		answered := time.Now()
		awaitEveryProjection(b, service, runner.Read{MinPosition: r.position, BoardIDs: []string{"small"}})
		lags = append(lags, time.Since(answered))
		select {
		case <-done:
			return lags
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func awaitEveryProjection(b *testing.B, service Service, read runner.Read) {
	var waiting sync.WaitGroup
	for _, projection := range allProjections {
		waiting.Go(func() {
			const attempts = 60 // Each waits for ten seconds.
			var err error
			for range attempts {
				_, err = service.Runner.Find(b.Context(), projection, read, store.Query{Limit: 1})
				if refusal.ReasonOf(err) != refusal.Unavailable {
					break
				}
			}
			if err != nil {
				b.Error(err)
			}
		})
	}
	waiting.Wait()
}
