// Package search finds text whatever its letter case, accents and width, in any language.
//
// An Index holds a document's text and a Query what to look for. The document matches if its
// Text contains each of the query's Parts. If it matches, its Terms hold all of the query's Terms, so a
// database index on Terms narrows a search and never changes its result.
//
// Indexes are stored. A change to what this package produces needs a new version of every
// projection that uses it. The page's filter has the same rules, and testdata/vectors.json tests both.
package search

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxGrowth is the largest factor by which folding may lengthen a character, and therefore a document. The few
// characters that expand to a whole phrase, such as U+FDFA, are left unchanged.
const maxGrowth = 3

// ignorable holds the marks that people leave out when they type: accents, Hebrew and Arabic
// vowel points, and variation selectors. Marks that tell words apart, such as Thai and Indic
// vowels and the Japanese voicing marks, are not among them.
var ignorable = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x0300, Hi: 0x036f, Stride: 1},
		{Lo: 0x0591, Hi: 0x05bd, Stride: 1},
		{Lo: 0x05bf, Hi: 0x05c1, Stride: 2},
		{Lo: 0x05c2, Hi: 0x05c4, Stride: 2},
		{Lo: 0x05c5, Hi: 0x05c7, Stride: 2},
		{Lo: 0x0610, Hi: 0x061a, Stride: 1},
		{Lo: 0x0640, Hi: 0x0640, Stride: 1},
		{Lo: 0x064b, Hi: 0x065f, Stride: 1},
		{Lo: 0x0670, Hi: 0x0670, Stride: 1},
		{Lo: 0x1ab0, Hi: 0x1aff, Stride: 1},
		{Lo: 0x1dc0, Hi: 0x1dff, Stride: 1},
		{Lo: 0x20d0, Hi: 0x20ff, Stride: 1},
		{Lo: 0xfe00, Hi: 0xfe0f, Stride: 1},
		{Lo: 0xfe20, Hi: 0xfe2f, Stride: 1},
	},
	R32: []unicode.Range32{{Lo: 0xe0100, Hi: 0xe01ef, Stride: 1}},
}

// plainer maps the characters that Unicode does not decompose to the plain letters that people type for them.
var plainer = map[rune]string{
	'ı': "i", 'ø': "o", 'ł': "l", 'đ': "d", 'ð': "d", 'ħ': "h", 'ŧ': "t", 'æ': "ae", 'œ': "oe", 'þ': "th",
	'‘': "'", '’': "'", 'ʼ': "'", '“': `"`, '”': `"`, '„': `"`,
}

const blockSize = 256

// foldedBlocks caches the folded form of each character. A block of characters is computed when one of them is
// first needed. Folding a character takes three passes over Unicode's tables, which is too slow to repeat for every
// character of a text.
var foldedBlocks = sync.OnceValue(func() []func() *[blockSize]string {
	blocks := make([]func() *[blockSize]string, unicode.MaxRune/blockSize+1)
	for number := range blocks {
		blocks[number] = sync.OnceValue(func() *[blockSize]string {
			var block [blockSize]string
			for i := range block {
				block[i] = foldRune(rune(number*blockSize + i))
			}
			return &block
		})
	}
	return blocks
})

// Fold returns text without differences of case, accents and width.
func Fold(text string) string {
	var folded strings.Builder
	folded.Grow(len(text))
	for _, r := range text {
		if r < utf8.RuneSelf {
			folded.WriteRune(unicode.ToLower(r))
		} else {
			folded.WriteString(foldedBlocks()[r/blockSize]()[r%blockSize])
		}
	}
	return norm.NFC.String(folded.String())
}

func foldRune(original rune) string {
	var folded strings.Builder
	for _, r := range norm.NFKD.String(cases.Fold().String(norm.NFKD.String(string(original)))) {
		switch plain, ok := plainer[r]; {
		case ok:
			folded.WriteString(plain)
		case unicode.Is(unicode.Pd, r):
			folded.WriteByte('-')
		case !unicode.In(r, ignorable, unicode.Cf):
			// Case folding swaps upper and lower case in Cherokee. Converting to lower case makes both forms equal.
			folded.WriteRune(unicode.ToLower(r))
		}
	}
	if folded.Len() > maxGrowth*utf8.RuneLen(original) {
		return string(original)
	}
	return folded.String()
}

// SortKey returns a short string that orders names as a reader expects, whatever their case.
func SortKey(name string) string { return firstRunes(Fold(name), 64) }

var digits = regexp.MustCompile(`[0-9]+`)

// NaturalKey is like SortKey, but orders numbers by their value: "Sprint 2" comes before "Sprint 10".
func NaturalKey(name string) string {
	return digits.ReplaceAllStringFunc(firstRunes(NameKey(name), 128), func(number string) string {
		number = strings.TrimLeft(number, "0")
		return fmt.Sprintf("%03d%s", len(number), number)
	})
}

// NameKey returns the same string for names that differ only in case, accents, width or blanks.
func NameKey(name string) string { return strings.Join(strings.FieldsFunc(Fold(name), isBlank), " ") }

func firstRunes(text string, count int) string {
	for offset := range text {
		if count == 0 {
			return text[:offset]
		}
		count--
	}
	return text
}
