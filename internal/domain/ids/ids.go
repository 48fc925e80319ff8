// Package ids makes the ids that the server picks.
package ids

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

// New returns a random id of 16 lower-case letters and digits (80 bits). The id is safe to use in
// a key, a NATS subject, a URL and a command line.
func New() string {
	var random [10]byte
	rand.Read(random[:])
	return lowerCase.EncodeToString(random[:])
}

var lowerCase = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// Derived returns an id of the same form as New, but computed from parts, so that a retry gets the same id.
func Derived(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return lowerCase.EncodeToString(sum[:10])
}
