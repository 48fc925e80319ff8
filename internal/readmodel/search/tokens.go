package search

import (
	"hash/crc32"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// kind says how a token is matched.
type kind int

const (
	// symbol is one character that is no letter or digit. It matches itself.
	symbol kind = iota
	// word is a run of letters, and number a run of digits.
	word
	number
	// unspaced is a run in a script whose words are not set apart. It matches anywhere.
	unspaced
)

// wordStart is a marker that is written before each word and number. A plain substring search can then match the
// start of one.
const wordStart = " "

// gramLength is the length of the indexed pieces of a text. A chunk of a query that is this long matches anywhere. A
// shorter one matches only the start of a word, because it would be found in nearly every text.
const gramLength = 3

// termCount bounds the terms of one document, however much text it has.
const termCount = 1 << 16

// unspacedScripts includes Hangul, since Korean joins particles and compounds to its words.
var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Bopomofo,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

func kindOf(r rune) kind {
	switch {
	case r >= utf8.RuneSelf && (r == 'ー' || unicode.In(r, unspacedScripts...)):
		return unspaced
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return word
	case unicode.IsNumber(r):
		return number
	}
	return symbol
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// tokens splits a chunk: folded text without blanks.
func tokens(chunk string) iter.Seq2[kind, string] {
	return func(yield func(kind, string) bool) {
		start, current := 0, symbol
		for offset, r := range chunk {
			next := kindOf(r)
			if offset > 0 && (next != current || next == symbol) {
				if !yield(current, chunk[start:offset]) {
					return
				}
				start = offset
			}
			current = next
		}
		yield(current, chunk[start:])
	}
}

// writeMarked writes a chunk with wordStart before each of its words.
func writeMarked(to *strings.Builder, chunk string) {
	for kind, token := range tokens(chunk) {
		if kind == word || kind == number {
			to.WriteString(wordStart)
		}
		to.WriteString(token)
	}
}

// pieces yields what is indexed of a chunk, in order: each three characters in a row, each pair in an unspaced
// script, and each symbol outside ASCII. A text that contains the chunk has all of these pieces.
func pieces(chunk string) iter.Seq[string] {
	return func(yield func(string) bool) {
		chunk := withoutEnclosing(chunk)
		// run counts the characters since the last hyphen or unspaced one, and sinceWord those since a letter or digit.
		run, sinceWord, lastKind := 0, gramLength, symbol
		var starts [gramLength]int
		for offset, r := range chunk {
			copy(starts[:], starts[1:])
			starts[gramLength-1] = offset
			end, kind := offset+utf8.RuneLen(r), kindOf(r)
			run, sinceWord = run+1, sinceWord+1
			switch {
			case kind == unspaced || r == '-':
				run = 0
			case kind != symbol:
				sinceWord = 0
			}
			piece := ""
			switch {
			case kind == unspaced && lastKind == unspaced:
				piece = chunk[starts[gramLength-2]:end]
			case kind == symbol && r >= utf8.RuneSelf && !strings.ContainsRune(enclosing, r):
				piece = chunk[offset:end]
			case run >= gramLength && sinceWord < gramLength:
				piece = chunk[starts[0]:end]
			}
			if piece != "" && !yield(piece) {
				return
			}
			lastKind = kind
		}
	}
}

func termOf(piece string) int64 { return int64(crc32.ChecksumIEEE([]byte(piece)) % termCount) }
