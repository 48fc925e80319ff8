package api_test

import (
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
)

func TestParseCursor(t *testing.T) {
	for text, want := range map[string]api.Cursor{
		"": {}, "0": {}, "412": {Seq: 412}, "412-9f3a0c1d2b4e5f60": {Seq: 412, Tag: "9f3a0c1d2b4e5f60"},
	} {
		if got, err := api.ParseCursor(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"-1", "+1", " 1", "1\n", "1-", "1-9f", "1-9F3A0C1D2B4E5F60", "0-9f3a0c1d2b4e5f60", "18446744073709551616", "٤"} {
		if got, err := api.ParseCursor(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestKeys(t *testing.T) {
	item := api.ItemKey("c", "l", "i")
	if item != "cards/c/checklists/l/items/i" || api.IDOf(item) != "i" || api.CardIDOf(item) != "c" || api.CardIDOf(api.MovedCardKey("c")) != "" {
		t.Error(item)
	}
	for id, want := range map[string]bool{"a-Z_9": true, strings.Repeat("a", 64): true, strings.Repeat("a", 65): false, "": false, "a.b": false, "a/b": false, "é": false} {
		if api.ValidID(id) != want {
			t.Errorf("%q is valid: %v", id, !want)
		}
	}
}
