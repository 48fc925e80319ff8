package peoplemap

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

func read(text string) (string, error) {
	people, err := Read(strings.NewReader(text))
	var pairs []string
	for _, person := range people {
		pairs = append(pairs, person.GetUsername()+"="+person.GetEmail())
	}
	return strings.Join(pairs, " "), err
}

func TestAMapIsReadAsSpreadsheetsSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
		"username\temail\r\nfirst\ta@example.com\r\nsecond\tb@example.com\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for form, text := range map[string]string{
		"plain":             "username,email,name\nfirst,a@example.com,First\nthird,,Third\nsecond,b@example.com,\"Second, Jr\"\n",
		"byte order mark":   "\uFEFFusername,email\r\nfirst,a@example.com\r\nsecond,b@example.com",
		"UTF-16 with tabs":  utf16,
		"Windows-1252":      "username;email;name\r\nfirst;a@example.com;M\xfcller, J\r\nsecond;b@example.com;\r\n",
		"old line ends":     "username,email\rfirst,a@example.com\rsecond,b@example.com\r",
		"separator hint":    "sep=;\nusername;email\nfirst;a@example.com\nsecond;b@example.com\n",
		"quoted":            "\"username\";\"email\"\n\"first\";\"a@example.com\"\n\"second\";\"b@example.com\"\n",
		"title, empty rows": "Trello user names and e-mail,,\n,,\n,username,email\n,first,a@example.com\n,,\n\n,second,b@example.com\n",
		"other titles":      "Name,E-Mail Address,Trello user name\nFirst,a@example.com,first\nSecond,b@example.com,second\n",
		"short titles":      "trello,mail\nfirst,a@example.com\nsecond,b@example.com\n",
		"no header":         "third,\nfirst,a@example.com\nsecond,b@example.com\n",
		"pasted":            "username,email\n @first\u00a0, mailto:a@example.com\n'second,Second <b@example.com>\u200b\n",
		"two maps joined":   "username,email\nfirst,a@example.com\nusername,email\nFIRST,A@example.com\nsecond,b@example.com\n",
	} {
		if got, err := read(text); got != "first=a@example.com second=b@example.com" {
			t.Errorf("%s gave %q, %v", form, got, err)
		}
	}
}

func TestADoubtfulMapIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "no columns named",
		"PK\x03\x04\x00\x00":           "save it as CSV",
		`{"name":"a board"}`:           "no columns named",
		"username,email\nfirst,\n":     "no row has an address",
		"username,email\nfirst,a.b\n":  `line 2: "a.b" is not one e-mail address`,
		"username,email\n\n,a@b.c\n":   "line 3: \"a@b.c\" has no Trello user name",
		"username,email\nA B,a@b.c\n":  `line 2: "A B" is not a Trello user name`,
		"username,email\nx,,a@b.c\n":   "line 2: the address must be in column 2",
		"username,email\nx;a@b.c\n":    "line 2: the address must be in column 2",
		"x,a@b.c\ny,b@b.c\nX,c@b.c\n":  `line 3: "x" has another address on line 1`,
		"x,a@b.c\ny,\"b@b.c,c@b.c\"\n": "line 2:",
		"x,a@b.c\ny,\"b@b.c\nz,c@b.c":  "line 2",

		strings.Repeat(" ", limits.PeopleMapBytes.Max+1): "too many bytes",
	} {
		if got, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAWrittenMapHoldsNoFormulaAndCanBeFilledIn(t *testing.T) {
	var file bytes.Buffer
	if err := Write(&file, []trello.Person{{Username: "first", Name: "=1+1, @home"}, {Username: "second", Name: "pat@example.com"}}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(file.String(), `first,,"'=1+1, @home"`) {
		t.Errorf("wrote %q", &file)
	}
	if got, err := read(strings.Replace(file.String(), "first,", "first,a@example.com", 1)); got != "first=a@example.com" {
		t.Errorf("read %q, %v", got, err)
	}
}
