package rules

import (
	"errors"
	"testing"
	"time"
)

func TestCostlyConditionsDelayOnlyTheirOwnBoard(t *testing.T) {
	now := time.Unix(0, 0)
	s := newShares(func() time.Time { return now })
	expect := func(boardID string, cost time.Duration, want error) {
		t.Helper()
		ran := false
		if err := s.spend(boardID, func() { ran, now = true, now.Add(cost) }); !errors.Is(err, want) || ran != (want == nil) {
			t.Fatalf("at %v, %s gets %v, and ran is %v", now.Unix(), boardID, err, ran)
		}
	}
	expect("costly", time.Second, nil)
	expect("costly", 10*time.Second, nil)
	expect("costly", 0, errOverShare)
	for range 1000 {
		expect("cheap", time.Millisecond, nil)
		now = now.Add(3 * time.Millisecond)
	}
	expect("costly", 0, errOverShare)
	now = now.Add(25 * time.Second)
	expect("costly", 0, nil)
}
