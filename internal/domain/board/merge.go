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

// merge does a three-way merge of current and proposed, which are both edits of base. It returns the merged text in
// parts, and the passages that the two sides changed differently.
//
// It compares whole sentences first, so that an edit is never matched to a similar sentence
// nearby. It compares words only within sentences that both sides changed.
func merge(base, current, proposed string) (mergedText, []*boardlogv1.Conflict) {
	var clashes []*boardlogv1.Conflict
	merged := mergeBy(sentences, base, current, proposed, func(base, current, proposed string) mergedText {
		merged := mergeBy(words, base, current, proposed, func(was, stored, wanted string) mergedText {
			if strings.HasSuffix(base, was) && strings.HasSuffix(current, stored) && strings.HasSuffix(proposed, wanted) {
				return disputeEnding(was, stored, wanted)
			}
			return dispute(was, stored, wanted)
		})
		// Words that were added to a deleted sentence make no sense without it.
		if (isBlank(current) || isBlank(proposed)) && !merged.disputed() && strings.ContainsFunc(merged.text(currentSide), isContent) {
			merged = dispute(base, current, proposed)
		}
		if merged.disputed() && len(clashes) < maxClashes {
			clashes = append(clashes, &boardlogv1.Conflict{Field: "text", Base: base, Current: current, Proposed: proposed})
		}
		return merged
	})
	return merged, clashes
}

// resolver merges a passage that both sides changed.
type resolver func(base, current, proposed string) mergedText

func mergeBy(split func(string) pieces, base, current, proposed string, resolve resolver) mergedText {
	switch {
	case current == base || current == proposed:
		return agreed(proposed)
	case proposed == base:
		return agreed(current)
	}
	parts := split(base)
	stored, wanted := editsOf(parts, split(current), currentSide), editsOf(parts, split(proposed), proposedSide)
	edits := slices.Concat(yieldGaps(parts, stored, wanted), yieldGaps(parts, wanted, stored))
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	var merged mergedText
	done := 0
	for len(edits) > 0 {
		group, end := entangled(base, edits)
		merged = append(merged, agreed(base[done:group[0].start])...)
		merged = append(merged, mergeGroup(base[:end], group, resolve)...)
		done, edits = end, edits[len(group):]
	}
	return append(merged, agreed(base[done:])...)
}

// yieldGaps returns edits, shortened where they overlap one of others only in a gap that they leave unchanged.
// An edit includes the gap after its last piece, but a deletion at the end of a text takes the gap before its first
// piece. Without this step, such a deletion would clash with every edit of the piece before it.
func yieldGaps(base pieces, edits, others []edit) []edit {
	edits = slices.Clone(edits)
	for i, e := range edits {
		for len(others) > 0 && others[0].end <= e.end {
			others = others[1:]
		}
		if len(others) == 0 {
			break
		}
		from := others[0].start
		if from >= e.end || strings.ContainsFunc(base.text[from:e.end], isContent) {
			continue
		}
		// A new sentence can move to the other end of its gap. A new word cannot: it belongs to the words after it.
		if from < e.start && base.wholeSentences && (i == 0 || edits[i-1].end < from) {
			e.start, e.text = from, base.text[from:e.start]+e.text
		}
		if text, kept := strings.CutSuffix(e.text, base.text[from:e.end]); kept && e.start <= from {
			edits[i] = edit{start: e.start, end: from, text: text, side: e.side}
		}
	}
	return edits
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
	return endsInWord(base[:a.end]) && !startsWithSpace(b.text) && !leavesWordWhole(b.text, base[b.end:])
}

// leavesWordWhole reports whether a word still ends where it did, if text and then rest follow it.
func leavesWordWhole(text, rest string) bool {
	if text = strings.TrimLeftFunc(text, unicode.IsPunct); text != "" {
		return startsWithSpace(text)
	}
	rest = strings.TrimLeftFunc(rest, unicode.IsPunct)
	return rest == "" || startsWithSpace(rest)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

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
func mergeGroup(base string, group []edit, resolve resolver) mergedText {
	if len(group) == 1 {
		return agreed(group[0].text)
	}
	// Overlapping deletions are combined, unless that would join two words.
	if !slices.ContainsFunc(group, func(e edit) bool { return e.text != "" }) && !endsInWord(base[:group[0].start]) {
		return nil
	}
	current, proposed := edited(base, group, currentSide), edited(base, group, proposedSide)
	if current == proposed {
		return agreed(current)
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
