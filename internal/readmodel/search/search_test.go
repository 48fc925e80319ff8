package search_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/boardlog/boardlog/internal/readmodel/search"
)

// finds matches as a store does, and fails the test if the index would lose a match.
func finds(t interface{ Fatalf(string, ...any) }, text, typed string) bool {
	index, query := search.NewIndex(text), search.Parse(typed)
	for _, part := range query.Parts {
		if !strings.Contains(index.Text, part) {
			return false
		}
	}
	for _, term := range query.Terms {
		if !slices.Contains(index.Terms, term) {
			t.Fatalf("%q matches %q, but the index would not find it", typed, text)
		}
	}
	return true
}

// The page's filter is tested with the same vectors.
func TestSearch(t *testing.T) {
	var rows []struct {
		Text          string
		Finds, Misses []string
	}
	vectors, err := os.ReadFile("testdata/vectors.json")
	if err == nil {
		err = json.Unmarshal(vectors, &rows)
	}
	if err != nil || len(rows) == 0 {
		t.Fatalf("read %d vectors: %v", len(rows), err)
	}
	for _, row := range rows {
		for _, typed := range row.Finds {
			if !finds(t, row.Text, typed) {
				t.Errorf("%q doesn't find %q", typed, row.Text)
			}
		}
		for _, typed := range row.Misses {
			if finds(t, row.Text, typed) {
				t.Errorf("%q finds %q", typed, row.Text)
			}
		}
	}
}

func TestEveryCaseOfALetterFoldsAlike(t *testing.T) {
	for _, letters := range unicode.CaseRanges {
		for r := rune(letters.Lo); r <= rune(letters.Hi); r++ {
			if upper, lower := string(unicode.ToUpper(r)), string(unicode.ToLower(r)); search.Fold(upper) != search.Fold(lower) {
				t.Errorf("%q folds to %q, and %q to %q", upper, search.Fold(upper), lower, search.Fold(lower))
			}
		}
	}
}

func TestATextIsFoundByItsOwnWordsAndTheIndexLosesNoMatch(t *testing.T) {
	alphabet := rapid.StringOf(rapid.RuneFrom([]rune("abAé1ß  .+-\"«(,。日本ー한กี🚀\u0301\u200d½ﷺ")))
	rapid.Check(t, func(t *rapid.T) {
		text := alphabet.Draw(t, "text")
		for _, typed := range append(strings.Fields(text), text) {
			if !finds(t, text, typed) {
				t.Fatalf("%q doesn't find %q", typed, text)
			}
		}
		runes := []rune(text)
		from := rapid.IntRange(0, len(runes)).Draw(t, "from")
		finds(t, text, string(runes[from:rapid.IntRange(from, len(runes)).Draw(t, "to")]))
	})
}

func TestNaturalOrder(t *testing.T) {
	names := []string{"2026", "ápple", "Sprint", "Sprint 0", "sprint 2", " Sprint  2b", "Sprint 010", "Sprint 11", "Sprint a", "v1.9", "v1.10"}
	for i, name := range names[1:] {
		if search.NaturalKey(names[i]) >= search.NaturalKey(name) {
			t.Errorf("%q doesn't come before %q", names[i], name)
		}
	}
}
