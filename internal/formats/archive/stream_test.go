package archive_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

func compressed(t *testing.T, compression importfile.Compression, text string) string {
	t.Helper()
	var file strings.Builder
	compressor, err := compression.Writer(&file)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(compressor, text); errors.Join(err, compressor.Close()) != nil {
		t.Fatal(err)
	}
	return file.String()
}

func read(file io.Reader) (*archive.Export, error) {
	text, err := importfile.Decompress(file)
	if err != nil {
		return nil, err
	}
	return archive.ReadJSON(text)
}

// lower sets a limit for one test, which must not be parallel.
func lower(t *testing.T, limit *limits.Limit, most int) {
	before := limit.Max
	limit.Max = most
	t.Cleanup(func() { limit.Max = before })
}

// The digest decides a board's id, so it must stay the hash of the compact JSON.
func TestWaysOfSavingAnExportGiveTheSameDigest(t *testing.T) {
	file := strings.Replace(version1(t), "Beans", `B \" e \\`, 1)
	var compact, indented bytes.Buffer
	if err := errors.Join(json.Compact(&compact, []byte(file)), json.Indent(&indented, []byte(file), "", "\t")); err != nil {
		t.Fatal(err)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	if err != nil {
		t.Fatal(err)
	}
	for name, saved := range map[string]string{
		"as written": file, "indented": indented.String(), "UTF-16": wide, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"),
		"gzip": compressed(t, importfile.Gzip, file), "zstd": compressed(t, importfile.Zstd, wide),
	} {
		export, err := read(iotest.OneByteReader(strings.NewReader(saved)))
		if err != nil || export.Digest != fmt.Sprintf("%x", sha256.Sum256(compact.Bytes())) {
			t.Errorf("%s: got %v, %v", name, export, err)
		}
	}
}

func TestMembersMayComeInAnyOrder(t *testing.T) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(version1(t)), &members); err != nil {
		t.Fatal(err)
	}
	sorted, _ := json.Marshal(members)
	if result := adopt(t, string(sorted), asUser); len(result.Events) != 4 || result.People[0].GetName() != "Owner" {
		t.Errorf("got %d events and the people %v", len(result.Events), result.People)
	}
}

func TestWrongFilesGetTheirCause(t *testing.T) {
	file := version1(t)
	zipped, packed := compressed(t, importfile.Gzip, file), compressed(t, importfile.Zstd, file)
	for saved, cause := range map[string]string{
		"":                        "is empty",
		"<!DOCTYPE html>":         "web page",
		"Card ID,Title\r\n":       "CSV",
		`"Card ID";"Title"`:       "CSV",
		"PK\x03\x04\x14\x00":      "unpack",
		"[" + file + "]":          "not one object",
		`{"version":"2.0"}`:       "some other kind",
		`{"lists":[],"cards":[]}`: "import trello",
		file + file:               "line 6",

		strings.Replace(file, `"seq":"2"`, `"seq":,`, 1):  "broken JSON in what starts on line 3",
		strings.Replace(file, "ü", "\xfc", 1):             "not in UTF-8",
		strings.Replace(file, "\n],", "\n,],", 1):         "broken JSON",
		strings.Replace(file, `"people"`, `,"people"`, 1): "broken JSON",

		zipped[:5]:                      "cut off",
		zipped[:len(zipped)-1]:          "cut off",
		packed[:len(packed)/2]:          "cut off",
		zipped[:len(zipped)-4] + "xxxx": "cannot be decompressed",
		packed[:len(packed)-4] + "xxxx": "cannot be decompressed",
	} {
		if _, err := read(strings.NewReader(saved)); refusal.ReasonOf(err) != refusal.Invalid || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v, want %q", saved, err, cause)
		}
	}
}

func TestFailureToReadIsNotBlamedOnTheFile(t *testing.T) {
	broken := errors.New("connection lost")
	for _, compression := range []importfile.Compression{importfile.Plain, importfile.Gzip, importfile.Zstd} {
		file := compressed(t, compression, version1(t))
		for _, length := range []int{0, 5, len(file) / 2, len(file)} {
			if _, err := read(io.MultiReader(strings.NewReader(file[:length]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
				t.Errorf("%s, after %d bytes: got %v", compression, length, err)
			}
		}
	}
}

// endless repeats a text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

// Each file is endless, so the test ends only if the reader gives up.
func TestDecompressionBombsAreRefused(t *testing.T) {
	lower(t, &limits.ExportSpareBytes, 64<<10)
	head, _, _ := strings.Cut(version1(t), "\n")
	for _, compression := range []importfile.Compression{importfile.Gzip, importfile.Zstd} {
		for _, bomb := range []struct{ start, filler, words string }{
			{"", " ", "don't account for"},
			{"", "\x00", "binary"},
			{head, " ", "don't account for"},
			{head + `{"type":"`, "x", "don't account for"},
			{`{"actions":"`, "x", "import trello"},
			{"{", `"a":1,`, "don't account for"},
			{version1(t), "\n", "don't account for"},
			{head, `{"seq":"1"},`, "event 1 in place of 2"},
		} {
			filler := &endless{text: compressed(t, compression, strings.Repeat(bomb.filler, 10_000))}
			_, err := read(io.MultiReader(strings.NewReader(compressed(t, compression, bomb.start)), filler))
			if err == nil || !strings.Contains(err.Error(), bomb.words) {
				t.Errorf("%s of %.20q and %q: got %v", compression, bomb.start, bomb.filler, err)
			}
		}
	}
	skippableFrame := "\x50\x2a\x4d\x18\x00\x10\x00\x00" + strings.Repeat("x", 0x1000)
	_, err := read(io.MultiReader(strings.NewReader(compressed(t, importfile.Zstd, head)), &endless{text: skippableFrame}))
	if err == nil || !strings.Contains(err.Error(), "hold nothing") {
		t.Errorf("empty frames: got %v", err)
	}

	padded := head
	for seq := range 100 {
		padded += fmt.Sprintf(`{"seq":"%d"},%s`, seq+1, strings.Repeat(" ", 1<<10))
	}
	if _, err := read(strings.NewReader(padded)); refusal.ReasonOf(err) != refusal.TooLarge {
		t.Errorf("padded events: got %v", err)
	}
}

func TestWriterAndReaderAgreeOnTheLimits(t *testing.T) {
	events, _ := randomHistory(t, 1)
	eventBytes := 0
	for _, event := range events {
		eventBytes += limits.EventBytes(event)
		event.Tag = "0123456789abcdef"
	}
	lower(t, &limits.ExportSpareBytes, 16<<10) // Far less than the file.
	for limit, needed := range map[*limits.Limit]int{&limits.ExportEventBytes: eventBytes, &importfile.PeopleLimit: len(authors)} {
		for _, most := range []int{needed - 1, needed} {
			lower(t, limit, most)
			var size archive.Size
			var file bytes.Buffer
			if err := size.WriteJSON(&file, "garden", importfile.HistoryOf(events), names); err != nil {
				t.Fatal(err)
			}
			_, readErr := tryAdopt(file.String(), asUser)
			if writeErr := size.Check(); (writeErr == nil) != (most == needed) || (readErr == nil) != (most == needed) {
				t.Errorf("with %d of %d %s: the writer says %v, and the reader %v", most, needed, limit.Name, writeErr, readErr)
			}
		}
	}
}
