package query

import (
	"context"
	"flag"
	"slices"
	"testing"
	"time"
)

var smallCards = flag.Int("cards", 100_000, "cards in the smaller database of BenchmarkGrowth; the larger has ten times as many")

const benchmarkCardsPerBoard = 1000

// database is fixture boards that have gone through the log and the projectors into MongoDB.
type database struct {
	service Service
	boards  int
}

func fill(b *testing.B, cardCount int) database {
	r := newRig(b)
	service, _ := r.project(b, mongoStore(b), 0)
	boardCount := max(cardCount/benchmarkCardsPerBoard, 1)
	for number := range boardCount {
		r.create(b, boardName(number), fixture(b, number, benchmarkCardsPerBoard))
		if number%4 == 3 {
			r.catchUp(b, service)
		}
	}
	r.catchUp(b, service)
	return database{service, boardCount}
}

// timing returns a function that times a sample's first page, on boards spread over the database.
func (d database) timing(b *testing.B, s sample) func(round int) time.Duration {
	const spread = 20
	var (
		requests []pagedRequest
		callers  []context.Context
	)
	for i := range spread {
		number := i * d.boards / spread
		requests, callers = append(requests, s.request(b, number, 0, "")), append(callers, as(b, memberOf(number)))
	}
	return func(round int) time.Duration {
		ctx, start := callers[round%spread], time.Now()
		if count, _ := ask(ctx, b, d.service.newCall(ctx, ""), requests[round%spread]); count == 0 {
			b.Fatal("the query finds nothing")
		}
		return time.Since(start)
	}
}

// BenchmarkGrowth reports how many times longer each query takes among ten times the cards, as the
// ratio of median times. It takes turns between two databases, so that noise falls on both alike.
func BenchmarkGrowth(b *testing.B) {
	small, large := fill(b, *smallCards), fill(b, 10**smallCards)
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return float64(times[len(times)/2]) / float64(time.Millisecond)
	}
	for _, sample := range samples {
		b.Run(sample.name, func(b *testing.B) {
			timeSmall, timeLarge := small.timing(b, sample), large.timing(b, sample)
			var smallTimes, largeTimes []time.Duration
			for round := 0; b.Loop(); round++ {
				smallTimes, largeTimes = append(smallTimes, timeSmall(round)), append(largeTimes, timeLarge(round))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(smallTimes), "small-ms")
			b.ReportMetric(median(largeTimes), "large-ms")
			b.ReportMetric(median(largeTimes)/median(smallTimes), "ratio")
		})
	}
}
