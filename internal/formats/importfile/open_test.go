package importfile_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

const export = "{\n  \"name\": \"Gemüse\",\n  \"lists\": [],\n  \"cards\": []\n}\n"

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	file, err := as.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func digest(t *testing.T, file string) string {
	t.Helper()
	text, err := importfile.Trello.Open([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return importfile.Digest(text)
}

func TestWaysOfSavingGiveTheSameContent(t *testing.T) {
	want := digest(t, export)
	for name, file := range map[string]string{
		"BOM":       encoded(t, unicode.UTF8BOM, export),
		"UTF-16 LE": encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), export),
		"UTF-16 BE": encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), export),
		"CRLF":      strings.ReplaceAll(export, "\n", "\r\n"),
		"one line":  strings.Join(strings.Fields(export), ""),
	} {
		if digest(t, file) != want {
			t.Errorf("%s: the content differs", name)
		}
	}
	if digest(t, strings.ReplaceAll(export, "ü", "u")) == want {
		t.Error("another board has the same digest")
	}
}

func TestWrongFilesGetTheCauseAndTheNextStep(t *testing.T) {
	const exportAgain = "Export as JSON"
	for _, test := range []struct{ file, cause, next string }{
		{"", "is empty", exportAgain},
		{"\uFEFF \r\n", "is empty", exportAgain},
		{`{"id":"1","name":"A card","idList":"2","checklists":[],"actions":[]}`, "single Trello card", exportAgain},
		{"\n<!DOCTYPE html><html>", "web page", exportAgain},
		{"Card ID,Card Name\r\n1,x", "CSV", exportAgain},
		{`"Card ID";"Card Name"`, "CSV", exportAgain},
		{"PK\x03\x04\x14\x00", "zip", "unpack"},
		{"unauthorized permission requested", "is not JSON", exportAgain},
		{export[:len(export)/2], "cut off", exportAgain},
		{export[:strings.Index(export, "ü")+1], "cut off", exportAgain},
		{strings.Replace(export, "[]", "[,]", 1), "broken JSON on line 3", exportAgain},
		{export + "}", "broken JSON on line 6", exportAgain},
		{`[{"id":"1"}]`, "not one object", exportAgain},
		{`{"issues":[]}`, "some other kind", exportAgain},
		{`{"_format":"wekan-board-1.0.0","lists":[],"cards":[]}`, "export of WeKan", exportAgain},
		{`{"swimlanes":[],"lists":[],"cards":[]}`, "export of WeKan", exportAgain},
		{`{"startAt":0,"maxResults":50,"issues":[]}`, "export of Jira", exportAgain},
		{`{"data":[{"gid":"1","name":"A task"}]}`, "export of Asana", exportAgain},
		{`{"data":[{"id":"1"}]}`, "some other kind", exportAgain},
		{`{"displayName":"Team","boards":[]}`, "whole Trello workspace", exportAgain},
		{"Summary,Issue key,Status\n", "Jira's CSV", exportAgain},
		{`{"format":"boardlog","version":1}`, "this is a boardlog export", "ImportBoard"},
		{encoded(t, charmap.Windows1252, export), "not in UTF-8", "save it again"},
		{encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), export), "UTF-16 without", "saving as UTF-8"},
	} {
		_, err := importfile.Trello.Open([]byte(test.file))
		if refusal.ReasonOf(err) != refusal.Invalid || !strings.Contains(err.Error(), test.cause) || !strings.Contains(err.Error(), test.next) {
			t.Errorf("%q: got %v, want %q and %q", test.file, err, test.cause, test.next)
		}
	}
	if _, err := importfile.Own.Open([]byte(export)); err == nil || !strings.Contains(err.Error(), "import trello") {
		t.Errorf("a Trello export as boardlog's own: got %v", err)
	}
}
