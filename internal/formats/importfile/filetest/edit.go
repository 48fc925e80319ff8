// Package filetest helps to fuzz the readers of import files. Random byte changes seldom leave valid JSON, so
// this package replaces whole JSON values. The input then gets past the parser and tests the code behind it.
package filetest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"\s*:?|-?[0-9][0-9.eE+-]*|true|false|null`)

// Sample is a JSON text split into pieces. Each piece at an odd index is a string, number, boolean or null value.
type Sample []string

// Cut returns a JSON text as a Sample.
func Cut(text string) (sample Sample) {
	from := 0
	for _, at := range token.FindAllStringIndex(text, -1) {
		if text[at[1]-1] != ':' {
			sample, from = append(sample, text[from:at[0]], text[at[0]:at[1]]), at[1]
		}
	}
	return append(sample, text[from:])
}

// Edited returns the text with one value replaced for every four bytes of edits. The first two bytes select the
// value to replace. The last two select the replacement: another value of the sample, or the value argument.
func (s Sample) Edited(edits []byte, value string) string {
	if !json.Valid([]byte(value)) {
		quoted, _ := json.Marshal(value) // Any string can be encoded.
		value = string(quoted)
	}
	edited, values := slices.Clone(s), len(s)/2
	for ; len(edits) >= 4; edits = edits[4:] {
		to, from := int(edits[0])<<8|int(edits[1]), int(edits[2])<<8|int(edits[3])
		if edited[to%values*2+1] = value; from%2 == 1 {
			edited[to%values*2+1] = s[from/2%values*2+1]
		}
	}
	return strings.Join(edited, "")
}
