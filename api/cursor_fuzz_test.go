package api_test

import (
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
)

// FuzzParseCursor holds that a cursor is refused in one short line, or means just what it spells.
func FuzzParseCursor(f *testing.F) {
	for _, seed := range []string{"", "0", "007", "412-9f3a0c1d2b4e5f60", "18446744073709551615", "18446744073709551616", "-1", "1\n", "1-\x1b[2J"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cursor, err := api.ParseCursor(text)
		if err != nil {
			if message := err.Error(); cursor != (api.Cursor{}) || len(message) > 1000 || strings.ContainsAny(message, "\r\n\x1b") {
				t.Fatalf("%q gives %v and %q", text, cursor, message)
			}
			return
		}
		if strings.TrimLeft(cursor.String(), "0") != strings.TrimLeft(text, "0") || cursor.Tag != "" && (cursor.Seq == 0 || len(cursor.Tag) != 16) {
			t.Fatalf("%q gives %v", text, cursor)
		}
		if again, err := api.ParseCursor(cursor.String()); again != cursor || err != nil {
			t.Fatalf("%v is read back as %v, %v", cursor, again, err)
		}
	})
}
