package admission

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// asked is a claim and the answer to its last request, which a test reads without waiting.
type asked struct {
	*Claim
	answer <-chan struct{}
}

func ask(b *Budget, userID string, bytes int) *asked {
	return (&asked{Claim: b.Claim(userID)}).grow(bytes)
}

func (a *asked) grow(bytes int) *asked {
	a.answer = a.ask(bytes)
	return a
}

func (a *asked) runs() bool {
	select {
	case <-a.answer:
		return true
	default:
		return a.answer == nil
	}
}

// expect takes a letter for each claim: r if it runs, and w if it waits.
func expect(t *testing.T, want string, claims ...*asked) {
	t.Helper()
	got := ""
	for _, claim := range claims {
		got += map[bool]string{true: "r", false: "w"}[claim.runs()]
	}
	if got != want {
		t.Fatalf("the claims are %s, not %s", got, want)
	}
}

func TestAFloodLeavesHalfOfTheBudgetToOthers(t *testing.T) {
	b := NewBudget(100, time.Hour)
	flood := []*asked{ask(b, "a", 25), ask(b, "a", 25), ask(b, "a", 25), ask(b, "a", 25), ask(b, "a", 25)}
	expect(t, "rrrww", flood...) // The third overdraws.
	expect(t, "rw", ask(b, "b", 50), ask(b, "c", 1))
}

func TestRoomGoesToTheUserWhoHoldsLeast(t *testing.T) {
	b := NewBudget(100, time.Hour)
	ask(b, "large", 1000)
	ask(b, "a", 30)
	ask(b, "b", 50)
	leaving := ask(b, "c", 20)
	earlier, later := ask(b, "a", 20), ask(b, "d", 20)
	leaving.Release()
	expect(t, "wr", earlier, later)
}

func TestWorkLargerThanTheBudgetRunsOneAtATimeAndUsersTakeTurns(t *testing.T) {
	b := NewBudget(100, time.Hour)
	a1, a2, a3 := ask(b, "a", 500), ask(b, "a", 500), ask(b, "a", 500)
	b1, b2 := ask(b, "b", 500), ask(b, "b", 500)
	expect(t, "r", ask(b, "c", 50))
	order := []*asked{a1, a2, b1, a3, b2}
	for i, running := range order {
		expect(t, "rwwww"[:len(order)-i], order[i:]...)
		running.Release()
	}
}

func TestAWaitEndsInARetryableRefusalOrWithItsContext(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, wait := range []time.Duration{0, time.Hour} {
		b := NewBudget(100, wait)
		large, claim := ask(b, "a", 500), b.Claim("a")
		if wait == 0 {
			refused, _ := errors.AsType[*refusal.Error](claim.Reserve(t.Context(), 500))
			if refused == nil || refused.Detail.GetReason() != refusal.Busy || !refused.Passes() {
				t.Fatal(refused)
			}
		} else if err := claim.Reserve(ended, 500); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		large.Release()
		if b.overdrawn != nil || claim.Reserve(t.Context(), 1) == nil {
			t.Fatal("a refused claim went on")
		}
	}
}

// Claims grow in steps, as loads do, so they often all hold something and all need more.
func TestGrowingClaimsKeepToTheBudgetAndAllFinish(t *testing.T) {
	for seed := range uint64(200) {
		random, b := rand.New(rand.NewPCG(seed, 0)), NewBudget(100, time.Hour)
		var open []*asked
		sizes := map[*asked]int{}
		for range 30 {
			open = append(open, ask(b, strconv.Itoa(random.IntN(4)), 0))
		}
		for len(open) > 0 {
			var running []int
			total, byUser := 0, map[string]int{}
			for i, claim := range open {
				if !claim.runs() {
					continue
				}
				running = append(running, i)
				if claim.Claim != b.overdrawn {
					total, byUser[claim.userID] = total+sizes[claim], byUser[claim.userID]+sizes[claim]
				}
				if total > 100 || byUser[claim.userID] > 50 {
					t.Fatalf("seed %d: %d bytes are in use, by %v", seed, total, byUser)
				}
			}
			if len(running) == 0 {
				t.Fatalf("seed %d: all %d claims wait", seed, len(open))
			}
			i := running[random.IntN(len(running))]
			if claim := open[i]; random.IntN(5) > 0 {
				sizes[claim] += random.IntN(20)
				claim.grow(sizes[claim])
			} else {
				claim.Release()
				claim.Release()
				open = append(open[:i], open[i+1:]...)
			}
		}
		if b.used != 0 || b.overdrawn != nil || len(b.accounts)+len(b.waiting) > 0 {
			t.Fatalf("seed %d left behind %+v", seed, b)
		}
	}
}
