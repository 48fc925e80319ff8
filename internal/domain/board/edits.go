package board

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// The work of a diff is bounded by size and not by a clock, so that every node merges alike.
const (
	// maxDiffPieces is the most pieces given to the quadratic diff at once.
	maxDiffPieces = 128
	// maxSplits is how many times over a longer span is cut in two.
	maxSplits = 16
)

// side is whose edit it is.
type side int

const (
	currentSide side = iota
	proposedSide
)

// edit replaces the base's bytes from start up to end with text.
type edit struct {
	start, end int
	text       string
	side       side
}

// pieces is a text cut into sentences or words. Only they are compared, and not the spaces and
// marks between them, which would match by chance and pair the wrong words.
type pieces struct {
	text   string
	parts  []string
	starts []int
}

// sentences cuts a text at each line and each sentence.
func sentences(text string) pieces {
	ended := false
	return cut(text, unicode.IsSpace, func(last, next rune) bool {
		terminal := unicode.Is(unicode.Sentence_Terminal, last)
		ended = terminal || last == '\n' || ended && unicode.IsSpace(last)
		// Full-width stops need no space after them; the one in 3.14 does.
		return ended && !unicode.IsSpace(next) && (!terminal || last > unicode.MaxASCII)
	})
}

// words cuts a text at each word. In a script written without spaces, each character is a word.
// One mark inside 1,000 or 10:30 or a link doesn't end it, or two edits would make a third value.
func words(text string) pieces {
	between := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }
	unspaced := func(r rune) bool {
		return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	}
	earlier := ' '
	return cut(text, between, func(last, next rune) bool {
		joined := last <= unicode.MaxASCII && unicode.IsPunct(last) && !between(earlier) && !unspaced(earlier)
		earlier = last
		return !between(next) && !unicode.IsMark(next) && (between(last) && !joined || unspaced(last) || unspaced(next))
	})
}

func cut(text string, between func(rune) bool, startsPiece func(last, next rune) bool) pieces {
	cut := pieces{text: text}
	start, last := 0, rune(0)
	add := func(end int) {
		if part := strings.TrimRightFunc(text[start:end], between); part != "" {
			cut.parts, cut.starts = append(cut.parts, part), append(cut.starts, start)
		}
		start = end
	}
	for i, next := range text {
		if i > 0 && startsPiece(last, next) {
			add(i)
		}
		last = next
	}
	add(len(text))
	return cut
}

// editsOf returns the edits that turn base into changed, in order and apart from each other.
func editsOf(base, changed pieces, by side) []edit {
	var edits []edit
	inBase, inChanged := 0, 0
	upTo := func(baseEnd, changedEnd int) {
		old, text := base.text[inBase:baseEnd], changed.text[inChanged:changedEnd]
		if old != text {
			shared := sharedLead(old, text)
			edits = append(edits, edit{start: inBase + shared, end: baseEnd, text: text[shared:], side: by})
		}
	}
	span{base: base.parts, changed: changed.parts}.match(maxSplits, func(i, j int) {
		upTo(base.starts[i], changed.starts[j])
		inBase, inChanged = base.starts[i]+len(base.parts[i]), changed.starts[j]+len(changed.parts[j])
	})
	upTo(len(base.text), len(changed.text))
	return edits
}

// sharedLead returns the bytes of spaces and punctuation that two texts both start with.
func sharedLead(a, b string) int {
	for i, r := range a {
		if !unicode.IsSpace(r) && !unicode.IsPunct(r) || !strings.HasPrefix(b[i:], string(r)) {
			return i
		}
	}
	return len(a)
}

// span is a run of pieces in each of two versions, and where the runs start.
type span struct {
	base, changed     []string
	inBase, inChanged int
}

func (s span) from(i, j int) span {
	return span{s.base[i:], s.changed[j:], s.inBase + i, s.inChanged + j}
}

func (s span) until(i, j int) span {
	return span{s.base[:i], s.changed[:j], s.inBase, s.inChanged}
}

func (s span) keep(n int, kept func(inBase, inChanged int)) {
	for i := range n {
		kept(s.inBase+i, s.inChanged+i)
	}
}

// match reports the pieces that both versions have, in order. A span that is too long is cut at
// a piece which each version has once. Failing that it counts as replaced whole, which can cause
// a clash but never a loss.
func (s span) match(splits int, kept func(inBase, inChanged int)) {
	shared := sharedPrefix(s.base, s.changed)
	s.keep(shared, kept)
	s = s.from(shared, shared)
	i, j := len(s.base), len(s.changed)
	for i > 0 && j > 0 && s.base[i-1] == s.changed[j-1] {
		i, j = i-1, j-1
	}
	middle, tail := s.until(i, j), s.from(i, j)
	if i+j <= maxDiffPieces {
		middle.diff(kept)
	} else if i, j, ok := middle.anchor(); ok && splits > 0 {
		middle.until(i, j).match(splits-1, kept)
		middle.from(i, j).match(splits-1, kept)
	}
	tail.keep(len(tail.base), kept)
}

// anchor finds the piece nearest the middle of the base that each version has exactly once.
func (s span) anchor() (inBase, inChanged int, ok bool) {
	type sighting struct{ inBase, inChanged, at int }
	seen := make(map[string]sighting, len(s.base))
	for _, part := range s.base {
		seen[part] = sighting{inBase: seen[part].inBase + 1}
	}
	for j, part := range s.changed {
		if so, ok := seen[part]; ok {
			seen[part] = sighting{so.inBase, so.inChanged + 1, j}
		}
	}
	middle := len(s.base) / 2
	for distance := range middle + 1 {
		for _, i := range [2]int{middle - distance, middle + distance} {
			if i < len(s.base) && seen[s.base[i]].inBase == 1 && seen[s.base[i]].inChanged == 1 {
				return i, seen[s.base[i]].at, true
			}
		}
	}
	return 0, 0, false
}

// diff lets one character stand for each distinct piece, which is how the library compares them.
func (s span) diff(kept func(inBase, inChanged int)) {
	symbols, next := map[string]rune{}, rune(0)
	encode := func(parts []string) []rune {
		encoded := make([]rune, len(parts))
		for i, part := range parts {
			if symbols[part] == 0 {
				next++
				symbols[part] = next
			}
			encoded[i] = symbols[part]
		}
		return encoded
	}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 0
	for _, run := range differ.DiffMainRunes(encode(s.base), encode(s.changed), false) {
		switch n := utf8.RuneCountInString(run.Text); run.Type {
		case diffmatchpatch.DiffEqual:
			s.keep(n, kept)
			s = s.from(n, n)
		case diffmatchpatch.DiffDelete:
			s = s.from(n, 0)
		case diffmatchpatch.DiffInsert:
			s = s.from(0, n)
		}
	}
}
