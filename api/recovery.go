package api

import (
	"regexp"
	"strings"
)

// RecoveryPrefix starts the id of a recovery, which is a bulk undo or a rewind.
const RecoveryPrefix = "recovery-"

var recoveryForm = regexp.MustCompile(`^(` + RecoveryPrefix + `[a-z2-7]{16})(-[a-z2-7]{16})?$`)

// RecoveryOf returns the id of the bulk undo or rewind that a request was a step of, or "" for any other request.
// A recovery's own id gives itself. The server refuses such request ids from callers.
func RecoveryOf(requestID string) string {
	if !strings.HasPrefix(requestID, RecoveryPrefix) { // This runs for every event, and is much faster.
		return ""
	}
	if match := recoveryForm.FindStringSubmatch(requestID); match != nil {
		return match[1]
	}
	return ""
}
