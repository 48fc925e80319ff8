package board

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// Diff work is limited by input size and not by a timeout, so that every node gets the same merge result.
const (
	// maxDiffPieces is the most sentences or words that one call of the quadratic diff algorithm compares.
	maxDiffPieces = 128
	// maxSplits limits the recursion depth when a span with more than maxDiffPieces is split in two.
	maxSplits = 16
)

// side says which version an edit comes from: the current text or the proposed text.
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

// pieces is a text split into sentences or words. The spaces and punctuation between the pieces
// are not compared, because they would match by chance and align the wrong words.
type pieces struct {
	text   string
	parts  []string
	starts []int
	// wholeSentences is true if the pieces are sentences.
	wholeSentences bool
}

// isSeparator reports whether a character is a space or punctuation.
func isSeparator(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }

func isContent(r rune) bool { return !isSeparator(r) }

// sentences splits a text at the end of each line and each sentence.
func sentences(text string) pieces {
	ended := false
	split := cut(text, unicode.IsSpace, func(last, next rune) bool {
		terminal := unicode.Is(unicode.Sentence_Terminal, last)
		ended = terminal || last == '\n' || ended && unicode.IsSpace(last)
		// A non-ASCII full stop ends a sentence by itself. An ASCII one needs a space after it, so 3.14 stays whole.
		return ended && !unicode.IsSpace(next) && (!terminal || last > unicode.MaxASCII)
	})
	split.wholeSentences = true
	return split
}

// words splits a text into words. In a script written without spaces, each character is a word. A
// single punctuation mark inside a word, as in 1,000 or 10:30, does not split the word. Otherwise
// two edits to one number could merge into a value that nobody wrote.
func words(text string) pieces {
	unspaced := func(r rune) bool {
		return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	}
	earlier := ' '
	return cut(text, isSeparator, func(last, next rune) bool {
		joined := last <= unicode.MaxASCII && unicode.IsPunct(last) && !isSeparator(earlier) && !unspaced(earlier)
		earlier = last
		return !isSeparator(next) && !unicode.IsMark(next) && (isSeparator(last) && !joined || unspaced(last) || unspaced(next))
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

// editsOf returns the edits that turn base into changed. They are in order and do not overlap.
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

// sharedLead returns the length in bytes of the spaces and punctuation that both texts start with.
func sharedLead(a, b string) int {
	for i, r := range a {
		if !isSeparator(r) || !strings.HasPrefix(b[i:], string(r)) {
			return i
		}
	}
	return len(a)
}

// span is a range of pieces in the base text and a range in the changed text, with the start index of each.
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

// match calls kept, in order, for each piece that both versions share. A span that is too long to
// diff is split at a piece that occurs exactly once in each version. If it cannot be split, the
// whole span counts as replaced. That can cause a conflict, but never loses text.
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

// diff calls kept for each piece that both versions share. The diff library compares characters,
// so each distinct piece is encoded as one character.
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
