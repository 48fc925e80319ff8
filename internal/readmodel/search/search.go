package search

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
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
	// Terms are among the Terms of every document that matches. Those that are likely to be rare come first.
	// A query of only very short words has none.
	Terms []int64
}

// maxQueryTerms bounds the Terms of a query, since each may cost the database a lookup.
const maxQueryTerms = 6

// Parse reads a query. Nothing in it is an operator: punctuation around and between words is
// dropped, and any other symbol is looked for as it stands, as in "C++", "$5" or "a.b".
func Parse(text string) Query {
	var (
		query   Query
		samples []string
	)
	for _, chunk := range queryChunks(Fold(text)) {
		var marked strings.Builder
		writeMarked(&marked, chunk)
		part := marked.String()
		if utf8.RuneCountInString(chunk) >= gramLength {
			part = strings.TrimPrefix(part, wordStart)
		}
		query.Parts = append(query.Parts, part)
		// Pieces that overlap tend to occur together, so take just enough of them to cover the chunk.
		all := slices.Collect(pieces(chunk))
		for i, piece := range all {
			if i%gramLength == 0 || i == len(all)-1 {
				samples = append(samples, piece)
			}
		}
	}
	slices.Sort(query.Parts)
	query.Parts = slices.Compact(query.Parts)
	slices.SortFunc(samples, func(a, b string) int { return cmp.Or(commonness(b)-commonness(a), strings.Compare(b, a)) })
	for _, piece := range slices.Backward(slices.Compact(samples)) {
		if len(query.Terms) < maxQueryTerms {
			query.Terms = append(query.Terms, termOf(piece))
		}
	}
	return query
}

// commonness guesses how many texts contain a piece, from how often European languages use its letters.
func commonness(piece string) int {
	const rarestFirst = "qxzjkvwbyfgpmhucdlsroniate"
	sum := 0
	for _, r := range piece {
		sum += strings.IndexRune(rarestFirst, r) + 1
	}
	return sum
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
		parts := separate(field)
		if len(parts) == 0 {
			parts = []string{field}
		}
		for _, part := range parts {
			chunks = append(chunks, withoutEnclosing(part))
		}
	}
	return chunks
}

// separate splits a field at its separating punctuation. A comma between two digits is part of a number.
func separate(field string) []string {
	var parts []string
	start, last := 0, ' '
	for offset, r := range field {
		end := offset + utf8.RuneLen(r)
		next, _ := utf8.DecodeRuneInString(field[end:])
		inNumber := r == ',' && kindOf(last) == number && kindOf(next) == number
		if strings.ContainsRune(separating, r) && !inNumber {
			parts, start = append(parts, field[start:offset]), end
		}
		last = r
	}
	return slices.DeleteFunc(append(parts, field[start:]), func(part string) bool { return part == "" })
}

// withoutEnclosing trims the sentence punctuation around a word. It leaves a chunk that has no word as it is.
func withoutEnclosing(chunk string) string {
	if !strings.ContainsFunc(chunk, func(r rune) bool { return kindOf(r) != symbol }) {
		return chunk
	}
	return strings.Trim(chunk, enclosing)
}
