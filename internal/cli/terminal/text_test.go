package terminal

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// hostile holds every kind of character that a terminal acts on.
const hostile = "a\x1b[2J\x07\u009b\x7f\r\n\t\u202e\u2066\u200f\u2028z"

func checkInert(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsAny(text, "\x1b\x07\u009b\x7f\r\t\u202e\u2066\u200f\u2028") {
		t.Errorf("a terminal would act on %q", text)
	}
}

func TestFit(t *testing.T) {
	for _, test := range []struct {
		text  string
		width int
		want  string
	}{
		{"plain", 5, "plain"},
		{"plain", 4, "pla…"},
		{"看板看板", 8, "看板看板"},
		{"看板看板", 6, "看板…"},
		{"e\u0301e\u0301e\u0301", 2, "e\u0301…"},
		{"👩\u200d💻👩\u200d💻", 3, "👩\u200d💻…"},
		{hostile, 80, "a\ufffd[2J\ufffd\ufffd\ufffd   z"},
		{"bad\x9bbyte", 80, "bad\ufffdbyte"},
	} {
		if got := Fit(test.text, test.width); got != test.want {
			t.Errorf("Fit(%q, %d) = %q, want %q", test.text, test.width, got, test.want)
		}
	}
}

func TestWrap(t *testing.T) {
	for text, want := range map[string][]string{
		"":                          nil,
		"one two three":             {"one two", "three"},
		"unbreakable":               {"unbreak", "able"},
		"看板看板看":                     {"看板看", "板看"},
		"a b c d e f g h i j k l m": {"a b c d", "e f g h", "i j k …"},
	} {
		if got := wrap(text, 7, 3); !slices.Equal(got, want) {
			t.Errorf("wrap(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTableAlignsWideCharacters(t *testing.T) {
	got := Table([]string{"NAME", "N", ""}, [][]string{{"看板看", "1", ""}, {"a\nb", "22", "x"}})
	if want := "NAME    N\n看板看  1\na b     22  x\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestGuardKeepsOnlyLineBreaks(t *testing.T) {
	var shown strings.Builder
	guard := Guard(&shown)
	for _, b := range []byte("看\r\n" + hostile) { // Characters arrive in pieces.
		if _, err := guard.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if err := guard.Close(); err != nil || !strings.HasPrefix(shown.String(), "看\na") {
		t.Errorf("got %q, %v", &shown, err)
	}
	checkInert(t, shown.String())
}

func TestJSONIsInertAndExact(t *testing.T) {
	line, err := JSON(hostile + "<看>")
	var back string
	if err != nil || json.Unmarshal(line, &back) != nil || back != hostile+"<看>" || strings.Count(string(line), "\n") != 1 {
		t.Errorf("%q reads back as %q: %v", line, back, err)
	}
	checkInert(t, string(line))
}

func TestShellWordSurvivesAShell(t *testing.T) {
	for _, text := range []string{"plain/path", "two words", "it's", "$HOME", "~", "*", ""} {
		got, err := exec.Command("sh", "-c", "printf '[%s]' "+ShellWord(text)).Output()
		if err != nil || string(got) != "["+text+"]" {
			t.Errorf("%q came back as %s: %v", text, got, err)
		}
	}
}

func TestReadCommands(t *testing.T) {
	const one = `{"createList": {"name": "看板"}}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(one + "\r\n")
	for _, test := range []struct {
		name, input string
		count       int
		cause       string
	}{
		{"object", one, 1, ""},
		{"array", "[" + one + "," + one + "]", 2, ""},
		{"lines", one + "\r\n[" + one + "]\n" + one, 3, ""},
		{"byte order mark", "\ufeff" + one, 1, ""},
		{"UTF-16", utf16, 1, ""},
		{"nothing", " []\n", 0, "there are no commands"},
		{"quotes lost in a shell", "{createList: {}}", 0, "single quotes"},
		{"cut off", one + one[:9], 0, "not JSON"},
		{"typo", one + `{"creatList": {}}`, 0, "command 2 cannot be read"},
		{"not UTF-8", "{\"createList\": {\"name\": \"caf\xe9\"}}", 0, "UTF-8"},
		{"too large", strings.Repeat(" ", 4<<20) + one, 0, "the limit is 4194304"},
	} {
		commands, err := ReadCommands(strings.NewReader(test.input))
		if len(commands) != test.count || (err == nil) != (test.cause == "") || err != nil && !strings.Contains(err.Error(), test.cause) {
			t.Errorf("%s: got %d commands and %v", test.name, len(commands), err)
		}
		for _, command := range commands {
			if command.GetCreateList().GetName() != "看板" {
				t.Errorf("%s: got %v", test.name, command)
			}
		}
	}
}
