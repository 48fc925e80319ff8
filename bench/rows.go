package main

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
)

// row is one benchmark: a comparison of boardlog with a baseline.
type row struct {
	name string
	// prepare sets up boardlog and the baseline. The stage stops whatever prepare starts, when the row ends.
	prepare func(context.Context, *stage) (contest, error)
	// judged lists the measures for which a ratio to the baseline is computed. Other measures are only printed.
	judged []measure
	// target is the ratio to reach. An extra row has none, and runs only when it is named.
	target float64
	// usualTurns is how many turns each side takes, unless -runs is given.
	usualTurns int
}

func (r row) turns(runs int) int { return cmp.Or(runs, r.usualTurns) }

func (r row) isExtra() bool { return r.target == 0 }

var rows = []row{
	{"write-one-board", writeOneBoard, []measure{writeRate}, 10, 3},
	{"write-many-boards", writeManyBoards, []measure{writeRate}, 1.3, 3},
	{"write-latency", writeLatency, []measure{writeP50}, 1, 3},
	{"steady", steady, []measure{writeRate}, 1, 1},
	{"disk", disk, []measure{diskTotal}, 0.6, 1},
	{"fanout-burst", fanoutBurst, []measure{deliveriesPerCPU}, 3, 3},
	{"fanout-paced", fanoutPaced, []measure{deliveryP99}, 1, 3},
	{"idle-memory", idleMemory, []measure{socketMemory}, 1, 1},
	{"catch-up", catchUp, []measure{eventRate}, 1.5, 3},
	{"empty-poll", emptyPoll, []measure{answerRate}, 0.7, 3},
	{"rebuild", rebuild, []measure{eventRate}, 25, 3},
	{"report", report, []measure{reportP50}, 20, 3},
	{"webhooks", webhooks, []measure{postRate}, 0.25, 3},
	{"webhook-latency", webhookLatency, []measure{arrivalP99}, 0.2, 3},
	{"idle-subscriptions", idleSubscriptions, []measure{writeRate}, 0.9, 3},
	{"files", files, []measure{uploadRate, downloadRate}, 0.5, 3},
	// These four share one log. The row that writes to it comes last.
	{"cold-open", coldOpen, []measure{openP50}, 0.8, 3},
	{"catch-up-quiet", catchUpQuiet, []measure{catchUpTime}, 30, 3},
	{"verify", verify, []measure{eventRate}, 0.1, 1},
	{"cold-writes", coldWrites, []measure{writeRate}, 0.3, 1},

	{"index-refill", indexRefill, []measure{refillRate}, 0, 1},
	{"catch-up-quiet-batched", catchUpQuietBatched, []measure{catchUpTime}, 0, 3},
	{"far-behind", farBehind, []measure{peakMemory, deliveryP99}, 0, 3},
	{"reconnect", reconnect, []measure{resumeRate}, 0, 3},
	{"ten-times-events", tenTimesEvents, growthMeasures, 0, 3},
	{"ten-times-cards", tenTimesCards, growthMeasures, 0, 3},
	{"ten-times-boards", tenTimesBoards, growthMeasures, 0, 3},
	{"ten-times-connections", tenTimesConnections, growthMeasures, 0, 3},
	{"backup-addition", backupAddition, []measure{additionTime}, 0, 3},
}

// chooseRows returns the rows that match any of the patterns, in their usual order.
func chooseRows(patterns []string) ([]row, error) {
	if len(patterns) == 0 {
		return slices.DeleteFunc(slices.Clone(rows), row.isExtra), nil
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.matches(pattern) }) {
			return nil, fmt.Errorf("no row is named %q: -help lists them, and flags come before rows", pattern)
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.ContainsFunc(patterns, r.matches) }), nil
}

func (r row) matches(pattern string) bool {
	matched, _ := path.Match(pattern, r.name) // A malformed pattern matches nothing.
	return matched
}
