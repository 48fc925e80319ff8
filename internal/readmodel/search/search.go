package search

import (
	"slices"
	"strings"
)

// Index is the searchable form of a document's text.
type Index struct {
	// Text holds the distinct whitespace-separated chunks of the folded text, one on each line.
	Text string
	// Terms holds at most 65,536 numbers, ascending.
	Terms []int64
}

// NewIndex indexes the texts of one document.
func NewIndex(texts ...string) Index {
	var (
		lines strings.Builder
		terms []int64
		seen  = map[string]bool{}
	)
	for _, text := range texts {
		for chunk := range strings.FieldsFuncSeq(Fold(text), isBlank) {
			if seen[chunk] {
				continue
			}
			seen[chunk] = true
			writeMarked(&lines, chunk)
			lines.WriteByte('\n')
			for piece := range pieces(chunk) {
				terms = append(terms, termOf(piece))
			}
		}
	}
	slices.Sort(terms)
	return Index{Text: lines.String(), Terms: slices.Compact(terms)}
}

// Query is what a user typed, ready to be matched.
type Query struct {
	// Parts must all be in a document's Text. With none, every document matches.
	Parts []string
	// Term is among the Terms of every document that matches, if HasTerm.
	// A query of only very short words has none.
	Term    int64
	HasTerm bool
}

// Parse reads a query. Nothing in it is an operator: punctuation around and between words is
// dropped, and any other symbol is looked for as it stands, as in "C++", "$5" or "a.b".
func Parse(text string) Query {
	var query Query
	longest := ""
	for _, chunk := range queryChunks(Fold(text)) {
		var part strings.Builder
		writeMarked(&part, chunk)
		query.Parts = append(query.Parts, part.String())
		for piece := range pieces(chunk) {
			if len(piece) > len(longest) {
				longest = piece
			}
		}
	}
	slices.Sort(query.Parts)
	query.Parts = slices.Compact(query.Parts)
	if longest != "" {
		query.Term, query.HasTerm = termOf(longest), true
	}
	return query
}

const (
	// enclosing lists sentence punctuation. At the start or end of a word, it is not part of that word.
	enclosing = `"'()[]{}.,;:!?¡¿«»‹›「」『』【】《》،؟।`
	// separating is the punctuation that stands between words in place of a blank.
	separating = "-,、。"
)

// queryChunks splits a folded query. A chunk of nothing but punctuation is kept whole.
func queryChunks(folded string) []string {
	var chunks []string
	for field := range strings.FieldsFuncSeq(folded, isBlank) {
		parts := strings.FieldsFunc(field, func(r rune) bool { return strings.ContainsRune(separating, r) })
		if len(parts) == 0 {
			parts = []string{field}
		}
		for _, part := range parts {
			if !strings.ContainsFunc(part, func(r rune) bool { return kindOf(r) != symbol }) {
				chunks = append(chunks, part)
				continue
			}
			chunks = append(chunks, strings.Trim(part, enclosing))
		}
	}
	return chunks
}
