package board

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// maxClashes is the most conflicting passages that one refusal lists.
const maxClashes = 20

// merge does a three-way merge of current and proposed, which are both edits of base. It returns
// the merged text, or the conflicts if the two sides changed a passage differently.
//
// It compares whole sentences first, so that an edit is never matched to a similar sentence
// nearby. It compares words only within sentences that both sides changed.
func merge(base, current, proposed string) (string, []*boardlogv1.Conflict) {
	var clashes []*boardlogv1.Conflict
	merged, _ := mergeBy(sentences, base, current, proposed, func(base, current, proposed string) (string, bool) {
		merged, ok := mergeBy(words, base, current, proposed, func(_, _, _ string) (string, bool) { return "", false })
		if !ok {
			clashes = append(clashes, &boardlogv1.Conflict{Field: "text", Base: base, Current: current, Proposed: proposed})
		}
		return merged, len(clashes) < maxClashes
	})
	if len(clashes) > 0 {
		return "", clashes
	}
	return merged, nil
}

// resolver merges a passage that both sides changed, or reports that merging should stop.
type resolver func(base, current, proposed string) (merged string, ok bool)

func mergeBy(split func(string) pieces, base, current, proposed string, resolve resolver) (string, bool) {
	switch {
	case current == base || current == proposed:
		return proposed, true
	case proposed == base:
		return current, true
	}
	parts := split(base)
	edits := slices.Concat(editsOf(parts, split(current), currentSide), editsOf(parts, split(proposed), proposedSide))
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	var merged strings.Builder
	done := 0
	for len(edits) > 0 {
		group, end := entangled(base, edits)
		start := group[0].start
		passage, ok := mergeGroup(base[:end], group, resolve)
		if !ok {
			return "", false
		}
		merged.WriteString(base[done:start])
		merged.WriteString(passage)
		done, edits = end, edits[len(group):]
	}
	merged.WriteString(base[done:])
	return merged.String(), true
}

// entangled returns the first edit together with the edits that must be merged with it because
// they collide. It also returns the offset in base at which the group ends.
func entangled(base string, edits []edit) (group []edit, end int) {
	furthest, n := edits[0], 1
	for ; n < len(edits) && collide(base, furthest, edits[n]); n++ {
		if edits[n].end >= furthest.end {
			furthest = edits[n]
		}
	}
	return edits[:n], furthest.end
}

// collide reports whether two edits cannot be applied independently. a must not start after b.
func collide(base string, a, b edit) bool {
	switch {
	case b.start != a.end:
		return b.start < a.end
	case a.side == b.side:
		return false
	case a.start == b.end:
		return true // Two insertions at the same offset have no defined order.
	case startsOrEnds(a.text, b.text) || startsOrEnds(b.text, a.text):
		return true // Both may have added the same text, which must not appear twice.
	}
	// Edits that touch inside a word or number would combine into a word or number that nobody wrote.
	return endsInWord(base[:a.end]) && !startsWithSpace(b.text)
}

func startsOrEnds(part, whole string) bool {
	return part != "" && (strings.HasPrefix(whole, part) || strings.HasSuffix(whole, part))
}

func endsInWord(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	return unicode.In(last, unicode.Letter, unicode.Number)
}

func startsWithSpace(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return unicode.IsSpace(first)
}

// mergeGroup returns the merged text that replaces base from the start of the group to the end of base.
func mergeGroup(base string, group []edit, resolve resolver) (string, bool) {
	if len(group) == 1 {
		return group[0].text, true
	}
	// Overlapping deletions are combined, unless that would join two words.
	if !slices.ContainsFunc(group, func(e edit) bool { return e.text != "" }) && !endsInWord(base[:group[0].start]) {
		return "", true
	}
	current, proposed := edited(base, group, currentSide), edited(base, group, proposedSide)
	if current == proposed {
		return current, true
	}
	return resolve(base[group[0].start:], current, proposed)
}

// edited returns base from the start of the group onward, with only one side's edits applied.
func edited(base string, group []edit, by side) string {
	var text strings.Builder
	done := group[0].start
	for _, e := range group {
		if e.side == by {
			text.WriteString(base[done:e.start])
			text.WriteString(e.text)
			done = e.end
		}
	}
	text.WriteString(base[done:])
	return text.String()
}
