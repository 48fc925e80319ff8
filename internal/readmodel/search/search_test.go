package search_test

import (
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
	if query.HasTerm && !slices.Contains(index.Terms, query.Term) {
		t.Fatalf("%q matches %q, but the index would not find it", typed, text)
	}
	return true
}

func TestSearch(t *testing.T) {
	for _, row := range []struct {
		text          string
		finds, misses []string
	}{
		{
			"Deploy the new release",
			[]string{"deploy", "DEP", "d", "release deploy", "  new\tthe ", ""},
			[]string{"ploy", "deploys", "deploy old"},
		},
		{"Café crème, naïve", []string{"cafe", "CAFÉ", "cafe\u0301", "creme naive"}, []string{"cafes"}},
		{"plain resume", []string{"résumé"}, nil},
		{"İstanbul ISPARTA ılık", []string{"istanbul", "ISTANBUL", "ıstanbul", "ısparta", "isparta", "ILIK"}, nil},
		{"Straße MASSE", []string{"strasse", "STRASSE", "STRAẞE", "maße"}, nil},
		{"ΟΔΥΣΣΕΥΣ λόγος", []string{"οδυσσευς", "Οδυσσεύς", "ΟΔΥΣ", "οδυς", "ΛΟΓΟΣ"}, nil},
		{"Ёлка в Москве", []string{"елка", "МОСКВ"}, []string{"осква"}},
		{"Łódź Øresund Đà Nẵng œuvre", []string{"lodz", "oresund", "da nang", "oeuvre"}, nil},
		{"مُحَمَّد שָׁלוֹם", []string{"محمد", "שלום"}, nil},
		{"हिन्दी किताब", []string{"किता"}, []string{"कुत"}},
		{"ＡＢＣ１２３ ﬁle ｶﾞｲﾄﾞ", []string{"abc123", "file", "ガイド"}, []string{"カイト"}},
		{"我们明天发布新版本", []string{"发布", "版", "新版本", "明天，发布"}, []string{"发版", "布发"}},
		{"東京タワーでGo言語を学ぶ", []string{"タワー", "京", "go", "go言語", "でgo", "学ぶ"}, []string{"京都"}},
		{"프로젝트를 시작합니다", []string{"프로젝트", "젝트", "시작"}, []string{"시장", "하"}},
		{"ประชุมทีมวันจันทร์ ทำงาน", []string{"ทีม", "จันทร์", "ทำ"}, []string{"ทุม"}},
		{
			"Port it to C++ (not C#)",
			[]string{"C++", "c#", "c", "(not", `"port it"`, "port, it!"},
			[]string{"c+++", "f#", ".*", "p.rt", "^port", "port|x", "[a-z]"},
		},
		{"Call the cat", nil, []string{"C++", "$", `"`, `\`, "-"}},
		{
			`costs $5; {"$ne": 1} a.*b \d+ [`,
			[]string{"$5", "$ne", `{"$ne":`, ".*", "a.*b", `\d+`, "[", "5"},
			[]string{"$6", "$where"},
		},
		{
			"mail ann@example.com, see https://x.org/a_b",
			[]string{"ann@example.com", "example", "x.org/a_b", "b"},
			[]string{"bob@example.com"},
		},
		{
			"Don’t re\u00adsend e–mail PRJ-142",
			[]string{"don't", "resend", "e-mail", "mail", "prj-14", "142"},
			[]string{"prj-143"},
		},
		{"Ship it🚀 ❤️ 👍🏽 👨‍👩‍👧", []string{"🚀", "❤", "👍", "it", "👨‍👩‍👧"}, []string{"🔥", "👍🏿"}},
		{"a\x00b", []string{"b", "a\x00b"}, nil},
	} {
		for _, typed := range row.finds {
			if !finds(t, row.text, typed) {
				t.Errorf("%q doesn't find %q", typed, row.text)
			}
		}
		for _, typed := range row.misses {
			if finds(t, row.text, typed) {
				t.Errorf("%q finds %q", typed, row.text)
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
	alphabet := rapid.StringOf(rapid.RuneFrom([]rune("abAé1ß  .+-\"(,。日本ー한กี🚀\u0301\u200d½ﷺ")))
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
