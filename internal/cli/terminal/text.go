// Package terminal formats boards, events and errors as text for people, and parses the times that people type.
// Its output is safe to print, whatever users wrote: it has no characters that change the direction of text,
// and no control characters except the line breaks that this package adds. Widths are measured in terminal
// cells.
package terminal

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// quoteWidth is the maximum width of one piece of user-written text in a line.
const quoteWidth = 72

// Clean returns text as one line, without any characters that would control a terminal.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r' || unicode.Is(unicode.Bidi_Control, r):
			return -1
		case r == '\n' || r == '\t' || r == '\u2028' || r == '\u2029':
			return ' '
		case unicode.IsControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Guard returns a writer that keeps line breaks, and replaces all other characters that would control a
// terminal. Use it to show a file's content in a terminal. The caller must close the writer.
func Guard(w io.Writer) io.WriteCloser {
	return transform.NewWriter(w, transform.Chain(
		runes.Remove(runes.Predicate(func(r rune) bool { return r == '\r' })),
		runes.Map(func(r rune) rune {
			if r != '\n' && acts(r) {
				return unicode.ReplacementChar
			}
			return r
		})))
}

func acts(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Quote cleans user-written text, shortens it if it is long, and puts it in quotation marks.
func Quote(text string) string { return `"` + Fit(text, quoteWidth) + `"` }

// Fit cleans text and, if it is wider than width, cuts it between characters and adds an ellipsis.
func Fit(text string, width int) string {
	text = Clean(text)
	if _, rest := cut(text, width); rest == "" {
		return text
	}
	head, _ := cut(text, width-1)
	return head + "…"
}

// cut splits text after as many whole characters as fit in width.
func cut(text string, width int) (head, rest string) {
	rest, state := text, -1
	for rest != "" {
		_, after, cells, next := uniseg.FirstGraphemeClusterInString(rest, state)
		width -= cells
		if width < 0 {
			break
		}
		rest, state = after, next
	}
	return text[:len(text)-len(rest)], rest
}

// wrap cleans text and breaks it into at most maxLines lines, at spaces where it can.
func wrap(text string, width, maxLines int) []string {
	var lines []string
	for rest := strings.TrimSpace(Clean(text)); rest != ""; rest = strings.TrimLeft(rest, " ") {
		if len(lines) == maxLines-1 {
			return append(lines, Fit(rest, width))
		}
		line, after := cut(rest, width)
		if space := strings.LastIndexByte(line, ' '); space > 0 && after != "" && after[0] != ' ' {
			line = line[:space]
		}
		lines, rest = append(lines, strings.TrimRight(line, " ")), rest[len(line):]
	}
	return lines
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-uniseg.StringWidth(text)))
}

// Table returns rows under a header, in aligned columns.
func Table(header []string, rows [][]string) string {
	widths := make([]int, len(header))
	var cells [][]string
	for _, row := range append([][]string{header}, rows...) {
		clean := make([]string, len(row))
		for i, cell := range row {
			clean[i] = Fit(cell, quoteWidth)
			widths[i] = max(widths[i], uniseg.StringWidth(clean[i]))
		}
		cells = append(cells, clean)
	}
	var table strings.Builder
	for _, row := range cells {
		for i := range row {
			row[i] = pad(row[i], widths[i])
		}
		table.WriteString(strings.TrimRight(strings.Join(row, "  "), " ") + "\n")
	}
	return table.String()
}

// Count returns a number with its noun: "1 card", "2 cards".
func Count[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Word returns an enum value as people say it: "editor" for ROLE_EDITOR.
func Word(value fmt.Stringer) string { return lastWord(value.String()) }

func lastWord(name string) string { return strings.ToLower(name[strings.LastIndexByte(name, '_')+1:]) }

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-]+$`)

// ShellWord quotes text, if needed, so that a POSIX shell reads it as one word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(Clean(text), "'", `'\''`) + "'"
}
