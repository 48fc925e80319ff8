// Package importfile holds the code that the readers of import files share: detecting the kind of
// file, the import's target, and its report. An unusable file causes a refusal that names the
// cause and the next step. The package opens no file or connection.
package importfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// OwnFormat is the value of "format" in boardlog's own export.
const OwnFormat = "boardlog"

// Kind is a kind of file that can be imported.
type Kind struct {
	name, howToGet, howToImport string
}

// The kinds of file that can be imported.
var (
	Trello = Kind{
		name:        "a Trello board export",
		howToGet:    `in Trello, open the board's menu, choose "Print, export, and share", then "Export as JSON", and save that`,
		howToImport: `import it with "boardlog import trello" or ImportTrello`,
	}
	Own = Kind{
		name:        "a boardlog export",
		howToGet:    `make one with "boardlog export BOARD"`,
		howToImport: `import it with "boardlog import board" or ImportBoard`,
	}
)

// Refuse returns the refusal for a file that is not of this kind. In the message, cause follows the words "the file".
func (k Kind) Refuse(cause string, args ...any) error {
	return refusal.New(refusal.Invalid, "this is not %s: the file %s; %s", k.name, fmt.Sprintf(cause, args...), k.howToGet)
}

// Open checks that file is of this kind, and returns its content as valid JSON in UTF-8.
func (k Kind) Open(file []byte) ([]byte, error) {
	if err := limits.ImportBytes.Check(len(file)); err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, k.Refuse("is not text")
	}
	var top outline
	if err := json.Unmarshal(text, &top); err != nil {
		return nil, k.Refuse("%s", whyNotAnObject(text, err))
	}
	if !utf8.Valid(text) {
		return nil, notUTF8()
	}
	return text, k.require(top)
}

func notUTF8() error {
	return refusal.New(refusal.Invalid, "the file is not in UTF-8; import it as it was exported, or save it again as UTF-8")
}

// require refuses a file of another kind.
func (k Kind) require(top outline) error {
	var found Kind
	switch other := top.otherKind(); {
	case top.Format == OwnFormat:
		found = Own
	case other != "":
		return k.Refuse("%s", other)
	case bool(top.Lists && top.Cards):
		found = Trello
	default:
		return k.Refuse("is JSON of some other kind")
	}
	if found != k {
		return refusal.New(refusal.Invalid, "this is %s, not %s; %s", found.name, k.name, found.howToImport)
	}
	return nil
}

// Causes for Kind.Refuse. Each follows the words "the file".
const (
	notOneObject = "is JSON, but not one object"
	cutOff       = "is cut off after %d bytes, as by a download that did not finish"
)

func whyNotAnObject(text []byte, err error) string {
	content := bytes.TrimSpace(text)
	firstLine, _, _ := bytes.Cut(content, []byte("\n"))
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case len(content) == 0:
		return "is empty"
	case !malformed:
		return notOneObject
	case bytes.HasPrefix(content, []byte("PK\x03\x04")), bytes.HasPrefix(content, []byte("\x1f\x8b")):
		return "is compressed (zip or gzip), so unpack it first if it holds the JSON"
	case content[0] == '<':
		return "is a web page (HTML) or XML, which is what a browser saves when it is not signed in"
	case bytes.IndexByte(firstLine, 0) >= 0:
		return "is binary, or is UTF-16 without a byte order mark and needs saving as UTF-8"
	case content[0] != '{' && content[0] != '[' && bytes.ContainsAny(firstLine, ",;\t"):
		return "looks like " + csvKind(firstLine) + ", not JSON"
	case content[0] != '{' && content[0] != '[':
		return "is not JSON"
	case errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(present)), io.ErrUnexpectedEOF):
		return fmt.Sprintf(cutOff, len(text))
	}
	line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
	return fmt.Sprintf("has broken JSON on line %d, at byte %d (%s)", line, syntax.Offset, syntax)
}
