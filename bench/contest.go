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

// measure is something that a turn gives a figure for.
type measure struct {
	name, unit   string
	lessIsBetter bool
}

type figures map[measure]float64

// turn runs one side once.
type turn func(context.Context) (figures, error)

// contest is the two sides of a row.
type contest struct{ ours, baseline turn }

// outcome holds the median of each side's turns.
type outcome struct {
	row            row
	ours, baseline figures
}

// alternate lets the sides take turns, so that a slow spell of the machine falls on both.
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

// percentile returns the time in milliseconds that a share of times don't pass. It sorts them.
func percentile(times []time.Duration, share float64) float64 {
	slices.Sort(times)
	return milliseconds(times[int(math.Ceil(share*float64(len(times))))-1])
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func perSecond(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }
