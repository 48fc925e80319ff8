package admission

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestARateAllowsItsBurstAndThenItsPace(t *testing.T) { synctest.Test(t, testBurstAndPace) }

func testBurstAndPace(t *testing.T) {
	rates, start := NewRates(10, 3), time.Now()
	for i, step := range []struct {
		user         string
		atMS, wantMS int
	}{
		{"a", 0, 0},
		{"a", 0, 0},
		{"a", 0, 0},
		{"a", 0, 100},
		{"a", 40, 60}, // A refusal costs nothing.
		{"b", 40, 0},
		{"a", 100, 0},
		{"a", 100, 100},
		{"a", 60_000, 0},
		{"a", 60_000, 0},
		{"a", 60_000, 0},
		{"a", 60_000, 100}, // Idling earns no more than a burst.
	} {
		time.Sleep(time.Duration(step.atMS)*time.Millisecond - time.Since(start))
		if wait := rates.spend(step.user); wait != time.Duration(step.wantMS)*time.Millisecond {
			t.Fatalf("step %d waits %v", i, wait)
		}
	}
}

func TestRatesRememberOnlySoManyUsers(t *testing.T) {
	rates := NewRates(1, 1)
	for i := range trackedUsers + 10 {
		if err := rates.Allow(strconv.Itoa(i)); err != nil {
			t.Fatal(err)
		}
	}
	if len(rates.byUser) > trackedUsers {
		t.Fatal(len(rates.byUser))
	}
}

func TestAGateSharesItsBytesAndForgetsThoseWhoLeave(t *testing.T) {
	gate := NewGate(10, 100)
	var passes []*Pass
	for i, step := range []struct {
		user    string
		bytes   int
		refusal string
	}{
		{"a", 30, ""},
		{"a", 21, "you have too many"},
		{"a", 20, ""},
		{"b", 40, ""},
		{"c", 11, "overloaded"},
		{"operator", 11, "overloaded"},
		{"c", 10, ""},
	} {
		pass, err := gate.Enter(step.user, step.user == "operator")
		if err == nil {
			passes, err = append(passes, pass), pass.Take(step.bytes)
		}
		if (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
			t.Fatalf("step %d: %v", i, err)
		}
	}
	for _, pass := range append(passes, passes...) {
		pass.Leave()
	}
	if gate.total != (load{}) || len(gate.byUser) > 0 {
		t.Fatalf("left behind %v and %v", gate.total, gate.byUser)
	}
	if pass, err := gate.Enter("operator", true); err != nil || pass.Take(100) != nil {
		t.Fatal("an exempt user could not take all", err)
	}
}
