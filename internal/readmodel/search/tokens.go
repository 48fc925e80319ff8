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
	// word is a run of letters and digits. It matches from its start.
	word
	// unspaced is a run in a script whose words are not set apart. It matches anywhere.
	unspaced
)

// wordStart is a marker that is written before each word. A plain substring search can then match the start of a
// word.
const wordStart = " "

// These are the lengths of the word prefixes that are indexed. Indexing every length would need several times as
// many index entries, and would narrow a search only a little more.
const (
	shortPrefix = 3
	longPrefix  = 6
)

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
	case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r):
		return word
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
		if kind == word {
			to.WriteString(wordStart)
		}
		to.WriteString(token)
	}
}

// pieces yields what is indexed of a chunk: the beginnings of its words, the pairs of characters
// in its unspaced runs, and its symbols outside ASCII. A match has every piece of the query.
func pieces(chunk string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for kind, token := range tokens(chunk) {
			length := utf8.RuneCountInString(token)
			switch kind {
			case word:
				for _, prefix := range [...]int{shortPrefix, longPrefix} {
					if length >= prefix && !yield(firstRunes(token, prefix)) {
						return
					}
				}
			case unspaced:
				for offset := range token {
					length--
					if length > 0 && !yield(firstRunes(token[offset:], 2)) {
						return
					}
				}
			case symbol:
				if len(token) > 1 && !yield(token) {
					return
				}
			}
		}
	}
}

func termOf(piece string) int64 { return int64(crc32.ChecksumIEEE([]byte(piece)) % termCount) }
