package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"
)

// result is one line of the output. A higher ratio is better for boardlog.
type result struct {
	Name     string  `json:"name"`
	Ours     float64 `json:"ours"`
	Baseline float64 `json:"baseline"`
	Unit     string  `json:"unit"`
	Ratio    float64 `json:"ratio"`
}

func (o outcome) results() []result {
	var results []result
	for _, what := range o.row.judged {
		r := result{Name: o.row.name, Ours: o.ours[what], Baseline: o.baseline[what], Unit: what.unit}
		if len(o.row.judged) > 1 {
			r.Name += "/" + what.name
		}
		switch {
		case r.Ours <= 0 || r.Baseline <= 0: // The scale was too small to measure anything, so the ratio stays 0.
		case what.lessIsBetter:
			r.Ratio = r.Baseline / r.Ours
		default:
			r.Ratio = r.Ours / r.Baseline
		}
		results = append(results, r)
	}
	return results
}

// verdict returns the row's target, and whether ratio meets it.
func (r row) verdict(ratio float64) string {
	switch {
	case r.isExtra():
		return "none"
	case ratio < r.target:
		return fmt.Sprint(r.target, ", MISSED")
	default:
		return fmt.Sprint(r.target, ", met")
	}
}

// logOutcome logs a row's results as soon as the row ends.
func logOutcome(o outcome, took time.Duration) {
	for _, r := range o.results() {
		log.Printf("RESULT %s: %s against %s %s, ratio %.2f, target %s; the row took %v", r.Name,
			rounded(r.Ours), rounded(r.Baseline), r.Unit, r.Ratio, o.row.verdict(r.Ratio), took.Round(time.Second))
	}
}

// printOutcomes prints a table, the figures that have no ratio, and then a JSON line for each result.
func printOutcomes(to io.Writer, o options, outcomes []outcome) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s %s/%s, %d CPUs, scale %v\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), o.scale)
	fmt.Fprintln(table, "row\tours\tbaseline\tunit\tratio\ttarget\tturns")
	var all []result
	for _, outcome := range outcomes {
		for _, r := range outcome.results() {
			fmt.Fprintf(
				table,
				"%s\t%s\t%s\t%s\t%.2f\t%s\t%d\n",
				r.Name,
				rounded(r.Ours),
				rounded(r.Baseline),
				r.Unit,
				r.Ratio,
				outcome.row.verdict(r.Ratio),
				outcome.row.turns(o.runs),
			)
			all = append(all, r)
		}
	}
	fmt.Fprintln(table)
	for _, outcome := range outcomes {
		printOthers(table, outcome.row, "ours", outcome.ours)
		printOthers(table, outcome.row, "baseline", outcome.baseline)
	}
	fmt.Fprintln(table)
	if err := table.Flush(); err != nil {
		return err
	}
	for _, r := range all {
		if err := json.NewEncoder(to).Encode(r); err != nil {
			return err
		}
	}
	return nil
}

func printOthers(table io.Writer, of row, side string, all figures) {
	others := maps.Clone(all)
	maps.DeleteFunc(others, func(what measure, _ float64) bool { return slices.Contains(of.judged, what) })
	if len(others) > 0 {
		fmt.Fprintf(table, "%s\t%s\t%s\n", of.name, side, others)
	}
}

// rounded formats a value with three significant digits, or as a whole number if it is 100 or more.
func rounded(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
