package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"
)

// backupRounds is how many times each board gets a write before a timed addition.
const backupRounds = 10

var (
	additionTime  = measure{"addition", "ms", true}
	tenTimesTime  = measure{name: "ten-times-as-much", unit: "ms"}
	emptyTime     = measure{name: "nothing-new", unit: "ms"}
	firstCopyTime = measure{name: "first-backup", unit: "ms"}
)

// backupAddition times `backup --to` after the same writes, on two logs of which one is ten times as long.
func backupAddition(ctx context.Context, s *stage) (sides contest, err error) {
	if sides.ours, err = s.additionsTo(ctx, s.longBoard(1_000_000)); err == nil {
		sides.baseline, err = s.additionsTo(ctx, s.longBoard(100_000))
	}
	return sides, err
}

func (s *stage) additionsTo(ctx context.Context, held history) (turn, error) {
	ours, err := s.serverWith(ctx, held.atLeastSetup())
	if err != nil {
		return nil, err
	}
	dir, err := s.scratchDir()
	if err != nil {
		return nil, err
	}
	boards, err := ours.addBoards(ctx, s.size(100), firstCards)
	if err != nil {
		return nil, err
	}
	first, _, err := s.addToBackup(ctx, ours, dir)
	return func(ctx context.Context) (figures, error) {
		measured := figures{firstCopyTime: first.Seconds() * 1000}
		for what, rounds := range map[measure]int{emptyTime: 0, additionTime: backupRounds, tenTimesTime: 10 * backupRounds} {
			if err := writeRounds(ctx, ours, boards, rounds); err != nil {
				return nil, err
			}
			took, events, err := s.addToBackup(ctx, ours, dir)
			if err != nil {
				return nil, err
			}
			if want := rounds * len(boards); events != want {
				return nil, fmt.Errorf("the backup added %d events, after %d were written", events, want)
			}
			measured[what] = took.Seconds() * 1000
		}
		return measured, nil
	}, err
}

// writeRounds renames a card on each board some times, and waits until the server is at rest.
func writeRounds(ctx context.Context, ours *server, boards []string, rounds int) error {
	if err := onLines(ctx, ours.process, callers, func(lines []line) error {
		for range rounds {
			if _, err := renameOnEach(ctx, ours, lines, boards); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return ours.settle(ctx)
}

// addToBackup times one run of the real command, from the start of its process, and returns how many events it added.
func (s *stage) addToBackup(ctx context.Context, ours *server, dir string) (took time.Duration, events int, err error) {
	var added struct{ Events int }
	took, err = s.timed(ctx, ours.process, func() error {
		output, err := exec.CommandContext(ctx, s.program, "backup", "--json", "--data", ours.dir, "--to", dir).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return json.Unmarshal(output, &added)
	})
	return took, added.Events, err
}
