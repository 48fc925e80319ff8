// Package peoplemap reads and writes the CSV file that gives Trello users their e-mail addresses. It reads the file as
// spreadsheets save it. A row that it cannot be sure of is an error, because a wrong address would give one person's
// history to another.
package peoplemap

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

// Write writes a map to fill in, with a row for each user name.
func Write(w io.Writer, people []trello.Person) error {
	rows := [][]string{{"username", "email", "name"}}
	for _, person := range people {
		rows = append(rows, []string{person.Username, "", person.Name})
	}
	return archive.WriteSheet(w, rows)
}

// Read returns the rows of a map that have an address.
func Read(file io.Reader) ([]*boardlogv1.TrelloPerson, error) {
	// User names and addresses are ASCII, so any 8-bit encoding of the other columns will do.
	decoded := transform.NewReader(file, encoding.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(limits.PeopleMapBytes.Max)+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > limits.PeopleMapBytes.Max:
		return nil, limits.PeopleMapBytes.Passed()
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("the file is not text; in the spreadsheet, save it as CSV")
	}
	table, err := split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	if err != nil {
		return nil, err
	}
	return table.people()
}

type row struct {
	line  int
	cells []string
}

func (r row) cell(column int) string {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return ""
}

// table is the rows below the header, and the numbers of the two columns that matter.
type table struct {
	rows            []row
	username, email int
	// width is the number of columns in the header.
	width int
}

// split finds the separator that gives a header. A file with no header has user names first and addresses second.
func split(text string) (table, error) {
	headless := table{email: 1, width: 2}
	var firstErr error
	for _, separator := range ",;\t|" {
		rows, err := readRows(text, separator)
		if found, ok := belowHeader(rows); ok {
			return found, err
		}
		if headless.rows == nil && slices.ContainsFunc(rows, func(r row) bool { return isAddress(r.cell(1)) }) {
			headless.rows, firstErr = rows, err
		}
	}
	if headless.rows == nil {
		return table{}, errors.New(`the file has no columns named "username" and "email"; ` +
			`"boardlog import trello FILE --write-map PEOPLE.csv" writes a map to fill in`)
	}
	return headless, firstErr
}

// readRows returns the rows up to the first error.
func readRows(text string, separator rune) (rows []row, _ error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return rows, err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		}
		line, _ := reader.FieldPos(0)
		rows = append(rows, row{line, cells})
	}
}

// belowHeader looks for a header before the first address. Rows above it, such as a title, are ignored.
func belowHeader(rows []row) (table, bool) {
	for i, header := range rows {
		if slices.ContainsFunc(header.cells, isAddress) {
			break
		}
		email := findColumn(header, -1, "email", "emailaddress", "mail", "address")
		username := findColumn(header, email, "username", "trellousername", "trellouser", "trello", "user", "login", "name")
		if email >= 0 && username >= 0 {
			return table{rows: rows[i+1:], username: username, email: email, width: len(header.cells)}, true
		}
	}
	return table{}, false
}

// findColumn returns the column with the earliest of some names, or else the only one whose name contains the first
// of them. It ignores letter case, spaces and punctuation. It returns -1 if there is none.
func findColumn(header row, except int, names ...string) int {
	titles := make([]string, len(header.cells))
	for i, cell := range header.cells {
		if i != except {
			titles[i] = strings.Join(strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) }), "")
		}
	}
	mentions := func(title string) bool { return strings.Contains(title, names[0]) }
	if at := slices.IndexFunc(titles, mentions); at >= 0 && !slices.ContainsFunc(titles[at+1:], mentions) {
		return at
	}
	for _, name := range names {
		if at := slices.Index(titles, name); at >= 0 {
			return at
		}
	}
	return -1
}

// addressIn returns the address in a cell, or "". The cell may be a link, or be pasted from a mail program.
func addressIn(cell string) string {
	parsed, err := mail.ParseAddress(strings.TrimPrefix(strings.TrimPrefix(cell, "'"), "mailto:"))
	if err != nil {
		return ""
	}
	return parsed.Address
}

func isAddress(cell string) bool { return addressIn(cell) != "" }

func (t table) people() ([]*boardlogv1.TrelloPerson, error) {
	var people []*boardlogv1.TrelloPerson
	earlier := map[string]row{}
	for _, r := range t.rows {
		person, err := t.person(r)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
		if person == nil {
			continue
		}
		key := strings.ToLower(person.GetUsername())
		if first, seen := earlier[key]; !seen {
			earlier[key], people = r, append(people, person)
		} else if !strings.EqualFold(addressIn(first.cell(t.email)), person.GetEmail()) {
			return nil, fmt.Errorf("line %d: %q has another address on line %d; keep one of them", r.line, key, first.line)
		}
	}
	if len(people) == 0 {
		return nil, errors.New(`no row has an address; fill in the column "email", and save the file as CSV`)
	}
	return people, nil
}

// looksLikeAddress also matches an address in a row that was split at the wrong places.
var looksLikeAddress = regexp.MustCompile(`\w@[\w-]+\.\w`)

// hasStrayAddress reports whether a row has an address in place of its user name, or beyond its columns. Any other
// column may hold one, since some people use their address as their name.
func (t table) hasStrayAddress(r row) bool {
	beyond := r.cells[min(t.width, len(r.cells)):]
	return looksLikeAddress.MatchString(r.cell(t.username)) || slices.ContainsFunc(beyond, looksLikeAddress.MatchString)
}

// person returns nil for a row with no address, and for a repeated header.
func (t table) person(r row) (*boardlogv1.TrelloPerson, error) {
	// Trello shows a user name with an @, and a spreadsheet may keep the apostrophe that marks a cell as text.
	username, email := strings.TrimLeft(r.cell(t.username), "'@"), addressIn(r.cell(t.email))
	_, isHeader := belowHeader([]row{r})
	switch {
	case isHeader:
		return nil, nil
	case r.cell(t.email) == "" && t.hasStrayAddress(r):
		return nil, fmt.Errorf("the address must be in column %d", t.email+1)
	case r.cell(t.email) == "":
		return nil, nil
	case email == "":
		return nil, fmt.Errorf("%.80q is not one e-mail address; correct it, or leave it empty", r.cell(t.email))
	case username == "":
		return nil, fmt.Errorf("%.80q has no Trello user name in column %d", email, t.username+1)
	case strings.ContainsFunc(username, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, fmt.Errorf("%.80q is not a Trello user name; give the one that Trello shows after @", username)
	}
	return &boardlogv1.TrelloPerson{Username: username, Email: email}, nil
}
