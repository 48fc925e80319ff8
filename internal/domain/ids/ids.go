// Package ids makes the ids that the server picks.
package ids

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

// New returns 16 random lower-case letters and digits: 80 bits, and safe in a key, a subject,
// a URL and a command line.
func New() string {
	var random [10]byte
	rand.Read(random[:])
	return lowerCase.EncodeToString(random[:])
}

var lowerCase = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// Derived returns an id like New's that follows from parts, so that a retry picks the same one.
func Derived(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return lowerCase.EncodeToString(sum[:10])
}
