package board

import (
	"strings"
)

// A rank is a base-62 fraction, written as the digits after the point with no trailing zero. So
// ranks sort byte by byte, and there is always another rank between any two.
const (
	rankDigits   = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	lowestDigit  = "0"
	highestDigit = "z"
	maxRankBytes = 64
)

// Ranks returns n short ranks in ascending order, about evenly spaced.
func Ranks(n int) []string { return spread(make([]string, 0, n), "", "", n) }

// RankBetween returns a rank above low and below high, where "" means no bound. It returns "" if a
// bound is not a valid rank, or if low is not below high.
//
// When ranks are added repeatedly at one end, or on one side of a gap, their length grows
// logarithmically. Otherwise a gap is halved, and about every six halvings add one byte.
func RankBetween(low, high string) string {
	switch {
	case !isGap(low, high):
		return ""
	case low == "" && high == "":
		return midpoint("", "")
	case high == "":
		return stepUp(low)
	case low == "":
		return stepDown(high)
	}
	// Repeated lowest or highest digits mean many inserts on one side of the gap. Stepping keeps such
	// ranks shorter than halving does.
	if rest, ok := strings.CutPrefix(high, low); ok && strings.HasPrefix(rest, lowestDigit+lowestDigit) {
		return low + stepDown(rest)
	}
	shared := sharedPrefix([]byte(low), []byte(high))
	if shared < len(low) && strings.HasPrefix(low[shared+1:], highestDigit+highestDigit) {
		return low[:shared+1] + stepUp(low[shared+1:])
	}
	return midpoint(low, high)
}

func isRank(rank string) bool {
	return rank != "" && strings.Trim(rank, rankDigits) == "" && !strings.HasSuffix(rank, lowestDigit)
}

func isGap(low, high string) bool {
	return (low == "" || isRank(low)) && (high == "" || isRank(high) && low < high)
}

func digitAt(rank string, i int) int {
	if i >= len(rank) {
		return 0
	}
	return strings.IndexByte(rankDigits, rank[i])
}

func stepUp(rank string) string   { return step(rank, highestDigit, +1) }
func stepDown(rank string) string { return step(rank, lowestDigit, -1) }

// step treats rank as a counter and adds by, which is 1 or -1. The counter gets two more digits
// for each leading edge digit (the highest or lowest digit), so it never overflows.
func step(rank, edge string, by int) string {
	const base = len(rankDigits)
	edges := len(rank) - len(strings.TrimLeft(rank, edge))
	digits := make([]byte, 2*edges+2)
	carry := by
	for i := len(digits) - 1; i >= 0; i-- {
		sum := digitAt(rank, i) + carry + base
		digits[i], carry = rankDigits[sum%base], sum/base-1
	}
	return strings.TrimRight(string(digits), lowestDigit)
}

// midpoint returns a short rank near the middle of a gap.
func midpoint(low, high string) string {
	var rank []byte
	for i, open := 0, high == ""; ; i++ {
		floor, ceiling := digitAt(low, i), len(rankDigits)
		if !open {
			ceiling = digitAt(high, i)
		}
		if ceiling-floor > 1 {
			return string(append(rank, rankDigits[(floor+ceiling)/2]))
		}
		rank, open = append(rank, rankDigits[floor]), open || ceiling > floor
	}
}

// spread appends n ascending ranks that divide a gap about evenly.
func spread(ranks []string, low, high string, n int) []string {
	if n == 0 {
		return ranks
	}
	middle := midpoint(low, high)
	ranks = append(spread(ranks, low, middle, n/2), middle)
	return spread(ranks, middle, high, n-n/2-1)
}

func sharedPrefix[T comparable](a, b []T) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
