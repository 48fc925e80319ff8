package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// measure is a quantity that a benchmark measures, such as a rate or a latency.
type measure struct {
	name, unit   string
	lessIsBetter bool
}

type figures map[measure]float64

// turn runs one side of a comparison once, and returns its measurements.
type turn func(context.Context) (figures, error)

// contest holds the two sides of a comparison: boardlog and its baseline.
type contest struct{ ours, baseline turn }

// outcome holds the median measurements of each side of a comparison.
type outcome struct {
	row            row
	ours, baseline figures
}

// alternate runs the two sides in turn, so that a temporary slowdown of the machine affects both.
func (c contest) alternate(ctx context.Context, of row, runs int) (outcome, error) {
	var ours, baseline []figures
	for run := 1; run <= runs; run++ {
		one, err := c.ours(ctx)
		if err != nil {
			return outcome{}, fmt.Errorf("ours: %w", err)
		}
		log.Printf("%s %d/%d, ours:     %s", of.name, run, runs, one)
		other, err := c.baseline(ctx)
		if err != nil {
			return outcome{}, fmt.Errorf("baseline: %w", err)
		}
		log.Printf("%s %d/%d, baseline: %s", of.name, run, runs, other)
		ours, baseline = append(ours, one), append(baseline, other)
	}
	return outcome{of, medians(ours), medians(baseline)}, nil
}

func medians(turns []figures) figures {
	middle := figures{}
	for what := range turns[0] {
		var values []float64
		for _, turn := range turns {
			values = append(values, turn[what])
		}
		slices.Sort(values)
		middle[what] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return middle
}

func (f figures) String() string {
	var parts []string
	for _, what := range slices.SortedFunc(maps.Keys(f), func(a, b measure) int { return strings.Compare(a.name, b.name) }) {
		parts = append(parts, fmt.Sprintf("%s %s %s", what.name, rounded(f[what]), what.unit))
	}
	return strings.Join(parts, "; ")
}

// percentile returns a percentile of times in milliseconds, such as p99 for share 0.99. It sorts times in place.
func percentile(times []time.Duration, share float64) float64 {
	slices.Sort(times)
	return milliseconds(times[int(math.Ceil(share*float64(len(times))))-1])
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func perSecond(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }
