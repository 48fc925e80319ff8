package boardtest

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// TranscriptSteps yields each input line of a transcript, with the "& " lines that continue it.
// It leaves out the indented lines, which are output.
func TranscriptSteps(script string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		lines := strings.Split(strings.TrimSuffix(script, "\n"), "\n")
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, " ") })
		for len(lines) > 0 {
			n := 1
			for n < len(lines) && strings.HasPrefix(lines[n], "& ") {
				n++
			}
			if !yield(lines[:n]) {
				return
			}
			lines = lines[n:]
		}
	}
}

// TranscriptRequest parses a transcript step. It returns the request id, if any, and the commands as JSON objects.
func TranscriptRequest(lines []string) (requestID string, commands []string) {
	for _, line := range lines {
		head, body, _ := strings.Cut(strings.TrimPrefix(line, "& "), " {")
		if id, kind, ok := strings.Cut(head, ": "); ok {
			requestID, head = id, kind
		}
		commands = append(commands, fmt.Sprintf("{%q: {%s}", head, body))
	}
	return requestID, commands
}
