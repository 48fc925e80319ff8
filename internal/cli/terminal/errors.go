package terminal

import (
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// nextSteps holds advice that is specific to the command line. Explain adds it to the server's error message.
var nextSteps = map[boardlogv1.Reason]string{
	refusal.Unauthenticated: "The token comes from BOARDLOG_TOKEN or, if that is not set, from connection.json in the data directory.",
	refusal.Forbidden:       "`boardlog user whoami` says who you are, and `boardlog member list BOARD` who has which role.",
	refusal.BoardNotFound:   "`boardlog boards` lists the boards that you may see.",
	refusal.CursorAhead:     "`boardlog replay BOARD` shows the events that there are.",
	refusal.CursorDiverged:  "`boardlog replay BOARD --json` shows this history's tags.",
}

// Explain describes an error's cause and what to do next, in one or more lines. refused is the error's typed
// detail, if it has one. url is the address of the server that was called.
func Explain(err error, refused *boardlogv1.Refusal, url string) string {
	text := err.Error()
	var advice []string
	if wire, ok := errors.AsType[*connect.Error](err); ok {
		said := Clean(wire.Message())
		if refused == nil {
			said = fmt.Sprintf("no answer from boardlog at %s (%s)", url, Clean(wire.Error()))
			advice = append(advice, "Check that `boardlog serve` is running there, and that --data or BOARDLOG_URL names the right one.")
		}
		text = strings.Replace(text, wire.Error(), said, 1)
	}
	for _, conflict := range refused.GetConflicts() {
		if conflict.GetBase() == conflict.GetProposed() {
			continue // It is about a whole record, and has no values to compare. The message says what happened.
		}
		advice = append(
			advice,
			fmt.Sprintf("%s: was %s, is now %s, and you wanted %s", Clean(strings.TrimSpace(conflict.GetKey()+" "+conflict.GetField())),
				Quote(conflict.GetBase()), Quote(conflict.GetCurrent()), Quote(conflict.GetProposed())),
		)
	}
	if step, ok := nextSteps[refused.GetReason()]; ok {
		advice = append(advice, step)
	}
	lines := append(strings.Split(strings.TrimSpace(text), "\n"), advice...)
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	return strings.Join(lines, "\n")
}
