package board

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// The work of a diff is bounded by size and not by a clock, so that every node merges alike.
const (
	// maxDiffTokens is the most tokens given to the quadratic diff at once.
	maxDiffTokens = 512
	// maxSplits is how many times over a longer stretch is cut in two.
	maxSplits = 16
)

// side is whose edit it is.
type side int

const (
	currentSide side = iota
	proposedSide
)

// edit replaces the base's tokens from start up to end with text.
type edit struct {
	start, end int
	text       string
	side       side
}

// sentences cuts a text after each line and each sentence, with the space that follows it.
func sentences(text string) []string {
	ended := false
	return cut(text, func(last, next rune) bool {
		terminal := unicode.Is(unicode.Sentence_Terminal, last)
		ended = terminal || last == '\n' || ended && unicode.IsSpace(last)
		// Full-width stops need no space after them; the one in 3.14 does.
		return ended && !unicode.IsSpace(next) && (!terminal || last > unicode.MaxASCII)
	})
}

// words cuts a text into words and single other characters. In a script that is written without
// spaces, each character is a word.
func words(text string) []string {
	inWord := func(r rune) bool {
		return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) &&
			!unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	}
	return cut(text, func(last, next rune) bool { return !unicode.IsMark(next) && (!inWord(last) || !inWord(next)) })
}

func cut(text string, between func(last, next rune) bool) []string {
	var tokens []string
	start, last := 0, rune(0)
	for i, next := range text {
		if i > 0 && between(last, next) {
			tokens, start = append(tokens, text[start:i]), i
		}
		last = next
	}
	if start < len(text) {
		tokens = append(tokens, text[start:])
	}
	return tokens
}

// editsOf returns the edits that turn base into changed, in order and apart from each other.
func editsOf(base, changed []string, by side) []edit {
	edits := diffStretch(base, changed, 0, maxSplits)
	for i := range edits {
		edits[i].side = by
	}
	return edits
}

// diffStretch compares a stretch that starts at token offset of the base. One that is too long
// is cut at a token which both versions have once. Failing that it counts as replaced whole,
// which can cause a clash but never a loss.
func diffStretch(base, changed []string, offset, splits int) []edit {
	shared := sharedPrefix(base, changed)
	base, changed, offset = base[shared:], changed[shared:], offset+shared
	for len(base) > 0 && len(changed) > 0 && base[len(base)-1] == changed[len(changed)-1] {
		base, changed = base[:len(base)-1], changed[:len(changed)-1]
	}
	if len(base)+len(changed) <= maxDiffTokens {
		return diffTokens(base, changed, offset)
	}
	if i, j, ok := anchor(base, changed); ok && splits > 0 {
		return append(diffStretch(base[:i], changed[:j], offset, splits-1), diffStretch(base[i+1:], changed[j+1:], offset+i+1, splits-1)...)
	}
	return []edit{{start: offset, end: offset + len(base), text: strings.Join(changed, "")}}
}

// anchor finds the token nearest the middle of base that each version has exactly once.
func anchor(base, changed []string) (inBase, inChanged int, ok bool) {
	type sighting struct{ inBase, inChanged, at int }
	seen := make(map[string]sighting, len(base))
	for _, token := range base {
		seen[token] = sighting{inBase: seen[token].inBase + 1}
	}
	for j, token := range changed {
		if s, ok := seen[token]; ok {
			seen[token] = sighting{s.inBase, s.inChanged + 1, j}
		}
	}
	for distance := range len(base)/2 + 1 {
		for _, i := range [2]int{len(base)/2 - distance, len(base)/2 + distance} {
			if i < len(base) && seen[base[i]].inBase == 1 && seen[base[i]].inChanged == 1 {
				return i, seen[base[i]].at, true
			}
		}
	}
	return 0, 0, false
}

// diffTokens lets one character stand for each distinct token, which is how the library diffs them.
func diffTokens(base, changed []string, offset int) []edit {
	symbols, next := map[string]rune{}, rune(0)
	encode := func(tokens []string) []rune {
		encoded := make([]rune, len(tokens))
		for i, token := range tokens {
			if symbols[token] == 0 {
				next++
				symbols[token] = next
			}
			encoded[i] = symbols[token]
		}
		return encoded
	}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 0

	var edits []edit
	for _, diff := range differ.DiffMainRunes(encode(base), encode(changed), false) {
		n := utf8.RuneCountInString(diff.Text)
		if diff.Type == diffmatchpatch.DiffEqual || n == 0 {
			offset, changed = offset+n, changed[n:]
			continue
		}
		if len(edits) == 0 || edits[len(edits)-1].end != offset {
			edits = append(edits, edit{start: offset, end: offset})
		}
		last := &edits[len(edits)-1]
		if diff.Type == diffmatchpatch.DiffDelete {
			offset += n
			last.end = offset
		} else {
			last.text, changed = last.text+strings.Join(changed[:n], ""), changed[n:]
		}
	}
	return edits
}
